"""Reading and writing images, through SimpleITK."""

import math
import os
import re
import threading
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesionlrt.errors import InputError, OutputError
from lesionlrt.files import nifti
from lesionlrt.files.atomic import PathLike, replacing
from lesionlrt.files.integrity import TextHeader
from lesionlrt.files.text import reading
from lesionlrt.files.voxels import array_of, damaged, require_readable_size
from lesionlrt.geometry import Grid
from lesionlrt.volume import Volume, require_scalar_image

ENDINGS = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")

# Results may be written into a DICOM folder, and must not count as changes to the scan.
_NEVER_DICOM = (*ENDINGS, ".csv", ".fcsv", ".html", ".json", ".png", ".jpg", ".txt")
MAX_FOLDER_FILES = 50_000
# ITK's NRRD code keeps global state, and a Dask worker may run several threads.
_ITK_FILES = threading.RLock()


def read_volume(path: PathLike, *, series: str | None = None) -> Volume:
    """Read an image file, a DICOM file or a DICOM folder; `series` picks one of a folder's series."""
    with reading(path):
        if os.path.isdir(path) or _reader_name(path) == "GDCMImageIO":
            from lesionlrt.files.dicom import read_series

            return read_series(scan_files(path), series)
    voxels, grid, _ = read_image(path)
    return Volume(voxels, grid.ijk_to_ras)


def scan_files(path: PathLike) -> list[Path]:
    """The files that a scan's voxels may come from."""
    path = Path(path)
    if path.is_dir():
        files: list[Path] = []
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            files += (
                Path(folder, name)
                for name in names
                if name[0] != "." and not name.lower().endswith(_NEVER_DICOM)
            )
            if len(files) > MAX_FOLDER_FILES:
                raise InputError(f"The folder holds over {MAX_FOLDER_FILES:,} files. Give one scan's folder.")
        return sorted(file for file in files if file.is_file())
    data_file = (
        TextHeader(path).data_file if path.suffix.lower() in (".nhdr", ".mhd") and path.is_file() else None
    )
    return [path, data_file] if data_file else [path]


def _reader_name(path: PathLike) -> str:
    for file in [Path(path)] if os.path.isdir(path) else scan_files(path):
        with reading(file), file.open("rb") as opened:
            if not opened.read(1):
                raise InputError(f"The file {file} is empty. Copy or export it again.")
    if re.search("[\ud800-\udfff]", os.fspath(path)):  # Python's stand-ins for bytes that are no text.
        raise InputError(f"The path {os.fspath(path)!a} is not UTF-8. Rename it, or set PYTHONUTF8=1.")
    with _ITK_FILES:
        name = sitk.ImageFileReader.GetImageIOFromFileName(os.fspath(path))
    if not name and os.fspath(path).lower().endswith((*ENDINGS, ".dcm")):
        raise damaged(path)
    if not name:
        raise InputError(f"{path} is not a readable image. Use NRRD, NIfTI, MetaImage or a DICOM folder.")
    return name


def read_image(path: PathLike, *, layers: bool = False) -> tuple[np.ndarray, Grid, dict[str, str]]:
    """A file's voxels, grid and header fields. With `layers`, the voxels have a fourth axis for them."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(os.fspath(path))
    with reading(path):
        reader.SetImageIO(_reader_name(path))
        text = TextHeader(path) if reader.GetImageIO() in ("NrrdImageIO", "MetaImageIO") else None
    try:
        if text:
            text.require_complete()
        _read_information(reader)
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        if reader.GetDimension() < 2:
            raise damaged(path)
        components, voxel_count = reader.GetNumberOfComponents(), math.prod(reader.GetSize())
        require_scalar_image(reader.GetDimension(), 1 if layers and "Segment0_ID" in header else components)
        require_readable_size(voxel_count * components)
        grid = Grid.from_sitk(reader)
        if text:
            text.require_complete(
                voxel_count * sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
            )
        if reader.GetImageIO() == "NiftiImageIO":
            voxels = nifti.read_voxels(path, header, grid)
        else:
            with _ITK_FILES:
                voxels = array_of(reader.Execute())
    except (RuntimeError, MemoryError) as error:
        raise (nifti.sheared_error(path) if "orthonormal" in str(error) else damaged(path, error)) from error
    if text and components == 1:
        text.require_checksum(voxels)
    return voxels.reshape((*grid.shape, components) if layers else grid.shape), grid, header


def _read_information(reader: sitk.ImageFileReader) -> None:
    """ITK prints warnings about odd NIfTI geometry, which `nifti` refuses in one line instead."""
    with _ITK_FILES:
        shows_warnings = sitk.ProcessObject.GetGlobalWarningDisplay()
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        try:
            reader.ReadImageInformation()
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(shows_warnings)


def image_ending(path: PathLike, grid: Grid | None = None) -> str:
    """The ending that names an output's format, refused unless that format can hold the grid."""
    ending = next((ending for ending in ENDINGS if os.fspath(path).lower().endswith(ending)), None)
    if ending is None:
        raise OutputError(f"Cannot tell the format of {path}. End its name in one of {', '.join(ENDINGS)}.")
    if grid and ending.startswith(".nii") and nifti.is_sheared(grid):
        raise OutputError(
            "The scan's grid is sheared (gantry tilt), and NIfTI readers would misplace it. "
            "Write .seg.nrrd or .nrrd."
        )
    return ending


def write_image(path: PathLike, voxels: np.ndarray, grid: Grid, header: dict[str, str] | None = None) -> None:
    """Write voxels of the grid's shape, or with a fourth axis for layers."""
    if voxels.ndim == 4:
        image = sitk.Compose([grid.to_sitk(layer) for layer in np.moveaxis(voxels, -1, 0)])
    else:
        image = grid.to_sitk(voxels)
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with replacing(path, image_ending(path, grid)) as partial:
        try:
            with _ITK_FILES:
                sitk.WriteImage(image, os.fspath(partial), useCompression=True)
            del image
            read_image(partial, layers=True)  # ITK's writers do not notice that the disk has filled up.
        except (InputError, RuntimeError) as error:
            raise OSError("the disk or the memory is full") from error
