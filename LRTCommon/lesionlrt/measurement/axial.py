"""A mask as a stack of the patient's axial planes, however its voxels are stored."""

import numpy as np
from scipy import ndimage

from lesionlrt.geometry import Grid

# Slices this close to axial are measured as they are, which changes a length by 0.4% at most.
_MAX_TILT_DEGREES = 5.0
# Oblique masks are resampled at half a voxel, but at no more than about this many samples an axis.
_MAX_SAMPLES = np.array([40, 128, 128])


def slices_along(axis: int, mask: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """The same voxels, with array axis `axis` first."""
    order = [axis, *(other for other in range(3) if other != axis)]
    ijk_to_ras = grid.ijk_to_ras.copy()
    ijk_to_ras[:3, :3] = grid.steps_ras[:, order[::-1]]
    stack = mask.transpose(order)
    return stack, Grid(stack.shape, ijk_to_ras)


def axial_slices(mask: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """A mask whose slices `mask[k]` are axial, and its grid. It is empty only if `mask` is."""
    normals = np.linalg.inv(grid.steps_ras)
    upright = np.abs(normals[:, 2]) / np.linalg.norm(normals, axis=1)
    if upright.max() >= np.cos(np.radians(_MAX_TILT_DEGREES)):
        return slices_along(int(upright.argmax()), mask, grid)
    return _resampled(mask, grid)


def _resampled(mask: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    # The lesion reaches no further than the ends of its rows, and half a voxel more.
    used = mask.any(axis=2)
    rows = np.argwhere(used)
    firsts, lasts = mask.argmax(axis=2)[used], mask.shape[2] - 1 - mask[:, :, ::-1].argmax(axis=2)[used]
    ends_sar = grid.ras_from_index(np.vstack([np.c_[rows, firsts], np.c_[rows, lasts]]))[:, ::-1]
    margin_mm = np.abs(grid.steps_ras).sum(axis=1)[::-1] / 2
    low, high = ends_sar.min(axis=0) - margin_mm, ends_sar.max(axis=0) + margin_mm
    step_mm = np.maximum(grid.spacing_mm.min() / 2, (high - low) / _MAX_SAMPLES)
    # One sample falls on the lowest voxel's centre, so that not even a single voxel is lost.
    anchor = ends_sar[np.lexsort((ends_sar - low).round(4).T[::-1])[0]]
    origin = anchor - np.floor((anchor - low) / step_mm) * step_mm

    ijk_to_ras = np.diag([*step_mm[::-1], 1.0])
    ijk_to_ras[:3, 3] = origin[::-1]
    axial = Grid(tuple(((high - origin) / step_mm).astype(int) + 1), ijk_to_ras)
    share = ndimage.affine_transform(
        np.pad(mask, 1).view(np.uint8),
        np.linalg.solve(grid.steps_ras, axial.steps_ras),
        offset=grid.index_from_ras(origin[::-1]) + 1,
        output_shape=axial.shape,
        output=np.float32,
        order=1,
    )
    return share >= 0.5, axial
