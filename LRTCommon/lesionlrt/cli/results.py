"""A lesion's row of results, as printed, as JSON and in results.csv."""

import math
from dataclasses import asdict, fields
from typing import Any

from lesionlrt import __version__
from lesionlrt.lesion import Lesion
from lesionlrt.measurement import Measurements
from lesionlrt.measurement.overlap import Overlap, compare

_WALK_COLUMNS = {"inner_mm": "inner_radius_mm", "outer_mm": "outer_radius_mm", "k": "k", "beta": "beta"}


def result_columns(with_overlap: bool) -> list[str]:
    return [
        *("case", "status", "error", "mask", "quality", "warnings"),
        *Measurements().as_row(),
        *(field.name for field in fields(Overlap) if with_overlap),
        *("label", "line", "method", "point_r_mm", "point_a_mm", "point_s_mm"),
        *_WALK_COLUMNS,
        *("parameters", "version"),
    ]


def result_row(lesion: Lesion, measurements: Measurements, reference: Lesion | None = None) -> dict[str, Any]:
    """JSON values, with None for what does not apply."""
    row = {
        "quality": lesion.quality,
        "warnings": list(lesion.warnings),
        **measurements.as_row(),
        **(asdict(compare(lesion, reference)) if reference else {}),
        "method": lesion.method,
        **{column: lesion.parameters.get(name) for column, name in _WALK_COLUMNS.items()},
        "parameters": dict(lesion.parameters),
        "version": __version__,
    }
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()
    }
