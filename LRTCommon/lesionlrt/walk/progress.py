"""Progress reports, shared out among the stages of a walk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """Maps a stage's own 0 to 1 onto its share of the whole."""

    report: Callable[[float], None] | None = None
    start: float = 0.0
    stop: float = 1.0

    def __call__(self, fraction: float) -> None:
        if self.report is not None:
            self.report(self._of_whole(fraction))

    def stage(self, start: float, stop: float) -> Progress:
        return Progress(self.report, self._of_whole(start), self._of_whole(stop))

    def over(self, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self(done / len(items))
            yield item

    def _of_whole(self, fraction: float) -> float:
        return self.start * (1 - fraction) + self.stop * fraction
