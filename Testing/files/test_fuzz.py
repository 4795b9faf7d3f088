"""Damaged files give sound values or a one-line refusal, and never another exception."""

import json
import random

import numpy as np
import pytest

from lesionlrt import Volume
from lesionlrt.errors import InputError
from lesionlrt.files.cases import read_cases
from lesionlrt.files.markups import read_markups
from Testing.files.samples import dicom_slices, nodule_scan, saved

PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0\xff.-#~/\\[]{}:0 '),
    *(
        piece.encode()
        for piece in ("nan", "1e999", "9" * 400, "null", "true", "[]", "{}", '""', "²", "٣", "\u2028")
    ),
]
POINT = {"label": "A", "position": [1.5, -2, 3], "positionStatus": "defined"}
TEXTS = {
    "a.csv": "Title\ncase,image,r,a,s,inner_mm,outer_mm,reference_label,markups\n"
    '"A, b",é.nrrd,-1.5,2,3,1,9,2\nB,b,,,,,,,p\n',
    "a.fcsv": '# CoordinateSystem = LPS\n1,1.5,-2,3,0,0,0,1,1,1,0,"A, b",,,2,0\n',
    "a.mrk.json": json.dumps(
        {"markups": [{"coordinateUnits": ["mm"], "coordinateSystem": "RAS", "controlPoints": [POINT]}]}
    ),
}


def spliced(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        data = data[:start] + rng.choice([b"", *PIECES]) + data[start + rng.choice([0, 0, 1, 3, 20]) :]
    return data


def overwritten(data, rng, start, stop):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(start, stop)] = rng.choice([0, 1, 127, 128, 255, rng.randrange(256)])
    return data


def fuzz(path, damage, read, rounds):
    original, rng, refusals = path.read_bytes(), random.Random(0), 0
    for _ in range(rounds):
        path.write_bytes(damage(original, rng))
        try:
            read()
        except InputError as error:
            refusals += 1
            assert len(str(error).splitlines()) == 1
    assert 0 < refusals < rounds


@pytest.mark.parametrize("name", TEXTS)
def test_damaged_tables_and_markups(tmp_path, name, rounds=500):
    path = tmp_path / name
    path.write_text(TEXTS[name], encoding="utf-8")

    def read():
        if name == "a.csv":
            points = [case.point_ras for case in read_cases(path) if not case.problem]
        else:
            points = [point.ras for point in read_markups(path)]
        assert all(len(point) == 3 and np.isfinite(point).all() for point in points)

    fuzz(path, spliced, read, rounds)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_damaged_image_headers(tmp_path, name, rounds=200):
    path = saved(tmp_path / name, nodule_scan(shape=(3, 4, 5)))
    fuzz(path, lambda data, rng: overwritten(data, rng, 0, 352), lambda: Volume.read(path), rounds)


def test_damaged_dicom_headers(tmp_path, rounds=200):
    path = dicom_slices(tmp_path, nodule_scan(shape=(2, 4, 5)))[0]
    fuzz(
        path, lambda data, rng: overwritten(data, rng, 128, len(data)), lambda: Volume.read(tmp_path), rounds
    )
