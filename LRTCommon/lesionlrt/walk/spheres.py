"""The two concentric spheres that start a walk (section 2.2 of the paper)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lesionlrt.checks import finite_point, positive_number
from lesionlrt.errors import InputError
from lesionlrt.geometry import Grid


class Spheres(NamedTuple):
    """The lesion holds the inner sphere, and the outer sphere holds the lesion."""

    center_ras: np.ndarray
    inner_radius_mm: float
    outer_radius_mm: float


def checked_spheres(
    grid: Grid, center_ras: ArrayLike, inner_radius_mm: float, outer_radius_mm: float
) -> Spheres:
    center = finite_point(center_ras, "The centre")
    grid.index_inside(center, "The centre")
    inner = positive_number(inner_radius_mm, "The inner radius")
    outer = positive_number(outer_radius_mm, "The outer radius")
    if inner >= outer:
        raise InputError(f"The inner radius ({inner:g} mm) must be less than the outer one ({outer:g} mm).")
    return Spheres(center, inner, outer)
