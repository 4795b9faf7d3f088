"""What a reader should check in a walk's result."""

import numpy as np

from lesionlrt.geometry import Box
from lesionlrt.walk.region import Region

# The inner sphere is mixed when this share of it is this far from its own median shade.
_MIXED_SHARE, _OTHER_SHADE = 0.04, 0.6
# In outer radii. Loosely drawn spheres put the farthest voxel at about 0.6.
_NEAR_OUTER = 0.88
_LEAST_EXPECTED_DICE = 0.8
_LEAST_EDGE_SHADE = 0.25


def doubts_about(
    region: Region, shade: np.ndarray, box: Box, outline: np.ndarray, expected_dice: float
) -> tuple[str, ...]:
    """The prior's `outline` covers `box` of the region."""
    doubts = []
    _, inner_mm, outer_mm = region.spheres
    distance2 = region.distance2_mm2[box]
    inner_shade = shade[box][region.inside[box] & (distance2 <= inner_mm**2)]
    if np.count_nonzero(np.abs(inner_shade) > _OTHER_SHADE) > _MIXED_SHARE * inner_shade.size:
        doubts.append(
            "The inner sphere holds mixed tissue, such as a root, a filling or the lesion's edge. "
            "Move it, or make it smaller."
        )
    if (distance2[outline] > (_NEAR_OUTER * outer_mm) ** 2).any():
        doubts.append(
            "The lesion reaches the outer sphere. Make that larger, or put an exclude point in any leak."
        )
    edge_shade = _edge_shade(shade[box], outline, ~(outline | region.outside[box]))
    if expected_dice < _LEAST_EXPECTED_DICE or edge_shade < _LEAST_EDGE_SHADE:
        doubts.append(
            "The lesion's edge is unclear. Check the outline, and that the inner sphere is in the lesion "
            "and the outer sphere beyond it."
        )
    return tuple(doubts)


def _edge_shade(shade: np.ndarray, lesion: np.ndarray, around: np.ndarray) -> float:
    """How much further from the inner sphere's shade the surroundings are than the lesion is."""
    return float(np.abs(shade[around]).mean() - np.abs(shade[lesion]).mean()) if around.any() else 0.0
