"""Finds the header and the rows in a CSV file as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lesionlrt.errors import InputError

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50


@dataclass(frozen=True)
class Table:
    """`columns` are in lower case, with underscores between words: "Inner (mm)" is inner_mm."""

    columns: list[str]
    _text: str
    _delimiter: str
    _header_line: int

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and trimmed cells of each row that is not blank or the header again."""
        reader = _reader(self._text, self._delimiter)
        line = 1
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if line > self._header_line and any(cells) and not self._is_header(cells):
                    if any("\n" in cell and cell.count(self._delimiter) >= len(cells) for cell in cells):
                        raise csv.Error  # It has swallowed the rows below.
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(f"Line {line} opens a quotation mark that is not closed. Close it.") from None

    def _is_header(self, cells: list[str]) -> bool:
        return all(_column_name(cell) == column for cell, column in zip(cells, self.columns, strict=False))


def find_table(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first row that `is_header` accepts, whichever delimiter it has."""
    for line, row in enumerate(text.split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS], 1):
        for delimiter in _DELIMITERS:
            cells: list[str] = next(_reader(row[: csv.field_size_limit()], delimiter), [])
            columns = [_column_name(cell) for cell in cells]
            if is_header(columns):
                # Blanking the title keeps the line numbers, and its stray quotation marks out of the rows.
                return Table(columns, "\n" * (line - 1) + text.split("\n", line - 1)[-1], delimiter, line)
    return None


def _reader(text: str, delimiter: str):  # type: ignore[no-untyped-def]  # csv names this type only from 3.12
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))
