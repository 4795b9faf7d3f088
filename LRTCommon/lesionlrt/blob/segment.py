"""The one-click entry point."""

import numpy as np
from numpy.typing import ArrayLike

from lesionlrt.blob.published import published_evidence
from lesionlrt.blob.result import BlobLesion
from lesionlrt.checks import positive_number
from lesionlrt.errors import InputError
from lesionlrt.volume import Volume

METHODS = ("robust", "published")
POLARITIES = ("bright", "dark")


def segment_blob(
    volume: Volume,
    point_ras: ArrayLike,
    *,
    method: str = "robust",
    polarity: str = "bright",
    diameter_mm: float | None = None,
    looseness: float = 0.0,
    include_ras: ArrayLike = (),
    exclude_ras: ArrayLike = (),
) -> BlobLesion:
    """Outline the blob at a point."""
    for name, value, choices in (("method", method, METHODS), ("polarity", polarity, POLARITIES)):
        if value not in choices:
            raise InputError(f"The {name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    if diameter_mm is not None:
        diameter_mm = positive_number(diameter_mm, "The rough diameter")
    click_index = volume.grid.index_inside(point_ras)
    sign = 1 if polarity == "bright" else -1
    evidence = published_evidence(volume, click_index, sign)
    parameters = {
        "point_ras": np.asarray(point_ras, dtype=float).tolist(),
        "method": method,
        "polarity": polarity,
        "diameter_mm": diameter_mm,
    }
    return BlobLesion.from_evidence(volume.grid, evidence, parameters, looseness, include_ras, exclude_ras)
