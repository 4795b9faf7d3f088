"""One step of the corrected fit, and the checks that it must pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from lesionlrt.blob.gaussian import BOUNDARY_DISTANCE2, Gaussian
from lesionlrt.blob.window import Window

# A fit holds the click if its boundary ellipsoid, enlarged by this factor and margin, does.
_HOLD_FACTOR, _HOLD_MARGIN_MM = 1.25, 1.0


@dataclass(frozen=True, eq=False)
class WindowFit:
    """The cells' intensities and chances, the Gaussian in the scan's indices, and two ratings."""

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

    @property
    def stands_out(self) -> bool:
        """Whether some of the blob is brighter than some of its shell, as even a thin-walled cavity is."""
        inside, shell = self._inside_and_shell
        if not (inside.size and shell.size):
            return True
        low, high = np.percentile(inside, [10, 90])
        return bool(high - np.percentile(shell, 25) > 0.25 * (high - low))

    @property
    def contact_share(self) -> float:
        """How much of the shell is dense."""
        inside, shell = self._inside_and_shell
        if not (inside.size and shell.size):
            return 0.0
        low, high = np.percentile(self.values[~np.isnan(self.values)], [15, 95])
        return float((shell > low + 0.65 * (max(high, inside.mean()) - low)).mean())

    @cached_property
    def _inside_and_shell(self) -> tuple[np.ndarray, np.ndarray]:
        inside = self.chance >= 0.5
        # The cells next to the outline hold the blob's own blur.
        near = ndimage.binary_dilation(inside, iterations=2)
        shell = ndimage.binary_dilation(near) & ~near & (self.window.in_image() > 0)
        measured = ~np.isnan(self.values)
        return self.values[inside & measured], self.values[shell & measured]
