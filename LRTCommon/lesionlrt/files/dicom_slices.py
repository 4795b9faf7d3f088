"""Where each slice of a DICOM file lies. Nothing that identifies a patient is kept."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from lesionlrt.errors import InputError
from lesionlrt.files.voxels import damaged

_SLICE_CLASSES = (uid.CTImageStorage, uid.MRImageStorage, uid.PositronEmissionTomographyImageStorage)
_NOT_SCANS = ("SEG", "RTDOSE")
_PLAIN_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
_PIXEL_TAG_BYTES = 8


@dataclass(frozen=True, eq=False)
class Slice:
    """`steps_lps` holds the displacements to the next column and to the next row."""

    file: Path
    frame: int
    instance_uid: str
    series_uid: str
    series_number: str
    modality: str
    shape: tuple[int, int]
    samples: int
    origin_lps: np.ndarray
    steps_lps: np.ndarray
    thickness_mm: float
    rescale: tuple[float, float]
    is_whole: bool


def slices_of(file: Path) -> list[Slice]:
    """Empty for whatever is no scan: other files, reports, scouts, screenshots and directories."""
    with file.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Real files break the standard in many harmless ways.
        start = stream.read(132)
        if start[128:] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
            return []
        stream.seek(0)
        try:
            header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
            pixel_bytes = file.stat().st_size - stream.tell() - _PIXEL_TAG_BYTES
            return _slices(file, header, pixel_bytes)
        except InputError:
            raise
        except Exception as error:  # pydicom has no one exception for a damaged file.
            if start[128:] != b"DICM":
                return []
            raise damaged("a DICOM file") from error


def _slices(file: Path, header: pydicom.Dataset, pixel_bytes: int) -> list[Slice]:
    stored_class = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    if "Rows" not in header and header.preamble and stored_class in (None, *_SLICE_CLASSES):
        raise damaged("a DICOM file")
    is_scout = "LOCALIZER" in (header.get("ImageType") or ())
    if is_scout or header.get("Modality") in _NOT_SCANS or "Rows" not in header:
        return []
    frame_count = int(header.get("NumberOfFrames") or 1)
    shape, samples = (int(header.Rows), int(header.Columns)), int(header.get("SamplesPerPixel") or 1)
    needed_bytes = frame_count * shape[0] * shape[1] * samples * header.BitsAllocated // 8
    is_plain = header.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian) in _PLAIN_SYNTAXES
    if frame_count > file.stat().st_size:
        raise damaged("a DICOM file")
    slices = []
    for frame in range(frame_count):
        position = _field(header, frame, "PlanePositionSequence", "ImagePositionPatient")
        directions = _field(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = _field(header, frame, "PixelMeasuresSequence", "PixelSpacing")
        if not (position and directions and spacing):
            return []
        directions = np.array(directions, float).reshape(2, 3)
        origin_lps = np.array(position, float).reshape(3)
        thickness_mm = float(_field(header, frame, "PixelMeasuresSequence", "SliceThickness") or 0)
        if frame and "PerFrameFunctionalGroupsSequence" not in header:
            # Older multi-frame files, common in cone-beam CT, place only their first frame.
            origin_lps += (
                frame * float(header.get("SpacingBetweenSlices") or thickness_mm) * np.cross(*directions)
            )
        slope, intercept = (
            _field(header, frame, "PixelValueTransformationSequence", name)
            for name in ("RescaleSlope", "RescaleIntercept")
        )
        slices.append(
            Slice(
                file=file,
                frame=frame,
                instance_uid=str(header.get("SOPInstanceUID", "")),
                series_uid=str(header.get("SeriesInstanceUID", "")),
                series_number=str(int(header.get("SeriesNumber") or 0)),
                modality=str(header.get("Modality", "")),
                shape=shape,
                samples=samples,
                origin_lps=origin_lps,
                steps_lps=directions * np.array(spacing, float).reshape(2, 1)[::-1],
                thickness_mm=thickness_mm,
                rescale=(float(slope or 1), float(intercept or 0)),
                is_whole=pixel_bytes >= needed_bytes or not is_plain,
            )
        )
    return slices


def _field(header: pydicom.Dataset, frame: int, group: str, name: str) -> Any:
    """A frame's own value, else the one that all frames share, else the file's."""
    for sequence, position in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        if header.get(sequence) and (items := header[sequence][position].get(group)) and name in items[0]:
            return items[0].get(name)
    return header.get(name)
