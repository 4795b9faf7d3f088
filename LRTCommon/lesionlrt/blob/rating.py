"""How far a fit can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from lesionlrt.lesion import Quality

if TYPE_CHECKING:
    from lesionlrt.blob.corrected_fit import WindowFit

_MIN_EXPECTED_DICE = 0.68
_WALL_CONTACT_SHARE = 0.15


@dataclass(frozen=True)
class Rating:
    """The fit's goodness, and the dense share of a shell around the lesion."""

    expected_dice: float
    contact_share: float

    @property
    def quality(self) -> Quality:
        return "good" if self.expected_dice >= _MIN_EXPECTED_DICE else "doubtful"

    def warnings(self) -> list[str]:
        warnings = []
        if self.quality == "doubtful":
            warnings.append("The fit is poor: check the outline in all three planes.")
        if self.contact_share > _WALL_CONTACT_SHARE:
            warnings.append("The lesion touches a wall or a vessel: check the outline there.")
        return warnings


def rate(steps: list[WindowFit]) -> Rating:
    return Rating((steps[-1].expected_dice + steps[-2].expected_dice) / 2, _contact_share(steps[-1]))


def _contact_share(fit: WindowFit) -> float:
    lesion = fit.chance >= 0.5
    # The cells next to the outline hold the lesion's own blur.
    near = ndimage.binary_dilation(lesion, iterations=2)
    shell = ndimage.binary_dilation(near) & ~near & (fit.window.in_image() > 0.5)
    if not shell.any():
        return 0.0
    low, high = np.nanpercentile(fit.values, [15, 95])
    dense = low + 0.65 * (max(high, np.nan_to_num(fit.values[lesion], nan=low).mean()) - low)
    return float((fit.values[shell] > dense).mean())
