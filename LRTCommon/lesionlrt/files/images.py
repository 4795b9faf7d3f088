"""Reading scans."""

import os

import SimpleITK as sitk

from lesionlrt.volume import Volume


def read_volume(path: str | os.PathLike[str], *, series: str | None = None) -> Volume:
    return Volume.from_sitk(sitk.ReadImage(os.fspath(path)))
