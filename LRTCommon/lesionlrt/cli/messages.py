"""What the commands print."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lesionlrt.errors import SegmentationError


def reason(error: Exception) -> str:
    """An exception as one line."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Crop the scan, close other programs or run fewer jobs."
    if isinstance(error, UnicodeEncodeError):
        return f"This system's locale cannot spell {error.object!a}. Set PYTHONUTF8=1, or rename it."
    text = (
        str(error) if isinstance(error, SegmentationError) else f"Unexpected {type(error).__name__}: {error}"
    )
    return " ".join(text.splitlines())


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def facts(row: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The headings and values by which people read a result row."""
    unit = f" {row['intensity_unit']}" if row.get("intensity_unit") else ""
    layouts = {
        "Volume": "{volume_mm3:.1f} mm³",
        "Axial diameters": "{long_diameter_mm:.1f} × {short_diameter_mm:.1f} mm",
        "Mean diameter": "{mean_diameter_mm:.1f} mm",
        "Largest extent": "{largest_extent_mm:.1f} mm",
        "Intensity": "mean {intensity_mean:.5g}, from {intensity_min:.5g} to {intensity_max:.5g}" + unit,
        "Peak": "{intensity_peak:.4g}",
        "Solid core": "{solid_core_volume_mm3:.1f} mm³, {solid_core_diameter_mm:.1f} mm",
        "Spheres": "{inner_mm:.3g} and {outer_mm:.3g} mm, k {k:.3g}, beta {beta:.3g}",
        "Dice": "{dice:.3f}",
        "Surface distance": "mean {mean_surface_distance_mm:.2f} mm, 95% {hausdorff95_mm:.2f} mm",
        "Volume error": "{volume_error_percent:+.1f}%",
    }
    known = {column: value for column, value in row.items() if value is not None}
    shown = []
    for heading, layout in layouts.items():
        with suppress(KeyError):  # It does not apply to this lesion.
            shown.append((heading, layout.format_map(known)))
    return shown


def described(name: str, row: Mapping[str, Any]) -> str:
    lines = [*facts(row), ("Quality", row["quality"]), *(("Warning", text) for text in row["warnings"])]
    return "\n".join([printable(name), *(f"  {heading + ':':<18}{text}" for heading, text in lines)])
