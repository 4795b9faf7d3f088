"""Small case tables about the sample nodule."""

import csv
from pathlib import Path

from Testing.files.samples import CENTER_RAS

POINT = " ".join(map(str, CENTER_RAS))
HEADER = "case,image,r,a,s,inner_mm,outer_mm,reference"


def row(case, image="scan.nrrd", point=CENTER_RAS, radii=(2, 9), reference=""):
    return [case, image, *point, *radii, reference]


def click(case, **cells):
    return row(case, radii=("", ""), **cells)


def write_table(*rows, path="cases.csv", header=HEADER):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def results(folder="out"):
    with open(Path(folder) / "results.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def mask_times(folder="out"):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder).glob("[!.]*.seg.nrrd")}
