"""Checks on the values that users pass in."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lesionlrt.errors import InputError


def finite_number(value: float, name: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value}.")
    return number


def positive_number(value: float, name: str) -> float:
    number = finite_number(value, name)
    if number <= 0:
        raise InputError(f"{name} must be greater than 0, not {number:g}.")
    return number


def require_one_of(value: str, choices: Sequence[str], name: str) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def finite_point(point: ArrayLike, name: str) -> np.ndarray:
    try:
        coordinates = np.array(point, dtype=float)
    except (TypeError, ValueError):
        coordinates = np.empty(0)
    if coordinates.shape != (3,) or not np.isfinite(coordinates).all():
        shown = " ".join(str(point).split())
        raise InputError(f"{name} must be three finite numbers (R, A, S in mm), not {shown}.")
    return coordinates
