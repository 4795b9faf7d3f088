"""The default Gaussian fit: a mean shift on learned weights, whose window follows the lesion.

The published mean shift weights each voxel by its intensity, so a wall or a vessel pulls it away. Here
the weight is the learned chance that the voxel belongs to the blob. The weighted moments give the next
centre and spread, and those give the next window, until the fit stops changing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lesionlrt.blob.gaussian import BOUNDARY_DISTANCE2, Gaussian, jensen_shannon
from lesionlrt.blob.network import Weights, centered_distance2, centered_kernel, weigh_cells
from lesionlrt.blob.window import SEARCH_CELLS, Window, half_width_for, outline_cells_for
from lesionlrt.errors import NoLesionError
from lesionlrt.regions import heaviest_region
from lesionlrt.volume import Volume

MAX_DIAMETER_MM = 250.0
NOTHING_HERE = "No lesion stands out at this point. Click inside one, or check the polarity (bright or dark)."

# The first windows' half-widths on CT. They grow with voxels coarser than this, as PET has.
_SEARCH_HALF_WIDTHS_MM, _SEARCH_VOXEL_MM = np.array([7.0, 15.0, 32.0]), 1.3
_MAX_SEARCH_STEPS, _MAX_OUTLINE_STEPS = 4, 4
# Jensen–Shannon divergences under which two successive fits count as the same.
_SEARCH_TOLERANCE, _OUTLINE_TOLERANCE = 0.06, 0.01
# A start rated below either is not followed. Later windows cannot tell: they centre on any nearby vessel.
_MIN_PRESENCE, _MIN_EXPECTED_DICE = 0.85, 0.35
# A fit holds the click if its boundary ellipsoid, enlarged by this factor and margin, does.
_HOLD_FACTOR, _HOLD_MARGIN_MM = 1.25, 1.0


@dataclass(frozen=True, eq=False)
class WindowFit:
    """One step: the cells' intensities and chances, the Gaussian in the scan's indices, and two ratings."""

    window: Window
    values: np.ndarray
    chance: np.ndarray
    gaussian: Gaussian
    presence: float
    expected_dice: float

    @property
    def radius_mm(self) -> float:
        return float((self.gaussian.reach() * self.window.grid.spacing_mm).max())

    def holds(self, index: np.ndarray) -> bool:
        cell = np.rint((index - self.window.origin) / self.window.step).astype(int)
        if ((cell >= 0) & (cell < self.window.cells)).all() and self.chance[tuple(cell)] >= 0.3:
            return True
        margin = np.diag((_HOLD_MARGIN_MM / self.window.grid.spacing_mm) ** 2)
        ellipsoid = _HOLD_FACTOR**2 * BOUNDARY_DISTANCE2 * self.gaussian.covariance + margin
        offset = index - self.gaussian.center
        return bool(offset @ np.linalg.solve(ellipsoid, offset) <= 1)


@dataclass(frozen=True)
class Fitter:
    """`sign` is −1 for a dark blob. A rough `diameter_mm` takes the place of the search over scales."""

    volume: Volume
    weights: Weights
    sign: int = 1
    diameter_mm: float | None = None

    def fit(self, click_index: np.ndarray) -> list[WindowFit]:
        """Every step to the accepted fit. The last two see the lesion from opposite sides."""
        # A user who states a size has seen a lesion, however faint.
        trusted = self.diameter_mm is not None
        for start in sorted(self._starts(click_index), key=lambda fit: -fit.expected_dice):
            if not trusted and (start.presence < _MIN_PRESENCE or start.expected_dice < _MIN_EXPECTED_DICE):
                continue
            steps = self._follow(start)
            if steps[-1].holds(click_index):
                return steps
        raise NoLesionError(NOTHING_HERE)

    def _starts(self, click_index: np.ndarray) -> list[WindowFit]:
        grid = self.volume.grid
        if self.diameter_mm is None:
            half_widths_mm = _SEARCH_HALF_WIDTHS_MM * max(1, grid.typical_spacing_mm / _SEARCH_VOXEL_MM)
        else:
            half_widths_mm = np.array([1.2 * half_width_for(self.diameter_mm / 2, grid)])
        return [self._step(Window(grid, click_index, width, SEARCH_CELLS)) for width in half_widths_mm]

    def _follow(self, start: WindowFit) -> list[WindowFit]:
        steps = [start]

        def settled(tolerance: float) -> bool:
            return jensen_shannon([step.gaussian for step in steps[-2:]]) < tolerance

        for _ in range(_MAX_SEARCH_STEPS):
            steps.append(self._step(self._window_about(steps[-1], searching=True)))
            if settled(_SEARCH_TOLERANCE):
                break
        for number in range(_MAX_OUTLINE_STEPS):
            steps.append(self._step(self._window_about(steps[-1], searching=False), mirrored=number % 2 == 1))
            if number and settled(_OUTLINE_TOLERANCE):
                break
        return steps

    def _window_about(self, fit: WindowFit, searching: bool) -> Window:
        grid, radius_mm = self.volume.grid, min(fit.radius_mm, MAX_DIAMETER_MM / 2)
        if self.diameter_mm is not None:
            radius_mm = float(np.clip(radius_mm, 0.42 * self.diameter_mm, 0.55 * self.diameter_mm))
        half_width_mm = half_width_for(radius_mm, grid)
        cells = SEARCH_CELLS if searching else outline_cells_for(half_width_mm, grid)
        return Window(grid, np.clip(fit.gaussian.center, 0, np.array(grid.shape) - 1), half_width_mm, cells)

    def _step(self, window: Window, mirrored: bool = False) -> WindowFit:
        values = self.sign * window.sample(self.volume)
        if np.isnan(values).all():
            raise NoLesionError(NOTHING_HERE)
        logits, presence, expected_dice = weigh_cells(self.weights, window, values, mirrored)
        if self.diameter_mm is not None:
            # Favour the middle of a ball of the stated size, and fade out what lies well beyond it.
            radii = np.sqrt(centered_distance2(window.cells)) * window.half_width_mm / (self.diameter_mm / 2)
            logits = logits + np.interp(radii, [0.3, 0.7, 1.15, 2.0], [2, 0, 0, -20]).astype(np.float32)
        chance = expit(np.maximum(logits, -30))
        seen = chance * window.in_image()
        blob = heaviest_region(seen >= min(0.2, seen.max() / 2), seen * centered_kernel(window.cells, 0.3))
        return WindowFit(window, values, chance, window.gaussian_of(seen * blob), presence, expected_dice)
