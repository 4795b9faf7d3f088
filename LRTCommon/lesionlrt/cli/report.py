"""A batch's report: one HTML file that needs nothing else and runs no script."""

import base64
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from lesionlrt import __version__
from lesionlrt.cli.batch_folder import Job
from lesionlrt.cli.batch_summary import Summary
from lesionlrt.cli.messages import facts
from lesionlrt.cli.report_plots import PLOTTED_COLUMNS, summary_plots
from lesionlrt.files.atomic import replacing

Row = dict[str, Any]

_SECTIONS = ("doubtful", "failed", "edited", "good", "unrated")


def write_report(
    path: Path,
    title: str,
    summary: Summary,
    jobs: Sequence[Job],
    row_of: Callable[[Job], Row],
    picture_of: Callable[[Job], Path],
) -> None:
    """Rows and pictures are fetched as the page is written, so a long report takes little memory."""
    ranked: dict[str, list[tuple[float, int]]] = {name: [] for name in _SECTIONS}
    plotted: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _SECTIONS}
    for position, row in enumerate(map(row_of, jobs)):
        section = row["quality"] if row["status"] == "ok" else row["status"]
        worst_first = (
            row["dice"] if row.get("dice") is not None else 1 + 1 / (1 + len(row.get("warnings", ())))
        )
        ranked[section].append((worst_first, position))
        plotted[section].append(tuple(row.get(column) for column in PLOTTED_COLUMNS))

    def cards(section: str) -> Iterator[Row]:
        for _, position in sorted(ranked[section]):
            row, picture = row_of(jobs[position]), picture_of(jobs[position])
            shown = _data_address("jpeg", picture.read_bytes()) if picture.exists() else None
            yield {"warnings": (), **row, "facts": facts(row), "picture": shown}

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    page = template.generate(
        title=title,
        version=__version__,
        summary=summary,
        plots=[(text, _data_address("svg+xml", svg)) for text, svg in summary_plots(plotted)],
        sections=[(name, len(ranked[name]), cards(name)) for name in _SECTIONS if ranked[name]],
    )
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)


def _data_address(image_type: str, data: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(data).decode()}"
