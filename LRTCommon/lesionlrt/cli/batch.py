"""Runs a case table unattended: a mask for each lesion, results.csv and a report."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from lesionlrt import __version__
from lesionlrt.cli.batch_folder import BatchFolder, Job, mask_inputs, score_inputs
from lesionlrt.cli.batch_job import run_job
from lesionlrt.cli.batch_summary import Summary
from lesionlrt.cli.outputs import Inputs
from lesionlrt.cli.results import result_columns
from lesionlrt.cli.runner import map_cases
from lesionlrt.cli.settings import Settings
from lesionlrt.errors import SegmentationError
from lesionlrt.files.atomic import PathLike
from lesionlrt.files.cases import Case, read_cases
from lesionlrt.files.spreadsheet import unique_file_stems, write_csv

_NO_RECORD = "The result is not in the output folder. Check that every worker sees that folder."


@dataclass(frozen=True)
class Batch:
    """A finished run. `reused` counts the rows that an earlier run had done."""

    results_path: Path
    report_path: Path | None
    reused: int
    _folder: BatchFolder = field(repr=False)
    _jobs: list[Job] = field(repr=False)
    _errors: dict[str, str] = field(repr=False)

    @cached_property
    def summary(self) -> Summary:
        return Summary.of(self.rows())

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of results.csv in the table's order, with numbers as numbers, read one at a time."""
        return map(self._row, self._jobs)

    def _row(self, job: Job) -> dict[str, Any]:
        row: dict[str, Any] = {"case": job.name, "line": job.line, "label": job.label}
        row |= zip(("point_r_mm", "point_a_mm", "point_s_mm"), job.point_ras, strict=False)
        if job.stem not in self._errors and (record := self._folder.record(job)):
            return row | record.row
        return row | {
            "status": "failed",
            "error": self._errors.get(job.stem, _NO_RECORD),
            "dice": 0.0 if job.reference else None,
            "inner_mm": job.inner_mm,
            "outer_mm": job.outer_mm,
            "version": __version__,
        }


def run_batch(
    table: PathLike,
    folder: PathLike,
    settings: Settings | None = None,
    *,
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str = "utf-8",
    progress: bool = False,
) -> Batch:
    """Segment each row of `table` into `folder`, doing only what is missing or has changed.

    A bad row is reported in the results and raises nothing. `jobs`, `scheduler` and `progress` are
    those of `map_cases`.
    """
    settings = settings or Settings()
    output = BatchFolder(Path(folder).absolute())
    all_jobs = _jobs(table, encoding, settings, output)
    output.prepare()

    to_do = [job for job in all_jobs if job.problem or not output.is_done(job, report)]
    for job in to_do:
        with suppress(OSError):
            output.picture(job).unlink()
    work = partial(run_job, output, settings, report)
    outcomes = map_cases(work, to_do, jobs=jobs, scheduler=scheduler, progress=progress)
    errors = {outcome.case.stem: outcome.error for outcome in outcomes if outcome.error}

    batch = Batch(
        output.results,
        output.report if report else None,
        len(all_jobs) - len(to_do),
        output,
        all_jobs,
        errors,
    )
    columns = result_columns(with_overlap=any(job.reference for job in all_jobs))
    write_csv(output.results, map(_as_cells, batch.rows()), columns)
    if report:
        from lesionlrt.cli.report import write_report

        write_report(output.report, Path(table).name, batch.summary, all_jobs, batch._row, output.picture)
    elif to_do:
        with suppress(OSError):
            output.report.unlink()  # It would show masks that have since been replaced.
    return batch


def _jobs(table: PathLike, encoding: str, settings: Settings, output: BatchFolder) -> list[Job]:
    cases = read_cases(table, encoding=encoding)
    inputs = Inputs([table, *(path for case in cases for path in (case.image, case.reference))])
    inputs.protect_from(output.results)
    inputs.protect_from(output.report)
    jobs = []
    for case, stem in zip(cases, unique_file_stems(case.name for case in cases), strict=True):
        job = Job(**{each.name: getattr(case, each.name) for each in fields(Case)}, stem=stem)
        if not job.problem:
            try:
                inputs.protect_from(output.mask(job))
                own = replace(settings, **job.options)
                job = replace(job, mask_inputs=mask_inputs(job, own), score_inputs=score_inputs(job, own))
            except SegmentationError as error:
                job = replace(job, problem=str(error))
        jobs.append(job)
    return jobs


def _as_cells(row: dict[str, Any]) -> dict[str, Any]:
    if row["status"] == "failed":
        return row
    return row | {"warnings": " ".join(row["warnings"]), "parameters": json.dumps(row["parameters"])}
