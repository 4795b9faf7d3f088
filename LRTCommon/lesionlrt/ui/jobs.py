"""Computations on a second thread, so that the window stays alive."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import CancelledError, SegmentationError
from lesionlrt.ui.deferred import Deferred

# Slicer's main thread keeps Python's lock while it idles, so the worker runs only while we wait for it.
_WAIT_SECONDS = 0.02
# A job this young may finish although a newer one waits, or a steady drag would never show a result.
_GRACE_SECONDS = 0.3
_SLOW_SECONDS = 0.4


@dataclass(eq=False)
class Job:
    """`work(progress)` must touch neither MRML nor Qt. `done` and `failed` run on the main thread.

    A job replaces a waiting one with the same `subject`. It also stops a running one, unless that has
    the same `shares`, in which case it will reuse its work.
    """

    work: Callable[[Callable[[float], None]], Any]
    done: Callable[[Any], None]
    failed: Callable[[str], None]
    subject: object = field(default_factory=object)
    shares: object = field(default_factory=object)


class _Run(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name="LesionLRT", daemon=True)
        self.job = job
        self.fraction = 0.0
        self.isCancelled = False
        self.result: Any = None
        self.error: Exception | None = None
        self._startSeconds = time.monotonic()

    @property
    def ageSeconds(self) -> float:
        return time.monotonic() - self._startSeconds

    def run(self) -> None:
        try:
            self.result = self.job.work(self._progress)
        except Exception as error:
            self.error = error

    def _progress(self, fraction: float) -> None:
        if self.isCancelled:
            raise CancelledError("Cancelled.")
        self.fraction = fraction


class JobRunner:
    """One job at a time, in order. `showProgress` gets a fraction during a slow job, and None after it."""

    def __init__(self, showProgress: Callable[[float | None], None]) -> None:
        self._showProgress = showProgress
        self._waiting: list[Job] = []
        self._running: _Run | None = None
        self._polling = Deferred(self._poll)

    @property
    def isBusy(self) -> bool:
        return bool(self._running or self._waiting)

    def submit(self, job: Job) -> None:
        self._waiting = [*(other for other in self._waiting if other.subject is not job.subject), job]
        self._polling.request()

    def cancel(self) -> None:
        """No callback of any job submitted so far will run."""
        self._waiting.clear()
        if self._running:
            self._running.isCancelled = True
        self._showProgress(None)

    def _poll(self) -> None:
        if self._running is None:
            if not self._waiting:
                return
            self._running = _Run(self._waiting.pop(0))
            self._running.start()
        run = self._running
        run.join(_WAIT_SECONDS)
        if not run.is_alive():
            self._running = None
            self._showProgress(None)
        elif run.ageSeconds > _GRACE_SECONDS and not run.isCancelled:
            newer = (job for job in self._waiting if job.subject is run.job.subject)
            run.isCancelled = any(job.shares != run.job.shares for job in newer)
            if run.ageSeconds > _SLOW_SECONDS:
                self._showProgress(run.fraction)
        if self.isBusy:
            self._polling.request()
        if self._running is None and not run.isCancelled:
            _deliver(run)


def _deliver(run: _Run) -> None:
    with slicer.util.tryWithErrorDisplay(_("LesionLRT met an unexpected error.")):
        try:
            if run.error:
                raise run.error
            run.job.done(run.result)
        except SegmentationError as error:
            run.job.failed(str(error))
        except MemoryError:
            run.job.failed(_("There is not enough memory. Close other scans, or choose a smaller region."))
