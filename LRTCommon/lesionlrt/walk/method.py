"""The method from end to end."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lesionlrt.checks import positive_number
from lesionlrt.errors import InputError
from lesionlrt.volume import Volume
from lesionlrt.walk.result import Walk
from lesionlrt.walk.solver import solve
from lesionlrt.walk.spheres import checked_spheres


def random_walk(
    volume: Volume,
    center_ras: ArrayLike,
    inner_radius_mm: float,
    outer_radius_mm: float,
    *,
    weights: Literal["adaptive", "published"] = "adaptive",
    beta: float | None = None,
    include_ras: Iterable[ArrayLike] = (),
    exclude_ras: Iterable[ArrayLike] = (),
    progress: Callable[[float], None] | None = None,
) -> Walk:
    spheres = checked_spheres(volume.grid, center_ras, inner_radius_mm, outer_radius_mm)
    beta = 100.0 if beta is None else positive_number(beta, "beta")
    box = volume.grid.box_around(spheres.center_ras, spheres.outer_radius_mm, margin=1)
    grid = volume.grid.cropped(box)
    distance_mm = np.sqrt(grid.squared_distance_mm2(spheres.center_ras))
    inside = distance_mm <= max(spheres.inner_radius_mm, distance_mm.min())
    outside = distance_mm >= spheres.outer_radius_mm
    if not outside.any():
        raise InputError("The outer sphere is larger than the scan. Make its radius smaller.")
    for points, seeds, others in ((include_ras, inside, outside), (exclude_ras, outside, inside)):
        for point in points:
            voxel = grid.nearest_voxel(grid.index_inside(point))
            seeds[voxel], others[voxel] = True, False
    values = np.nan_to_num(volume.intensities(box))
    if weights == "adaptive":
        values = ndimage.gaussian_filter(values, 0.5)
    values /= abs(np.median(values[inside]) - np.median(values[outside])) or 1
    edges = []
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        step = np.diff(values, axis=axis, append=np.nan)
        edges.append(np.nan_to_num(np.exp(-beta * step**2) + 1e-6) / spacing_mm**2)
    return Walk(
        grid=volume.grid,
        box=box,
        probability=solve(edges, inside, outside, progress or (lambda _: None)),
        k=0.5,
        beta=beta,
        parameters={
            "center_ras": spheres.center_ras.tolist(),
            "inner_radius_mm": spheres.inner_radius_mm,
            "outer_radius_mm": spheres.outer_radius_mm,
            "weights": weights,
        },
    )
