"""How far a fit can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesionlrt.blob.gaussian import BOUNDARY_DISTANCE2
from lesionlrt.blob.window_fit import WindowFit
from lesionlrt.lesion import Quality
from lesionlrt.regions import dice_of_masks

# About one in ten of the lidc_cubes outlines above Dice 0.7 falls below this.
_MIN_GOODNESS = 0.51
_WALL_CONTACT_SHARE = 0.12
# More than any real lesion in the training sets has: the click probably missed, into a wall or an organ.
_EMBEDDED_SHARE = 0.4


@dataclass(frozen=True)
class Rating:
    """Three shares from 0 to 1.

    Attributes
    ----------
    expected_dice : the network's own guess at its overlap with a reader's outline.
    goodness : of the fit. It falls if the lesion is no ellipsoid, its edge is vague, or two views disagree.
    contact_share : how much of a shell around the lesion is dense.
    """

    expected_dice: float
    goodness: float
    contact_share: float

    @property
    def quality(self) -> Quality:
        return (
            "good" if self.goodness >= _MIN_GOODNESS and self.contact_share < _EMBEDDED_SHARE else "doubtful"
        )

    def warnings(self) -> list[str]:
        warnings = []
        if self.quality == "doubtful":
            warnings.append("The fit is poor: check the outline in all three planes.")
        if self.contact_share > _WALL_CONTACT_SHARE:
            warnings.append("The lesion touches a wall or a vessel: check the outline there.")
        return warnings


def rate(last: WindowFit, views: Sequence[np.ndarray], chance: np.ndarray, distance2: np.ndarray) -> Rating:
    """`chance` is the mean of the last two steps' `views`, and `distance2` is from the last Gaussian."""
    likely = chance >= 0.5
    sharpness = 2 * chance[likely].sum() / max(chance.sum() + likely.sum(), 1)
    agreement = dice_of_masks(views[0] >= 0.5, views[1] >= 0.5)
    roundness = dice_of_masks(likely, distance2 <= BOUNDARY_DISTANCE2)
    return Rating(last.expected_dice, float(sharpness * agreement**2 * roundness), last.contact_share)
