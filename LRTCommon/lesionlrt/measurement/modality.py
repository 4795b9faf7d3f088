"""What kind of values a lesion lies in. Image files seldom say, so they are judged by their look."""

import numpy as np

from lesionlrt.geometry import Grid

_AERATED_LUNG_HU = (-1100.0, -500.0)
_BONE_HU = 300.0
# Dental cone-beam voxels are this fine on every axis, and its grey values only resemble HU.
_CONE_BEAM_MAX_SPACING_MM = 0.41
_PET_MIN_SPACING_MM = 1.5
_RESAMPLED_PET_MIN_SPACING_MM = 0.5
_SAMPLE_SIZE = 4096


def sample_of(values: np.ndarray) -> np.ndarray:
    """An even sample of the measured values, sorted."""
    sample = values[:: values.size // _SAMPLE_SIZE + 1]
    return np.sort(sample[~np.isnan(sample)])


def lies_in_lung(inside: np.ndarray, around: np.ndarray) -> bool:
    """Whether sorted samples, read as HU, show something denser than the aerated lung beside it."""
    if not (inside.size and around.size):
        return False
    darker, typical = around[around.size // 6], around[around.size // 2]
    aerated = _AERATED_LUNG_HU[0] <= darker <= _AERATED_LUNG_HU[1]
    return bool(aerated and typical < _BONE_HU and inside[inside.size // 2] > darker)


def has_cone_beam_voxels(grid: Grid) -> bool:
    return bool(grid.spacing_mm.max() < _CONE_BEAM_MAX_SPACING_MM)


def looks_like_pet(inside: np.ndarray, around: np.ndarray, grid: Grid) -> bool:
    """Whether sorted samples are hardly ever negative, on coarse voxels or with fractional values."""
    if not inside.size or inside[-1] <= 0 or min([inside[0], *around[:1]]) < -0.05 * inside[-1]:
        return False
    fractional = (inside != np.rint(inside)).any()
    return bool(
        grid.spacing_mm.min() >= (_RESAMPLED_PET_MIN_SPACING_MM if fractional else _PET_MIN_SPACING_MM)
    )
