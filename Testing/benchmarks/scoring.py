"""Scores a method on a set's cases. A refusal scores Dice 0 and stays in the mean."""

import itertools
from dataclasses import dataclass

import numpy as np

from lesionlrt import Lesion, SegmentationError
from lesionlrt.measurement.overlap import compare, dice
from Testing.benchmarks.datasets import Case
from Testing.benchmarks.timing import timed

WALL_CONTACT_SHARE = 0.15


@dataclass(frozen=True)
class Trial:
    case: Case
    lesion: Lesion | None
    dice: float = 0.0
    surface_mm: float = np.nan
    volume_error_percent: float = np.nan
    ms: float = np.nan

    @property
    def flagged(self):
        return self.lesion is None or self.lesion.quality == "doubtful"


def trial_of(case, lesion, reference, ms=np.nan):
    if lesion is None or not lesion.mask.any():
        return Trial(case, None, ms=ms)
    overlap = compare(lesion, reference)
    # The bare mask is kept, not a result's maps.
    bare = Lesion(
        grid=lesion.grid, box=lesion.box, mask=lesion.mask, quality=lesion.quality, warnings=lesion.warnings
    )
    return Trial(case, bare, overlap.dice, overlap.mean_surface_distance_mm, overlap.volume_error_percent, ms)


def or_none(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except SegmentationError:
        return None


def timed_trial(case, function, *arguments, **options):
    lesion, ms = timed(or_none, function, *arguments, **options)
    return trial_of(case, lesion, case.reference(), ms)


def groups_of(case):
    """The rows of the breakdown that a case counts in."""
    diameter_mm = float(case.row["diameter_mm"])
    groups = [
        "all",
        "under 10 mm" if diameter_mm < 10 else "10–20 mm" if diameter_mm < 20 else "20 mm and over",
    ]
    if "texture_class" in case.row:
        touching = float(case.row["shell_dense_frac"]) > WALL_CONTACT_SHARE
        groups += [case.row["texture_class"], "wall contact" if touching else "no wall contact"]
    return groups


def click_agreement(trials):
    """The mean Dice among the outlines from each case's clicks."""
    scores = [
        dice(a.lesion, b.lesion) if a.lesion and b.lesion else 0
        for _, of_case in itertools.groupby(trials, lambda trial: trial.case.name)
        for a, b in itertools.combinations(of_case, 2)
    ]
    return np.mean(scores)


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
