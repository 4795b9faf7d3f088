"""The Logic classes, with no widget."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import lesionlrt
from lesionlrt.files.segment_tags import RECORD_TAG, TERMINOLOGY_TAG
from lesionlrt.geometry import Grid
from lesionlrt.measurement.overlap import dice
from lesionlrt.scene.lesions import tagOf
from lesionlrt.scene.samples import addVolume
from lesionlrt.scene.table import LesionTable
from Testing.host.scenes import (
    PLAIN_LUNG_RAS,
    add,
    add_points,
    add_segmentation,
    ball,
    blob_logic,
    lung,
    mask_of,
    masks,
    node_names,
    table_column,
    walk_logic,
)

FIRST, SECOND = (known.center_ras for known in lung().lesions[:2])


@pytest.fixture
def scan(host):
    return addVolume(lung().volume, "Scan")


def test_each_point_gets_a_named_coloured_cropped_segment_equal_to_pythons_mask(scan):
    output = add("Segmentation")
    ids = blob_logic().process(scan, add_points(FIRST, SECOND), output)
    segments = [output.GetSegmentation().GetSegment(segment_id) for segment_id in ids]
    assert [segment.GetName() for segment in segments] == ["Lesion 1", "Lesion 2"]
    assert segments[0].GetColor() != segments[1].GetColor()
    for segment_id, segment, point in zip(ids, segments, (FIRST, SECOND), strict=True):
        expected = lesionlrt.segment_blob(lung().volume, point)
        assert segment.GetRepresentation("Binary labelmap").GetDimensions() == expected.mask.shape[::-1]
        assert np.array_equal(mask_of(output, segment_id, scan), expected.to_array())


@pytest.mark.parametrize("k", [None, 1.45])
def test_the_walk_equals_pythons_and_records_its_inputs(scan, k):
    output = add("Segmentation")
    segment_id = walk_logic().process(scan, add_points(FIRST), np.float32(3), 12, output, k=k)
    expected = lesionlrt.random_walk(lung().volume, FIRST, 3, 12).segment(k)
    assert np.array_equal(mask_of(output, segment_id, scan), expected.to_array())
    segment = output.GetSegmentation().GetSegment(segment_id)
    record = json.loads(tagOf(segment, RECORD_TAG))
    assert (record["format"], record["method"], record["version"]) == (1, "walk", lesionlrt.__version__)
    assert (record["inputs"]["k"], record["parameters"]["k"]) == (k, expected.parameters["k"])
    assert record["inputs"]["center_ras"] == pytest.approx(FIRST)
    assert "SCT^4147007^Mass" in tagOf(segment, TERMINOLOGY_TAG)


def test_processing_adds_no_node_of_its_own(scan):
    points, output = add_points(FIRST), add("Segmentation")
    before = node_names("Storable")
    blob_logic().process(scan, points, output)
    assert node_names("Storable") == before


def test_a_repeated_call_reuses_its_segment_but_other_settings_or_lesions_get_their_own(scan):
    points, output = add_points(FIRST), add("Segmentation")
    first = blob_logic().process(scan, points, output)
    assert blob_logic().process(scan, points, output) == first
    points.SetNthControlPointPosition(0, *(FIRST + 1))
    assert blob_logic().process(scan, points, output) == first
    assert blob_logic().process(scan, points, output, looseness=0.5) != first
    points.SetNthControlPointPosition(0, *SECOND)
    assert blob_logic().process(scan, points, output) != first
    assert output.GetSegmentation().GetNumberOfSegments() == 3


def test_a_repeated_call_keeps_manual_edits(scan):
    points, output = add_points(FIRST), add("Segmentation")
    (segment_id,) = blob_logic().process(scan, points, output)
    painted = ball(lung().volume, FIRST, 9)
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted.astype(np.uint8), output, segment_id, scan)
    assert blob_logic().process(scan, points, output) == [segment_id]
    points.SetNthControlPointPosition(0, *(FIRST + 1))
    assert blob_logic().process(scan, points, output) != [segment_id]
    assert np.array_equal(mask_of(output, segment_id, scan), painted)


def test_a_lesion_erases_nothing_of_a_segment_that_it_overlaps(scan):
    drawn = ball(lung().volume, FIRST + 4, 6)
    output = add_segmentation(scan, drawn=drawn)
    (blob_id,) = blob_logic().process(scan, add_points(FIRST), output)
    walk_logic().process(scan, add_points(FIRST), 3, 12, output)
    assert np.array_equal(mask_of(output, "drawn", scan), drawn)
    assert np.array_equal(
        mask_of(output, blob_id, scan), lesionlrt.segment_blob(lung().volume, FIRST).to_array()
    )


def unplaced():
    points = add_points(FIRST)
    points.UnsetNthControlPointPosition(0)
    return points


def colour_volume():
    node = add("VectorVolume")
    slicer.util.updateVolumeFromArray(node, np.zeros((4, 4, 4, 3), np.uint8))
    return node


def filled_with(value):
    grid = lung().volume.grid
    return addVolume(lesionlrt.Volume(np.full(grid.shape, value, np.float32), grid.ijk_to_ras), "Flat")


@pytest.mark.parametrize("method", ["blob", "walk"])
@pytest.mark.parametrize(
    ("volume", "points", "cause"),
    [
        (None, lambda: add_points((500, 0, 0)), "outside the volume"),
        (None, lambda: add_points((np.nan, 0, 0)), "finite"),
        (None, add_points, "no placed point"),
        (None, unplaced, "no placed point"),
        (None, lambda: None, "No point list"),
        (lambda: None, None, "No volume"),
        (lambda: add("ScalarVolume"), None, "no grey values"),
        (colour_volume, None, "3 values a voxel"),
        (lambda: filled_with(7), None, "."),
        (lambda: filled_with(np.nan), None, "."),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(scan, method, volume, points, cause):
    given = (volume() if volume else scan, points() if points else add_points(FIRST))
    output = add("Segmentation")
    modified = output.GetMTime()
    with pytest.raises(lesionlrt.SegmentationError, match=cause) as refusal:
        if method == "blob":
            blob_logic().process(*given, output)
        else:
            walk_logic().process(*given, 3, 12, output)
    assert "\n" not in str(refusal.value)
    assert (output.GetSegmentation().GetNumberOfSegments(), output.GetMTime()) == (0, modified)


@pytest.mark.parametrize(
    ("inner", "outer", "k", "cause"),
    [
        (12, 3, None, "inner"),
        (0.01, 12, None, "inner"),
        (3, 5000, None, "outer"),
        (3, np.inf, None, "outer"),
        (3, 12, 0, "k must"),
    ],
)
def test_bad_spheres_and_thresholds_are_named(scan, inner, outer, k, cause):
    with pytest.raises(lesionlrt.SegmentationError, match=cause):
        walk_logic().process(scan, add_points(FIRST), inner, outer, add("Segmentation"), k)


def test_one_refused_point_is_named_and_no_other_is_written(scan):
    points, output = add_points(FIRST, PLAIN_LUNG_RAS), add("Segmentation")
    points.SetNthControlPointLabel(1, "apex")
    with pytest.raises(lesionlrt.SegmentationError, match="apex"):
        blob_logic().process(scan, points, output)
    assert output.GetSegmentation().GetNumberOfSegments() == 0


def test_the_walk_asks_which_of_several_points_is_the_centre(scan):
    points, output = add_points(FIRST, SECOND), add("Segmentation")
    with pytest.raises(lesionlrt.SegmentationError, match="pointIndex"):
        walk_logic().process(scan, points, 3, 12, output)
    segment_id = walk_logic().process(scan, points, 3, 12, output, pointIndex=1)
    assert mask_of(output, segment_id, scan)[ball(lung().volume, SECOND, 2)].all()


def test_a_segmentation_of_surfaces_is_refused_and_kept(scan):
    output = add_segmentation(scan, drawn=ball(lung().volume, SECOND, 5))
    output.CreateClosedSurfaceRepresentation()
    output.SetSourceRepresentationToClosedSurface()
    with pytest.raises(lesionlrt.SegmentationError, match="surfaces"):
        blob_logic().process(scan, add_points(FIRST), output)
    assert output.GetSegmentation().GetSourceRepresentationName() == "Closed surface"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_pet_is_not_rounded(host, dtype):
    pet = lesionlrt.Volume(((lung().volume.array + 1100) / 2000).astype(dtype), lung().volume.grid.ijk_to_ras)
    scan, output = addVolume(pet, "PET"), add("Segmentation")
    (blob_id,) = blob_logic().process(scan, add_points(FIRST), output)
    walk_id = walk_logic().process(scan, add_points(FIRST), 3, 12, output)
    assert np.array_equal(mask_of(output, blob_id, scan), lesionlrt.segment_blob(pet, FIRST).to_array())
    walked = lesionlrt.random_walk(pet, FIRST, 3, 12).segment()
    assert np.array_equal(mask_of(output, walk_id, scan), walked.to_array())


@pytest.mark.parametrize("filler", [-2000, -3024])
def test_padding_beside_a_lesion_changes_neither_outline_nor_statistics(host, filler):
    volume = lung().volume
    voxels = volume.array.copy()
    voxels[:, : round(volume.grid.index_from_ras(FIRST)[1]) - 13] = filler
    scan, output = addVolume(lesionlrt.Volume(voxels, volume.grid.ijk_to_ras), "Padded"), add("Segmentation")
    blob_logic().process(scan, add_points(FIRST), output)
    walk_logic().process(scan, add_points(FIRST), 3, 12, output)
    clean = lesionlrt.segment_blob(volume, FIRST), lesionlrt.random_walk(volume, FIRST, 3, 12).segment()
    assert all(dice(mask, lesion.to_array()) > 0.97 for mask, lesion in zip(masks(), clean, strict=True))
    LesionTable().update()
    assert min(table_column("intensity_min")) > -1000


def test_a_large_beta_still_gives_the_lesion(scan):
    walk_logic().process(scan, add_points(FIRST), 3, 12, add("Segmentation"), weights="published", beta=1e4)
    assert dice(masks()[0], lung().lesions[0].truth.to_array()) > 0.7


def test_slicer_saves_the_segmentation_on_the_scans_whole_grid(scan, tmp_path):
    output = add("Segmentation")
    blob_logic().process(scan, add_points(FIRST), output)
    storage = add("SegmentationStorage")
    storage.SetFileName(str(tmp_path / "lesions.seg.nrrd"))
    assert storage.WriteData(output)
    assert Grid.from_sitk(sitk.ReadImage(tmp_path / "lesions.seg.nrrd")).matches(lung().volume.grid)
