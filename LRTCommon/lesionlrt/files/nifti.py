"""Where ITK's NIfTI reader would be silently wrong.

It reads a truncated file's missing voxels as 0, turns NaN into 0, and drops a shear. So it supplies
only the header, and the voxels are read here.
"""

import gzip
import os
import zlib

import numpy as np

from lesionlrt.errors import InputError
from lesionlrt.files.atomic import PathLike
from lesionlrt.files.voxels import damaged
from lesionlrt.geometry import Grid

_HEADER_BYTES = 348
_CHUNK_BYTES = 2**22
_DTYPE_OF_CODE = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_MAX_SHEAR_VOXELS = 0.05


def is_sheared(grid: Grid) -> bool:
    """Whether making the axes perpendicular would visibly move the far corner."""
    directions = grid.steps_ras / grid.spacing_mm
    shift_mm = np.abs(directions.T @ directions - np.eye(3)) @ (grid.spacing_mm * (np.array(grid.shape) - 1))
    return bool((shift_mm > _MAX_SHEAR_VOXELS * grid.spacing_mm).any())


def sheared_error(path: PathLike) -> InputError:
    return InputError(
        f"{path} has a sheared grid (gantry tilt), which NIfTI readers place differently. "
        "Use the DICOM folder, or NRRD."
    )


def _require_one_geometry(path: PathLike, header: dict[str, str], grid: Grid) -> None:
    if int(header.get("sform_code", 0)) <= 0:
        return
    rows = [header[f"srow_{axis}"].split() for axis in "xyz"]
    stated = Grid(grid.shape, np.array([*rows, (0, 0, 0, 1)], float))
    if is_sheared(stated):
        raise sheared_error(path)
    pixdim = np.array([header[f"pixdim[{axis}]"] for axis in (3, 2, 1)], float)
    differs = ~np.isclose(stated.spacing_mm, np.abs(pixdim), rtol=1e-3) & (np.array(grid.shape) > 1)
    if differs.any() and int(header["qform_code"]) <= 0:
        raise InputError(f"{path} states two voxel sizes, in its sform and its pixdim. Correct the header.")


def read_voxels(path: PathLike, header: dict[str, str], grid: Grid) -> np.ndarray:
    """The rescaled voxels, given the header fields and grid that ITK found."""
    name = os.fspath(path).lower()
    if not name.endswith((".nii", ".nii.gz")):
        raise InputError(f"{path} is a .hdr and .img pair, whose orientation is unsure. Convert it to .nii.")
    _require_one_geometry(path, header, grid)
    if int(header["datatype"]) not in _DTYPE_OF_CODE:
        raise InputError(f"{path} does not hold real numbers. Convert it to one grey channel.")
    try:
        with (gzip.open if name.endswith(".gz") else open)(path, "rb") as file:
            fields = file.read(_HEADER_BYTES)
            order = "<" if int.from_bytes(fields[:4], "little") == _HEADER_BYTES else ">"
            offset, slope, intercept = np.frombuffer(fields, f"{order}f4", count=3, offset=108)
            file.seek(max(int(offset), _HEADER_BYTES))
            voxels = np.empty(grid.shape, order + _DTYPE_OF_CODE[int(header["datatype"])])
            buffer = voxels.reshape(-1).view(np.uint8).data
            chunks = (buffer[start : start + _CHUNK_BYTES] for start in range(0, len(buffer), _CHUNK_BYTES))
            if sum(map(file.readinto, chunks)) < len(buffer):
                raise EOFError
            file.read(1)  # Reaching the end makes gzip test its checksum.
    except (EOFError, OSError, OverflowError, ValueError, zlib.error) as error:
        raise damaged(path) from error
    if not voxels.dtype.isnative:
        voxels = voxels.byteswap(inplace=True).view(voxels.dtype.newbyteorder())
    intercept = np.nan_to_num(intercept)
    if np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.promote_types(voxels.dtype, np.float32), copy=False)
        voxels *= slope
        voxels += intercept
    return voxels
