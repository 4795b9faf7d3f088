"""Score both methods and their peers on a data set: `python -m Testing.benchmarks.accuracy lidc_cubes`.

Learned parts use the weights that were trained without each case's patient.
"""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from lesionlrt import Lesion, random_walk, segment_blob
from Testing.benchmarks import peers
from Testing.benchmarks.contact_sheet import write_contact_sheet
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.benchmarks.scoring import click_agreement, groups_of, markdown_table, timed_trial, trial_of
from Testing.training.held_out import blob_held_out
from Testing.training.walk_held_out import walk_held_out


def from_clicks(function, **options):
    return lambda case: [
        timed_trial(case, function, case.volume(), click, **options) for click in case.clicks_ras
    ]


def from_spheres(function, *leading):
    return lambda case: [
        timed_trial(case, function, *leading, case.volume(), case.center_ras, case.inner_mm, case.outer_mm)
    ]


def blob(case):
    with blob_held_out(case.patient):
        return from_clicks(segment_blob)(case)


def walk(case):
    with walk_held_out(case.patient):
        return from_spheres(lambda *spheres: random_walk(*spheres).segment())(case)


def readers(case):
    """Each radiologist against the voxels that at least half of the others marked, given three or more."""
    masks, grid = case.reader_masks(), case.volume().grid
    votes = np.sum(masks, axis=0)
    return [
        trial_of(
            case, Lesion.from_mask(grid, mask), Lesion.from_mask(grid, 2 * (votes - mask) >= len(masks) - 1)
        )
        for mask in (masks if len(masks) >= 3 else [])
    ]


def forty_percent(case):
    is_pet = "texture_class" not in case.row
    return (
        [timed_trial(case, peers.forty_percent_of_maximum, case.volume(), case.reference())] if is_pet else []
    )


METHODS = {
    "blob": blob,
    "published": from_clicks(segment_blob, method="published"),
    "half-maximum": from_clicks(peers.half_maximum),
    "40%-of-maximum": forty_percent,
    "walk": walk,
    "growcut": from_spheres(peers.from_spheres, peers.growcut),
    "scikit-image": from_spheres(peers.from_spheres, peers.skimage_walker),
    "radiologists": readers,
}


def summary(trials):
    dice = np.array([trial.dice for trial in trials])
    drawn = [trial for trial in trials if trial.lesion]
    errors = [trial.volume_error_percent for trial in drawn] or [np.nan]
    ms = np.median([trial.ms for trial in trials])
    return [
        len(trials),
        f"{dice.mean():.3f}",
        f"{(dice < 0.5).mean():.1%}",
        len(trials) - len(drawn),
        f"{np.median([trial.surface_mm for trial in drawn] or [np.nan]):.2f}",
        f"{np.median(errors):+.0f}%",
        f"{np.median(np.abs(errors)):.0f}%",
        "" if np.isnan(ms) else f"{ms:.0f}",
    ]


COLUMNS = [
    "Runs",
    "Mean Dice",
    "Below 0.5",
    "Refused",
    "Surface distance, mm",
    "Volume bias",
    "Volume error",
    "ms",
]


def flag_rates(trials):
    poor, good = (
        [trial for trial in trials if wanted(trial.dice)] for wanted in (lambda d: d < 0.5, lambda d: d > 0.7)
    )
    return (
        f"flagged or refused: {sum(trial.flagged for trial in poor)} of {len(poor)} below Dice 0.5, "
        f"{sum(trial.flagged for trial in good)} of {len(good)} above 0.7"
    )


def report(results):
    parts = [
        "Distances, volumes and times are medians.",
        markdown_table(["Method", *COLUMNS], [[name, *summary(trials)] for name, trials in results.items()]),
    ]
    for name, trials in results.items():
        groups = sorted({group for trial in trials for group in groups_of(trial.case)} - {"all"})
        rows = [
            [group, *summary([trial for trial in trials if group in groups_of(trial.case)])]
            for group in groups
        ]
        parts.append(markdown_table([name, *COLUMNS], rows))
        if name in ("blob", "published"):
            parts.append(f"{name}: agreement between clicks {click_agreement(trials):.3f}")
        if name in ("blob", "walk"):
            parts.append(f"{name}: {flag_rates(trials)}")
    return "\n\n".join(parts) + "\n"


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help="a folder's name, such as lidc_cubes")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=list(METHODS),
        metavar="NAME",
        help=", ".join(METHODS).replace("%", "%%"),
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("benchmark-results"))
    add_data_option(parser)
    arguments = parser.parse_args(argv)
    cases = load_cases(arguments.set, arguments.data)
    if "click1_r" not in cases[0].row:
        parser.error(f"{arguments.set} has no lesions to score")

    results = {name: [] for name in arguments.methods}
    for case in tqdm(cases, disable=None):
        for name, trials in results.items():
            trials += METHODS[name](case)
    results = {name: trials for name, trials in results.items() if trials}

    arguments.output.mkdir(parents=True, exist_ok=True)
    text = report(results)
    (arguments.output / f"{arguments.set}.md").write_text(text, encoding="utf-8")
    for name in results.keys() & {"blob", "published", "walk"}:
        write_contact_sheet(arguments.output / f"{arguments.set}-{name}-worst.png", results[name])
    print(text)


if __name__ == "__main__":
    main()
