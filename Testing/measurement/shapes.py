"""Shapes with known sizes, drawn on any grid."""

import numpy as np
from scipy.spatial.transform import Rotation

from lesionlrt import Lesion, Volume, measure
from lesionlrt.geometry import Grid

# The RAS displacement of a step along i, j and k, as columns.
STEPS = {
    "isotropic": np.eye(3) * 0.5,
    "thick slices": np.diag([0.6, 0.6, 2.5]),
    "sagittal": np.array([[0, 0, 1.0], [0.5, 0, 0], [0, -0.5, 0]]),
    "oblique": Rotation.from_euler("xyz", (35, -20, 50), degrees=True).as_matrix() * [0.5, 0.5, 0.8],
    "sheared": np.array([[0.5, 0, 0], [0, 0.5, 0.4], [0, 0, 0.8]]),
    "gantry tilt": np.array([[0.5, 0, 0], [0, 0.47, 0], [0, 0.17, 1.0]]),
}


def grid_about_origin(steps, radius_mm, offset=(0.3, 0.1, 0.2)):
    """A grid that holds a sphere about the origin, which lies `offset` voxels from a voxel's centre."""
    half = np.ceil(radius_mm * np.linalg.norm(np.linalg.inv(steps), axis=1)).astype(int) + 1
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3], ijk_to_ras[:3, 3] = steps, -steps @ (half + np.array(offset))
    return Grid(tuple(2 * half[::-1] + 1), ijk_to_ras)


def voxel_centers_ras(grid):
    return grid.ras_from_index(np.moveaxis(np.indices(grid.shape), 0, -1))


def ellipsoid(grid, diameters_mm, turn_deg=0.0, center_ras=(0, 0, 0)):
    """Diameters along R, A and S, before a turn about S."""
    turn = Rotation.from_euler("z", turn_deg, degrees=True).as_matrix()
    return (((voxel_centers_ras(grid) - center_ras) @ turn / diameters_mm) ** 2).sum(axis=-1) <= 0.25


def measured(grid, mask, values=None, **options):
    volume = Volume(np.zeros(grid.shape, np.int16) if values is None else values, grid.ijk_to_ras)
    return measure(volume, Lesion.from_mask(grid, mask), **options)
