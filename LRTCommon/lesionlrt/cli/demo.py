"""What `lesionlrt demo` does: both methods on generated scans, and a table to try `batch` on."""

from pathlib import Path
from typing import Any

from lesionlrt import measure, random_walk, segment_blob
from lesionlrt.cli.messages import described
from lesionlrt.cli.outputs import require_replaceable
from lesionlrt.cli.results import result_row
from lesionlrt.errors import OutputError
from lesionlrt.files.atomic import make_folder, write_bytes, write_text
from lesionlrt.files.images import write_image
from lesionlrt.files.key_image import key_image, png_bytes, stacked
from lesionlrt.files.masks import write_mask
from lesionlrt.files.spreadsheet import write_csv
from lesionlrt.lesion import Lesion
from lesionlrt.phantoms.jaw import jaw_phantom
from lesionlrt.phantoms.lung import lung_phantom
from lesionlrt.phantoms.phantom import KnownLesion
from lesionlrt.volume import Volume

_NOTE = "ABOUT-THIS-DEMO.txt"
_NOTE_TEXT = (
    "These scans are generated, and show no real patient. Their scores say nothing about real scans.\n"
    "In overlay.png, the result is orange and the true outline blue.\n"
    "`lesionlrt demo` writes this folder's files again, but never over an edited segmentation.\n"
)
_COLUMNS = ("case", "image", "r", "a", "s", "inner_mm", "outer_mm", "reference")
_FILES = ("cases.csv", "overlay.png", "lung.nrrd", "jaw.nrrd")


def run_demo(folder: Path) -> None:
    _claim(folder)
    pictures, table = [], []
    for scan, phantom in (("lung", lung_phantom()), ("jaw", jaw_phantom())):
        volume, is_walk = phantom.volume, scan == "jaw"
        names = [f"{scan.capitalize()} lesion {n + 1}" for n in range(len(phantom.lesions))]
        lesions = [_segmented(volume, known, is_walk) for known in phantom.lesions]
        write_image(folder / f"{scan}.nrrd", volume.array, volume.grid)
        write_mask(folder / f"{scan}.seg.nrrd", lesions, names=names)
        write_mask(folder / f"{scan}-truth.nrrd", [known.truth for known in phantom.lesions])
        for name, lesion, known in zip(names, lesions, phantom.lesions, strict=True):
            row = result_row(lesion, measure(volume, lesion), known.truth)
            print(described(f"{name} (synthetic, {'two spheres' if is_walk else 'one click'})", row))
            pictures.append(key_image(volume, lesion, reference=known.truth))
            table.append(_table_row(name, scan, known, is_walk))
    write_bytes(folder / "overlay.png", png_bytes(stacked(pictures)))
    write_csv(folder / "cases.csv", table, _COLUMNS)
    print(f"\nWrote the scans, their segmentations and overlay.png to {folder}")
    print("Next, in that folder: lesionlrt batch cases.csv -o results")


def _claim(folder: Path) -> None:
    """Refuse a folder in which the demo's file names already mean something else."""
    taken = [name for name in _FILES if (folder / name).exists()]
    if taken and not (folder / _NOTE).exists():
        raise OutputError(f"{folder} already holds a {taken[0]}. Choose another folder with -o.")
    for name in ("lung.seg.nrrd", "jaw.seg.nrrd", "lung-truth.nrrd", "jaw-truth.nrrd"):
        require_replaceable(folder / name, "Choose another folder with -o.")
    write_text(make_folder(folder) / _NOTE, _NOTE_TEXT)


def _segmented(volume: Volume, known: KnownLesion, is_walk: bool) -> Lesion:
    if is_walk:
        return random_walk(volume, known.center_ras, known.inner_radius_mm, known.outer_radius_mm).segment()
    return segment_blob(volume, known.center_ras)


def _table_row(name: str, scan: str, known: KnownLesion, is_walk: bool) -> dict[str, Any]:
    radii = (known.inner_radius_mm, known.outer_radius_mm) if is_walk else (None, None)
    return dict(
        zip(_COLUMNS, (name, f"{scan}.nrrd", *known.center_ras, *radii, f"{scan}-truth.nrrd"), strict=True)
    )
