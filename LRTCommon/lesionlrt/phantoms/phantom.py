"""What a generator returns."""

from dataclasses import dataclass

import numpy as np

from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume


@dataclass(frozen=True, eq=False)
class KnownLesion:
    """A lesion's true outline, a point deep inside it, and two spheres about that point."""

    truth: Lesion
    center_ras: np.ndarray
    inner_radius_mm: float
    outer_radius_mm: float


@dataclass(frozen=True, eq=False)
class Phantom:
    volume: Volume
    lesions: tuple[KnownLesion, ...]
