"""Batch, Python and the Logic classes reach the same function."""

import csv

import numpy as np
import SimpleITK as sitk
import slicer

import lesionlrt
from lesionlrt.cli import main
from Testing.host.scenes import (
    add,
    add_points,
    blob_logic,
    lung,
    mask_of,
    masks,
    select_row,
    table_column,
    walk_logic,
)

POINTS = [known.center_ras + np.array([0.7, -0.4, 0.9]) for known in lung().lesions]


def run_batch(folder):
    """Clicks on two nodules and walks on two. Returns the scan's node and each case's segmentation node."""
    sitk.WriteImage(lung().volume.to_sitk(), folder / "scan.nrrd")
    with open(folder / "cases.csv", "w", newline="") as file:
        rows = [
            [f"case{n}", "scan.nrrd", *point, *(("", ""), (3, 13))[n // 2]] for n, point in enumerate(POINTS)
        ]
        csv.writer(file).writerows([["case", "image", "r", "a", "s", "inner_mm", "outer_mm"], *rows])
    assert (
        main(["batch", str(folder / "cases.csv"), "-o", str(folder / "out"), "--jobs", "1", "--quiet"]) == 0
    )
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(folder / "scan.nrrd"), "Scan")
    files = sorted((folder / "out").rglob("*.seg.nrrd"))
    return scan, [slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(file)) for file in files]


def test_batch_python_and_the_logic_classes_give_identical_masks(host, tmp_path):
    scan, batch = run_batch(tmp_path)
    volume, output = lesionlrt.Volume.read(tmp_path / "scan.nrrd"), add("Segmentation")
    for n, (point, loaded) in enumerate(zip(POINTS, batch, strict=True)):
        if n < 2:
            in_python = lesionlrt.segment_blob(volume, point)
            (segment_id,) = blob_logic().process(scan, add_points(point), output)
        else:
            in_python = lesionlrt.random_walk(volume, point, 3, 13).segment()
            segment_id = walk_logic().process(scan, add_points(point), 3, 13, output)
        assert np.array_equal(mask_of(output, segment_id, scan), in_python.to_array())
        assert np.array_equal(
            mask_of(loaded, loaded.GetSegmentation().GetNthSegmentID(0), scan), in_python.to_array()
        )


def test_a_batch_result_opens_in_the_panel_with_the_same_numbers_and_can_be_corrected(host, tmp_path):
    scan, (loaded, *others) = run_batch(tmp_path)
    for node in others:
        slicer.mrmlScene.RemoveNode(node)
    ui = host.open("BlobLRTSegment").ui
    host.choose(ui.volumeSelector, scan)
    host.choose(ui.segmentationSelector, loaded)
    host.press(ui.adoptButton)
    with open(tmp_path / "out" / "results.csv", encoding="utf-8-sig") as file:
        result = next(csv.DictReader(file))
    for column in ("volume_mm3", "long_diameter_mm", "intensity_mean"):
        assert np.isclose(table_column(column)[0], float(result[column]), rtol=1e-5)
    assert table_column("quality") == [result["quality"]]
    select_row(ui, 0)
    host.slide(ui.loosenessSlider, 50)
    assert np.array_equal(
        masks()[0], lesionlrt.segment_blob(lung().volume, POINTS[0], looseness=0.5).to_array()
    )
