"""The default Gaussian fit: a mean shift on learned weights, whose window follows the lesion.

The published mean shift weights each voxel by its intensity, so a wall or a vessel pulls it away. Here
the weight is the learned chance that the voxel belongs to the blob. The weighted moments give the next
centre and spread, and those give the next window, until the fit stops changing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from lesionlrt.blob.gaussian import BOUNDARY_DISTANCE2, Gaussian, jensen_shannon
from lesionlrt.blob.network import Weights, centered_distance2, centered_kernel, weigh_cells
from lesionlrt.blob.window import SEARCH_CELLS, Window, half_width_for, outline_cells_for
from lesionlrt.blob.window_fit import WindowFit
from lesionlrt.errors import NoLesionError
from lesionlrt.regions import heaviest_region
from lesionlrt.volume import Volume

MAX_DIAMETER_MM = 250.0
NOTHING_HERE = "No lesion stands out at this point. Click inside one, or check the polarity (bright or dark)."

# The first windows' half-widths on CT. They grow with voxels coarser than this, as PET has.
_SEARCH_HALF_WIDTHS_MM, _SEARCH_VOXEL_MM = np.array([7.0, 15.0, 32.0]), 1.3
_WIDEST_START_MM = 100.0
_MAX_SEARCH_STEPS, _MAX_OUTLINE_STEPS = 4, 4
# Jensen–Shannon divergences under which two successive fits count as the same.
_SEARCH_TOLERANCE, _OUTLINE_TOLERANCE = 0.06, 0.01
# A start rated below either is not followed. Later windows cannot tell: they centre on any nearby vessel.
_MIN_PRESENCE, _MIN_EXPECTED_DICE = 0.85, 0.42
_HIDDEN_FACTOR = 1.25
# Trims about 3% of the volume. It leaves Dice on LIDC as it is, and keeps blurred balls nearer their size.
_LOGIT_TRIM = 0.125


@dataclass(frozen=True)
class Fitter:
    """Fits the blob at a click.

    `sign` is −1 for a dark blob. A rough `diameter_mm` takes the place of the search over scales.
    A `hidden` neighbour is treated as background.
    """

    volume: Volume
    weights: Weights
    sign: int = 1
    diameter_mm: float | None = None
    hidden: Gaussian | None = None

    def fit(self, click_index: np.ndarray) -> list[WindowFit]:
        """Every step to the accepted fit. The last two see the lesion from opposite sides."""
        # A user who states a size has seen a lesion, however faint.
        trusted = self.diameter_mm is not None
        neighbour = None
        for start in self._starts(click_index):
            if not trusted and (start.presence < _MIN_PRESENCE or start.expected_dice < _MIN_EXPECTED_DICE):
                continue
            steps = self._follow(start)
            if not steps[-1].holds(click_index):
                neighbour = neighbour or steps[-1].gaussian
            elif steps[-1].stands_out:
                return steps
        if neighbour and not self.hidden:
            # A faint lesion's fit can slide onto a solid one nearby.
            return replace(self, hidden=neighbour).fit(click_index)
        raise NoLesionError(NOTHING_HERE)

    def _starts(self, click_index: np.ndarray) -> Iterator[WindowFit]:
        """Fits about the click, the most promising first."""
        grid = self.volume.grid
        if self.diameter_mm is None:
            half_widths_mm = _SEARCH_HALF_WIDTHS_MM * max(1, grid.typical_spacing_mm / _SEARCH_VOXEL_MM)
        else:
            half_widths_mm = np.array([1.2 * half_width_for(self.diameter_mm / 2, grid)])
        starts = [self._step(Window(grid, click_index, width, SEARCH_CELLS)) for width in half_widths_mm]
        yield from sorted(starts, key=lambda fit: -fit.expected_dice)
        if self.diameter_mm is None and half_widths_mm[-1] < 0.7 * _WIDEST_START_MM:
            # A large lesion on fine voxels fills all those windows. Plain lung does too, but is not bright.
            wide = self._step(Window(grid, click_index, _WIDEST_START_MM, SEARCH_CELLS))
            middle = slice(SEARCH_CELLS // 2 - 1, SEARCH_CELLS // 2 + 1)
            if wide.values[middle, middle, middle].min() > np.nanpercentile(wide.values, [5, 99]).mean():
                yield wide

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
        if self.hidden:
            in_cells = self.hidden.mapped(1 / window.step, -window.origin / window.step)
            values[in_cells.distance2(values.shape) <= _HIDDEN_FACTOR**2 * BOUNDARY_DISTANCE2] = np.nan
        if np.isnan(values).all():
            raise NoLesionError(NOTHING_HERE)
        logits, presence, expected_dice = weigh_cells(self.weights, window, values, mirrored)
        if self.diameter_mm is not None:
            # Favour the middle of a ball of the stated size, and fade out what lies well beyond it.
            radii = np.sqrt(centered_distance2(window.cells)) * window.half_width_mm / (self.diameter_mm / 2)
            logits = logits + np.interp(radii, [0.3, 0.7, 1.15, 2.0], [2, 0, 0, -20]).astype(np.float32)
        chance = expit(np.maximum(logits - _LOGIT_TRIM, -30))
        seen = chance * window.in_image()
        blob = heaviest_region(seen >= min(0.2, seen.max() / 2), seen * centered_kernel(window.cells, 0.3))
        return WindowFit(window, values, chance, window.gaussian_of(seen * blob), presence, expected_dice)
