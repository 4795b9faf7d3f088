"""Checks that ITK leaves out for NRRD and MetaImage files.

It never tests the checksum of compressed voxels, so a damaged file would read as another image.
"""

import os
import re
import zlib
from pathlib import Path

import numpy as np

from lesionlrt.files.atomic import PathLike
from lesionlrt.files.voxels import damaged

_MAX_HEADER_BYTES = 2**20
_HEADER_END = re.compile(rb"\r?\n\r?\n")
_META_HEADER_END = re.compile(rb"^ElementDataFile.*\n", re.MULTILINE)


class TextHeader:
    """The few fields of an NRRD or MetaImage header that say how the voxels are stored."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with self.path.open("rb") as file:
            start = file.read(_MAX_HEADER_BYTES)
        self._is_meta = self.path.suffix.lower() in (".mha", ".mhd")
        end = (_META_HEADER_END if self._is_meta else _HEADER_END).search(start)
        self._text = start[: end.end()] if end else start

    def _field(self, names: str) -> str:
        found = re.search(rf"^(?:{names}) *[:=] *(.*?)\s*$".encode(), self._text, re.MULTILINE)
        return os.fsdecode(found[1]) if found else ""

    @property
    def data_file(self) -> Path | None:
        """The one file of voxels that a detached header names."""
        name = self._field("data ?file|ElementDataFile")
        is_list = name.upper() in ("", "LOCAL") or name.startswith("LIST") or "%" in name
        return None if is_list else self.path.parent / name

    def require_complete(self, voxel_bytes: int = 0) -> None:
        """Refuse a cut-off MetaImage here, since ITK's reader would complain on standard error too."""
        place = self._field("ElementDataFile").upper()
        if self._is_meta and (
            not place or (place == "LOCAL" and self._end(voxel_bytes) > self.path.stat().st_size)
        ):
            raise damaged(self.path)

    def _end(self, voxel_bytes: int) -> int:
        if self._field("CompressedData").lower() == "true":
            size = self._field("CompressedDataSize")
            return len(self._text) + (int(size) if size.isdecimal() else 0)
        return len(self._text) + (0 if self._field("BinaryData").lower() == "false" else voxel_bytes)

    def require_checksum(self, voxels: np.ndarray) -> None:
        """Compare scalar voxels with the checksum that ends a single file's compressed stream."""
        big_endian = self._field("endian|BinaryDataByteOrderMSB|ElementByteOrderMSB").lower() in (
            "big",
            "true",
        )
        if big_endian or self._field("data ?file|ElementDataFile").upper() not in ("", "LOCAL"):
            return
        with self.path.open("rb") as file:
            if self._field("encoding") in ("gz", "gzip"):
                file.seek(-8, os.SEEK_END)
                checksum, length = np.frombuffer(file.read(), "<u4").tolist()
                # Another length means that the stream holds more than the voxels, or comes in parts.
                is_sound = length != voxels.nbytes % 2**32 or checksum == zlib.crc32(voxels.data)
            elif self._field("CompressedDataSize") and self._field("CompressedData").lower() == "true":
                file.seek(len(self._text))
                is_gzip = file.read(2) == b"\x1f\x8b"
                file.seek(self._end(0) - 4)
                is_sound = is_gzip or int.from_bytes(file.read(4), "big") == zlib.adler32(voxels.data)
            else:
                is_sound = True
        if not is_sound:
            raise damaged(self.path)
