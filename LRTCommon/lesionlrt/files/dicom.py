"""A DICOM series as one volume.

ITK's series reader stacks slices evenly along their normal, wherever they really lie. Here the grid
comes from every slice's position: gantry tilt becomes a shear, and what no grid can hold is refused.

Messages reach results.csv, so they name no path, description or UID.
"""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesionlrt.errors import InputError
from lesionlrt.files.dicom_slices import Slice, slices_of
from lesionlrt.files.voxels import array_of, damaged, require_readable_size
from lesionlrt.geometry import Grid, ras_from_lps
from lesionlrt.volume import Volume, require_scalar_image

# Scanners round positions, some to 0.1 mm at steps of 0.625 mm.
_MAX_MISPLACEMENT_OF_STEP = 0.15
_MAX_MISPLACEMENT_PIXELS = 0.5
_SAME_POSITION_MM = 1e-3


def read_series(files: Iterable[Path], series: str | None = None) -> Volume:
    """`series` is a series' number as listed, or its UID."""
    try:
        slices = _chosen(_series_by_number(files), series)
    except OSError as error:
        raise InputError(f"Cannot read a DICOM file: {error.strerror}. Check its permissions.") from error
    require_scalar_image(3, slices[0].samples)
    require_readable_size(len(slices) * math.prod(slices[0].shape))
    normal = np.cross(*slices[0].steps_lps)
    if not np.linalg.norm(normal) > 0:
        raise InputError("The DICOM series has no valid orientation or pixel spacing. Export it again.")
    normal /= np.linalg.norm(normal)
    slices.sort(key=lambda each: each.origin_lps @ normal)
    grid = _grid(slices, normal)
    try:
        return Volume(_voxels(slices, grid), grid.ijk_to_ras)
    except (RuntimeError, MemoryError) as error:
        raise damaged("a DICOM file", error) from error


def _series_by_number(files: Iterable[Path]) -> dict[str, list[Slice]]:
    by_uid: dict[str, dict[object, Slice]] = {}
    for file in files:
        for each in slices_of(file):
            # A file that was copied twice counts once.
            by_uid.setdefault(each.series_uid, {})[each.instance_uid, each.frame, *each.origin_lps] = each
    by_number: dict[str, list[list[Slice]]] = {}
    for _, unique in sorted(by_uid.items()):
        slices = list(unique.values())
        by_number.setdefault(slices[0].series_number, []).append(slices)
    return {
        number if len(namesakes) == 1 else f"{number}#{position}": slices
        for number, namesakes in sorted(by_number.items(), key=lambda item: int(item[0]))
        for position, slices in enumerate(namesakes, 1)
    }


def _chosen(available: dict[str, list[Slice]], series: str | None) -> list[Slice]:
    if not available:
        raise InputError("There is no DICOM scan with slice positions there. Check the path.")
    for number, slices in available.items():
        if len(available) == 1 if series is None else str(series).strip() in (number, slices[0].series_uid):
            return slices
    listing = ", ".join(
        f"{number} ({slices[0].modality}, {len(slices)} slices, {slices[0].thickness_mm:g} mm thick)"
        for number, slices in available.items()
    )
    cause = f"holds {len(available)} series" if series is None else "does not hold that series, only"
    raise InputError(f"The DICOM folder {cause}: {listing}. Choose one with --series, or a series column.")


def _grid(slices: list[Slice], normal: np.ndarray) -> Grid:
    first = slices[0]
    drift_mm = max(np.abs(each.steps_lps - first.steps_lps).max() for each in slices) * max(first.shape)
    pixel_mm = np.linalg.norm(first.steps_lps, axis=1).min()
    if (
        any(each.shape != first.shape for each in slices)
        or not drift_mm < _MAX_MISPLACEMENT_PIXELS * pixel_mm
    ):
        raise InputError("The DICOM slices differ in size, pixel spacing or orientation. Export one stack.")
    origins_lps = np.array([each.origin_lps for each in slices])
    gaps_mm = np.diff(origins_lps @ normal)
    if (gaps_mm < _SAME_POSITION_MM).any():
        raise InputError(
            "The DICOM series has several slices at one position (4D: phases or time points). Export one."
        )
    step_lps = (
        (origins_lps[-1] - origins_lps[0]) / gaps_mm.size
        if gaps_mm.size
        else normal * (first.thickness_mm or 1)
    )
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3] = ras_from_lps([*first.steps_lps, step_lps, first.origin_lps]).T
    grid = Grid((len(slices), *first.shape), ijk_to_ras)
    misplacement = np.abs(
        grid.index_from_ras(ras_from_lps(origins_lps)) - np.outer(range(len(slices)), (1, 0, 0))
    )
    remedy = "Load it in Slicer, harden its acquisition transform, and save it as NRRD."
    if misplacement[:, 0].max() > _MAX_MISPLACEMENT_OF_STEP:
        raise InputError(
            f"The DICOM series has uneven slice spacing ({gaps_mm.min():.3g} to {gaps_mm.max():.3g} mm), "
            f"or missing slices. {remedy}"
        )
    if misplacement[:, 1:].max() > _MAX_MISPLACEMENT_PIXELS:
        raise InputError(f"The DICOM slices are shifted unevenly (changing gantry tilt). {remedy}")
    return grid


def _voxels(slices: list[Slice], grid: Grid) -> np.ndarray:
    if not all(each.is_whole for each in slices):
        raise damaged("a DICOM file")
    positions_by_file: dict[Path, list[int]] = {}
    for k, each in enumerate(slices):
        positions_by_file.setdefault(each.file, []).append(k)
    voxels = None
    for file, positions in positions_by_file.items():
        if len({slices[k].rescale for k in positions}) > 1:  # ITK would apply the first frame's to all.
            raise InputError("The DICOM file rescales each frame differently. Export it as single slices.")
        frames = array_of(sitk.ReadImage(str(file), imageIO="GDCMImageIO"))
        if frames.shape[1:] != grid.shape[1:] or len(frames) <= max(slices[k].frame for k in positions):
            raise damaged("a DICOM file")
        # PET slices each have their own slope, so a later one may need a wider type than the first.
        dtype = frames.dtype if voxels is None else np.promote_types(voxels.dtype, frames.dtype)
        dtype = np.dtype(np.float32) if dtype == np.float64 else dtype
        voxels = np.zeros(grid.shape, dtype) if voxels is None else voxels.astype(dtype, copy=False)
        for k in positions:
            voxels[k] = frames[slices[k].frame]
    assert voxels is not None
    return voxels
