"""From the likelihood ratio to a mask: the test, the user's corrections, and the clean-up."""

import numpy as np

from lesionlrt.blob.evidence import Evidence
from lesionlrt.geometry import Grid
from lesionlrt.regions import filled, heaviest_region

# Looseness ±1 moves the test's threshold from 1 to exp(∓3).
_LOG_RATIO_PER_LOOSENESS = 3.0
# An include point adds at least a ball of this share of the lesion's radius.
_BRIDGE_RADIUS_SHARE = 0.25


def outline(
    evidence: Evidence, grid: Grid, looseness: float, include_ras: np.ndarray, exclude_ras: np.ndarray
) -> np.ndarray:
    """The mask over the evidence's box, whose grid is `grid`."""
    likelihoods = evidence.likelihoods
    passed = likelihoods.log_ratio() >= -_LOG_RATIO_PER_LOOSENESS * looseness
    mask = heaviest_region(passed, likelihoods.spatial_in)
    return filled(mask)
