"""Maps a function over a table's rows, scan by scan, on all cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from tqdm import tqdm

from lesionlrt.cli.messages import reason
from lesionlrt.cli.pools import parallel_map
from lesionlrt.files.cases import Case
from lesionlrt.volume import Volume

T = TypeVar("T")
C = TypeVar("C", bound=Case)

_CRASHED = "The process that ran this scan died. The file may be damaged, or too large for the memory."


@dataclass(frozen=True)
class Outcome(Generic[C, T]):
    """What a row gave: a `value`, or the one-line `error` that says why not."""

    case: C
    value: T | None = None
    error: str | None = None


def map_cases(
    function: Callable[[Volume, C], T],
    cases: Iterable[C],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Iterator[Outcome[C, T]]:
    """Yield one outcome for each case, in the order in which they finish.

    Each scan is read once, in the process that runs its rows. A bad row, an unreadable scan or a
    crashed process fails only the rows concerned.

    Parameters
    ----------
    jobs : the number of processes; by default one for each core.
    scheduler : the address of a Dask scheduler whose workers see the same paths.
    progress : show a bar on standard error.
    """
    bad_rows: list[Outcome[C, T]] = []
    scans: dict[tuple[str, str | None], list[C]] = {}
    for case in cases:
        if case.problem:
            bad_rows.append(Outcome(case, error=case.problem))
        else:
            scans.setdefault((os.path.realpath(case.image), case.series), []).append(case)
    yield from bad_rows
    if not scans:
        return
    groups = list(scans.values())
    # A terminal gets a moving bar, and a log file a line now and then.
    bar_options = {"unit": "lesion", "disable": not progress, "mininterval": 0.1 if os.isatty(2) else 10}
    with parallel_map(jobs, scheduler) as mapped, tqdm(total=sum(map(len, groups)), **bar_options) as bar:
        for group, outcomes in mapped(partial(_run_scan, function), groups):
            bar.update(len(group))
            yield from outcomes or (Outcome(case, error=_CRASHED) for case in group)


def _run_scan(function: Callable[[Volume, C], T], cases: list[C]) -> list[Outcome[C, T]]:
    try:
        volume = Volume.read(cases[0].image, series=cases[0].series)
    except Exception as error:
        return [Outcome(case, error=reason(error)) for case in cases]
    return [_run_case(function, volume, case) for case in cases]


def _run_case(function: Callable[[Volume, C], T], volume: Volume, case: C) -> Outcome[C, T]:
    try:
        return Outcome(case, function(volume, case))
    except Exception as error:  # Whatever one row does, an unattended run goes on.
        return Outcome(case, error=reason(error))
