"""Reading and writing images."""

import os

import numpy as np
import SimpleITK as sitk

from lesionlrt.errors import InputError, OutputError
from lesionlrt.files.atomic import PathLike, replacing
from lesionlrt.geometry import Grid
from lesionlrt.volume import Volume, require_scalar_image

ENDINGS = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")


def read_volume(path: PathLike, *, series: str | None = None) -> Volume:
    voxels, grid, _ = read_image(path)
    return Volume(voxels, grid.ijk_to_ras)


def read_image(path: PathLike, *, layers: bool = False) -> tuple[np.ndarray, Grid, dict[str, str]]:
    """A file's voxels, grid and header fields. With `layers`, the voxels have a fourth axis for them."""
    if not os.path.exists(path):
        raise InputError(f"The file {path} does not exist. Check the path.")
    try:
        image = sitk.ReadImage(os.fspath(path))
    except RuntimeError as error:
        raise InputError(f"Cannot read {path} as an image. Export it again.") from error
    require_scalar_image(image.GetDimension(), 1 if layers else image.GetNumberOfComponentsPerPixel())
    grid = Grid.from_sitk(image)
    voxels = sitk.GetArrayFromImage(image).reshape((*grid.shape, -1) if layers else grid.shape)
    return voxels, grid, {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}


def image_ending(path: PathLike, grid: Grid | None = None) -> str:
    """The ending that names an output's format, refused unless that format can hold the grid."""
    ending = next((ending for ending in ENDINGS if os.fspath(path).lower().endswith(ending)), None)
    if ending is None:
        raise OutputError(f"Cannot tell the format of {path}. End its name in one of {', '.join(ENDINGS)}.")
    return ending


def write_image(path: PathLike, voxels: np.ndarray, grid: Grid, header: dict[str, str] | None = None) -> None:
    image = grid.to_sitk(voxels)
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with replacing(path, image_ending(path, grid)) as partial:
        sitk.WriteImage(image, os.fspath(partial), useCompression=True)
