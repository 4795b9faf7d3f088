"""A batch's output folder, and the records by which a rerun knows what is done."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lesionlrt import __version__
from lesionlrt.cli.settings import Settings
from lesionlrt.errors import InputError, OutputError
from lesionlrt.files.atomic import PARTIAL_PREFIX, make_folder, write_text, writing
from lesionlrt.files.cases import Case
from lesionlrt.files.images import scan_files

_RECORD_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Job(Case):
    """A case, with its files' name and digests of what its mask and its scores depend on."""

    stem: str = ""
    mask_inputs: str = ""
    score_inputs: str = ""


@dataclass(frozen=True)
class Record:
    """A finished job. `mask_digest` is that of the file as it was measured."""

    point_ras: list[float]
    mask_inputs: str
    score_inputs: str
    mask_digest: str
    row: dict[str, Any]


def mask_inputs(case: Case, settings: Settings) -> str:
    options = settings.for_blob() if case.inner_mm is None else {**settings.for_walk(), "k": settings.k}
    place = (case.series, case.point_ras, case.inner_mm, case.outer_mm)
    return _digest(__version__, case.name, _file_states(case.image), place, options)


def score_inputs(case: Case, settings: Settings) -> str:
    return _digest(case.reference and _file_states(case.reference), case.reference_label, settings.modality)


def _digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _file_states(path: Path) -> list[tuple[str, int, int]]:
    """Sizes and times stand for contents, so that a rerun need not read a cohort's scans."""
    try:
        states = ((os.path.realpath(file), file.stat()) for file in scan_files(path))
        return [(name, state.st_size, state.st_mtime_ns) for name, state in states]
    except (OSError, InputError):
        return []  # Reading it will fail too, and say why.


@dataclass(frozen=True)
class BatchFolder:
    path: Path

    @property
    def results(self) -> Path:
        return self.path / "results.csv"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def _records(self) -> Path:
        return self.path / ".lesionlrt"

    def mask(self, job: Job) -> Path:
        return self.path / f"{job.stem}.seg.nrrd"

    def picture(self, job: Job) -> Path:
        return self._records / f"{job.stem}.jpg"

    def _record(self, job: Job) -> Path:
        return self._records / f"{job.stem}.json"

    def prepare(self) -> None:
        for summary in (self.results, self.report):
            if summary.exists() and not self._records.exists():
                raise OutputError(
                    f"{summary} is not from a batch in that folder. Move it, or choose another folder."
                )
        for folder in (self.path, self._records):
            for left_by_a_kill in make_folder(folder).glob(f"{PARTIAL_PREFIX}*"):
                left_by_a_kill.unlink(missing_ok=True)

    def mask_digest(self, job: Job) -> str | None:
        try:
            with self.mask(job).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None

    def record(self, job: Job) -> Record | None:
        """None if it is missing, damaged or of another format: the job is then simply not done."""
        try:
            stored = json.loads(self._record(job).read_bytes())
            whole = stored["format"] == _RECORD_FORMAT and stored["digest"] == _digest(stored["record"])
            return Record(**stored["record"]) if whole else None
        except (OSError, KeyError, RecursionError, TypeError, ValueError):
            return None

    def save_record(self, job: Job, record: Record) -> None:
        fields = json.loads(json.dumps(asdict(record)))
        stored = {"format": _RECORD_FORMAT, "digest": _digest(fields), "record": fields}
        write_text(self._record(job), json.dumps(stored))

    def forget(self, job: Job) -> None:
        """Remove a job's record and mask."""
        for path in (self._record(job), self.mask(job)):
            with writing(path):
                path.unlink(missing_ok=True)

    def is_done(self, job: Job, needs_picture: bool) -> bool:
        record = self.record(job)
        return (
            record is not None
            and (record.mask_inputs, record.score_inputs) == (job.mask_inputs, job.score_inputs)
            and record.mask_digest == self.mask_digest(job)
            and (not needs_picture or self.picture(job).exists())
        )
