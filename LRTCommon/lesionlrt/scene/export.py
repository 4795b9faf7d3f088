"""The table and a key image of each lesion, for a report."""

from collections.abc import Sequence
from pathlib import Path

from lesionlrt.files.atomic import make_folder, write_bytes
from lesionlrt.files.key_image import key_image, png_bytes
from lesionlrt.files.spreadsheet import csv_text, unique_file_stems, write_csv
from lesionlrt.scene.table import Row


def keyImagePng(row: Row) -> bytes | None:
    """Three views with the calipers, in the window that the scan is shown in. None without a scan."""
    reading = row.reading
    long, short = reading.measurements.long_caliper, reading.measurements.short_caliper
    if not (row.scan and reading.frame and reading.mask and long and short):
        return None
    display = row.scan.node.GetDisplayNode()
    hasWindow = display and display.IsA("vtkMRMLScalarVolumeDisplayNode")
    window = (display.GetWindowLevelMin(), display.GetWindowLevelMax()) if hasWindow else None
    image = key_image(
        reading.frame.volume,
        reading.mask,
        center_ras=[(start + end) / 2 for start, end in zip(long.start_ras, long.end_ras, strict=True)],
        color=row.lesion.segment.GetColor(),
        calipers_ras=[(caliper.start_ras, caliper.end_ras) for caliper in (long, short)],
        window=window if window and window[0] < window[1] else None,
    )
    return png_bytes(image)


def clipboardText(rows: Sequence[Row]) -> str:
    return csv_text([row.cells for row in rows], delimiter="\t")


def exportTable(rows: Sequence[Row], csvPath: str | Path) -> None:
    """Write the CSV, and the key images into a new folder beside it, which a column names."""
    path = Path(csvPath)
    make_folder(path.parent)
    folder = path.with_name(f"{path.stem}-images")
    # The user agreed to replace the CSV, not pictures that an earlier report may still show.
    number = 1
    while folder.exists():
        number += 1
        folder = path.with_name(f"{path.stem}-images-{number}")
    stems = unique_file_stems(row.name for row in rows)
    pictures = {f"{stem}.png": keyImagePng(row) for stem, row in zip(stems, rows, strict=True)}
    cells = [
        {**row.cells, "key_image": f"{folder.name}/{name}" if png else ""}
        for row, (name, png) in zip(rows, pictures.items(), strict=True)
    ]
    write_csv(path, cells)
    for name, png in pictures.items():
        if png:
            write_bytes(folder / name, png)
