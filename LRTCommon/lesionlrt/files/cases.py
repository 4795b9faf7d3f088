"""The case table: a row for each lesion to segment."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from lesionlrt.errors import InputError
from lesionlrt.files.atomic import PathLike
from lesionlrt.files.decimals import decimal_marks, parse_number
from lesionlrt.files.markups import read_markups
from lesionlrt.files.table import Table, find_table
from lesionlrt.files.text import read_text
from lesionlrt.geometry import ras_from_lps

MAX_ROWS = 200_000

_NUMBER_OPTIONS = ("k", "beta", "looseness", "rough_diameter_mm")
_NUMBERS = ("r", "a", "s", "l", "p", "inner_mm", "outer_mm", "reference_label", *_NUMBER_OPTIONS)
_TEXTS = ("case", "image", "series", "markups", "reference", "label", "patient", "polarity")
_ALIASES = {f"{axis}_mm": axis for axis in "raslp"} | {
    f"{sphere}{ending}": f"{sphere}_mm"
    for sphere in ("inner", "outer")
    for ending in ("", "_radius", "_radius_mm")
}
# What R, pandas, databases and people write for "no value".
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}


@dataclass(frozen=True, slots=True)
class Case:
    """One lesion of a table. If `problem` is set, the row cannot be run and says why.

    Attributes
    ----------
    name : the `case` cell, which may repeat.
    line : the row's line in the file.
    image, series : the scan, and which series of a DICOM folder.
    point_ras : the click, or the spheres' centre.
    inner_mm, outer_mm : both set for a random walk, neither for a click.
    reference, reference_label : a mask to compare with, and which of its labels.
    label, patient : the class and the grouping for a k study; empty if not given.
    options : the row's own k, beta, polarity, looseness and rough_diameter_mm, where given.
    """

    name: str
    line: int
    image: Path = field(default_factory=Path)
    series: str | None = None
    point_ras: tuple[float, ...] = ()
    inner_mm: float | None = None
    outer_mm: float | None = None
    reference: Path | None = None
    reference_label: int | None = None
    label: str = ""
    patient: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None


def read_cases(path: PathLike, *, encoding: str = "utf-8") -> list[Case]:
    """Read a case table. A bad row comes back with its `problem`; a bad table raises InputError."""
    text = read_text(path, encoding)
    try:
        table = find_table(text, lambda columns: "image" in columns and len(columns) > 1)
        if table is None:
            raise InputError("No row is a header. Start it with the columns case, image, r, a, s.")
        if text.count("\n") > MAX_ROWS and next(islice(table.rows(), MAX_ROWS, None), None):
            raise InputError(f"It is over the limit of {MAX_ROWS:,} rows. Split it.")
        cases = list(_cases(table, Path(path).absolute().parent))
        if not cases:
            raise InputError("It has no rows under its header. Add one for each lesion.")
    except InputError as error:
        raise InputError(f"Cannot use the table {path}. {error}") from None
    return cases


def _known_columns(table: Table) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, typed in enumerate(table.columns):
        column = _ALIASES.get(typed, typed)
        if column in positions:
            raise InputError(f"It has two columns for {column}. Remove one.")
        if column in _NUMBERS or column in _TEXTS:
            positions[column] = position
    if not ("markups" in positions or {*"ras"} <= positions.keys() or {*"lps"} <= positions.keys()):
        raise InputError(
            "It needs the columns r, a, s, or l, p, s, or markups. "
            "The names state the coordinate system, so x, y, z will not do."
        )
    # Ignoring a misnamed radius would quietly turn every random walk into a click.
    misnamed = [column for column in table.columns if column.startswith(("inner", "outer"))]
    if misnamed and not {"inner_mm", "outer_mm"} <= positions.keys():
        raise InputError(f"It has a column {misnamed[0]}. Radii need both columns inner_mm and outer_mm.")
    return positions


def _cases(table: Table, folder: Path) -> Iterator[Case]:
    positions = _known_columns(table)
    number_positions = [positions[column] for column in _NUMBERS if column in positions]
    marks = decimal_marks(cells[n] for _, cells in table.rows() for n in number_positions if n < len(cells))
    for line, cells in table.rows():
        row = {column: cells[n] for column, n in positions.items() if n < len(cells) and cells[n]}
        if cells[0].startswith("#") and "image" not in row:
            continue
        case = Case(
            row.get("case", f"line {line}"), line, label=row.get("label", ""), patient=row.get("patient", "")
        )
        row = {column: cell for column, cell in row.items() if cell.casefold() not in _EMPTY}
        try:
            # The paths come first, so that even a bad row's files are known to be inputs.
            case = replace(
                case,
                image=_path(folder, row["image"]) if "image" in row else case.image,
                series=row.get("series"),
                reference=_path(folder, row["reference"]) if "reference" in row else None,
            )
            if any(cells[len(table.columns) :]):
                raise InputError(
                    "The row has more cells than the header. Quote cells that hold the delimiter."
                )
            yield from _completed(case, row, folder, marks)
        except InputError as error:
            yield replace(case, problem=f"Line {line}: {error}")


def _completed(case: Case, row: dict[str, str], folder: Path, marks: set[str]) -> list[Case]:
    if "image" not in row:
        raise InputError("The image cell is empty. Give the scan's path.")
    numbers = {
        column: parse_number(row[column], f"Column {column}", marks) for column in _NUMBERS if column in row
    }
    if ("inner_mm" in numbers) != ("outer_mm" in numbers):
        raise InputError("Give both inner_mm and outer_mm for a random walk, or neither for a click.")
    if not numbers.get("reference_label", 0.0).is_integer():
        raise InputError("Column reference_label must hold a whole number.")
    options: dict[str, Any] = {column: numbers[column] for column in _NUMBER_OPTIONS if column in numbers}
    if "polarity" in row:
        options["polarity"] = row["polarity"].casefold()
    case = replace(
        case,
        inner_mm=numbers.get("inner_mm"),
        outer_mm=numbers.get("outer_mm"),
        reference_label=int(numbers["reference_label"]) if "reference_label" in numbers else None,
        options=options,
    )
    axes = numbers.keys() & {*"raslp"}
    if "markups" in row and not axes:
        points = read_markups(_path(folder, row["markups"]))
        if len(points) == 1:
            return [replace(case, point_ras=points[0].ras)]
        return [replace(case, name=f"{case.name} {point.name}", point_ras=point.ras) for point in points]
    if "markups" not in row and axes == {*"ras"}:
        return [replace(case, point_ras=tuple(numbers[axis] for axis in "ras"))]
    if "markups" not in row and axes == {*"lps"}:
        return [replace(case, point_ras=tuple(ras_from_lps([numbers[axis] for axis in "lps"]).tolist()))]
    raise InputError("Give the point in exactly one way: all of r, a, s, or all of l, p, s, or markups.")


def _path(folder: Path, cell: str) -> Path:
    """A path as typed on any system. macOS stores an accent as a character of its own; others do not."""
    typed = os.path.expanduser(cell.replace("\\", "/"))
    spellings = (folder / typed, *(folder / unicodedata.normalize(form, typed) for form in ("NFC", "NFD")))
    return spellings[0] if typed.isascii() else next(filter(os.path.exists, spellings), spellings[0])
