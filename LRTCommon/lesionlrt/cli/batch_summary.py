"""A batch's totals."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any


@dataclass(frozen=True)
class Summary:
    """`mean_dice` is over the `scored` rows, those with a reference; a failed one counts as 0."""

    total: int
    failed: int
    edited: int
    doubtful: int
    scored: int
    mean_dice: float | None

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]]) -> "Summary":
        statuses: Counter[str] = Counter()
        doubtful, scores = 0, []
        for row in rows:
            statuses[row["status"]] += 1
            doubtful += row.get("quality") == "doubtful"
            if row.get("dice") is not None:
                scores.append(row["dice"])
        mean_dice = fmean(scores) if scores else None
        return cls(statuses.total(), statuses["failed"], statuses["edited"], doubtful, len(scores), mean_dice)

    def sentences(self) -> list[str]:
        edited = f", {self.edited} edited" if self.edited else ""
        outlined = self.total - self.failed
        lines = [
            f"Outlined {outlined} of {self.total} ({self.doubtful} doubtful{edited}); {self.failed} failed."
        ]
        if self.mean_dice is not None:
            counted = "failures counted as 0" + (", edited masks as edited" if self.edited else "")
            lines.append(f"Mean Dice {self.mean_dice:.3f} over {self.scored} with a reference, {counted}.")
        return lines
