"""A study's folder: the study itself, its features and its curves."""

import os
from pathlib import Path

from lesionlrt.files.spreadsheet import write_csv
from lesionlrt.study.cases import FEATURES
from lesionlrt.study.result import Study
from lesionlrt.study.storage import STUDY_FILE_NAME, write_study

FEATURES_FILE_NAME = "features.csv"
CURVES_FILE_NAME = "curves.csv"
FILE_NAMES = (STUDY_FILE_NAME, FEATURES_FILE_NAME, CURVES_FILE_NAME)

_BCV_CURVES = ("hit_rate", "sensitivity", "false_positive_rate", "likelihood", "prior", "posterior")


def export_study(study: Study, folder: str | os.PathLike[str]) -> None:
    """Write study.json, features.csv (a row for each case and k) and curves.csv (a row for each k)."""
    folder = Path(folder)
    columns = ("case", "label", "patient", "weights", "beta", "k", *FEATURES)
    features = (
        dict(
            zip(columns, (case.name, case.label, case.patient, case.weights, case.beta, k, *row), strict=True)
        )
        for case in study.cases
        for k, row in zip(case.k_values, case.features.tolist(), strict=True)
    )
    write_csv(folder / FEATURES_FILE_NAME, features, columns)
    curves = {"k": study.k_values, "total_correct": study.mta.correct, "total_accuracy": study.mta.accuracy}
    curves |= {name: getattr(study.bcv, name) for name in _BCV_CURVES}
    rows = (dict(zip(curves, row, strict=True)) for row in zip(*curves.values(), strict=True))
    write_csv(folder / CURVES_FILE_NAME, rows)
    write_study(study, folder / STUDY_FILE_NAME)
