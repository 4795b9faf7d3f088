"""The k study on the readers' suspicion of LIDC nodules, through `lesionlrt select-k`."""

import argparse
import time
from pathlib import Path

import numpy as np

from lesionlrt import cli, random_walk
from lesionlrt.files.spreadsheet import write_csv
from lesionlrt.measurement.overlap import dice
from lesionlrt.study import read_study
from Testing.benchmarks.datasets import add_data_option, load_cases

LABELS = {"0": "low suspicion", "1": "high suspicion"}


def table_row(case):
    return {
        "case": case.name,
        "image": (case.folder / "image.nrrd").resolve(),
        **dict(zip("ras", case.center_ras, strict=True)),
        "inner_mm": case.inner_mm,
        "outer_mm": case.outer_mm,
        "label": LABELS[case.row["malignant"]],
        "patient": case.patient,
    }


def report_dice(cases, study):
    """A k that classifies best need not outline best."""
    thresholds = {"mta": study.mta.k, "bcv": study.bcv.k, "plain": 1.0, "each lesion's own": None}
    scores = []
    for case in cases:
        walk = random_walk(
            case.volume(), case.center_ras, case.inner_mm, case.outer_mm, weights=study.cases[0].weights
        )
        reference = case.reference()
        scores.append([dice(walk.segment(k), reference) for k in thresholds.values()])
    print(
        "Mean Dice by k:",
        ", ".join(f"{name} {s:.3f}" for name, s in zip(thresholds, np.mean(scores, 0), strict=True)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the results")
    parser.add_argument("--jobs", default="2")
    args = parser.parse_args()
    cases = [case for case in load_cases("lidc_native_tight", args.data) if case.row["malignant"]]
    table = args.output / "cases.csv"
    write_csv(table, map(table_row, cases))
    for weights in ("adaptive", "published"):
        folder, start = args.output / weights, time.perf_counter()
        options = ["--weights", weights, "--positive", LABELS["1"], "--jobs", args.jobs, "--quiet"]
        cli.main(["select-k", str(table), "-o", str(folder), *options])
        print(f"Took {time.perf_counter() - start:.0f} s")
        study = read_study(folder)
        studied = {case.name for case in study.cases}
        report_dice([case for case in cases if case.name in studied], study)
        print()


if __name__ == "__main__":
    main()
