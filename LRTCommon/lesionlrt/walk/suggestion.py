"""Two spheres from one click."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lesionlrt.geometry import box_start
from lesionlrt.volume import Volume
from lesionlrt.walk.spheres import Spheres


def suggest_spheres(volume: Volume, point_ras: ArrayLike) -> Spheres:
    """Spheres for the dark or bright lesion at a point, from the blob method's outline of it."""
    from lesionlrt.blob import segment_blob

    grid = volume.grid
    grid.index_inside(point_ras)
    near, around = (np.nanmean(volume.intensities(grid.box_around(point_ras, r, 1))) for r in (1, 10))
    lesion = segment_blob(volume, point_ras, polarity="bright" if near > around else "dark")
    depth_mm = ndimage.distance_transform_edt(np.pad(lesion.mask, 1), grid.spacing_mm)[1:-1, 1:-1, 1:-1]
    center_ras = grid.ras_from_index(box_start(lesion.box) + np.argwhere(depth_mm == depth_mm.max())[0])
    reach_mm = np.sqrt(grid.cropped(lesion.box).squared_distance_mm2(center_ras)[lesion.mask].max())
    return Spheres(center_ras, 0.6 * float(depth_mm.max()), 1.4 * float(reach_mm) + 1.5)
