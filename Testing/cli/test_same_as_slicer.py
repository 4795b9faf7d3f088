import numpy as np
import pytest

from lesionlrt import Volume, random_walk, segment_blob
from lesionlrt.cli.batch import run_batch
from lesionlrt.files.masks import read_mask
from lesionlrt.measurement.overlap import dice
from lesionlrt.scene.samples import addVolume
from lesionlrt.scene.table import LesionTable
from Testing.benchmarks.datasets import load_cases
from Testing.cli.cohort import click, row, write_table
from Testing.files.samples import CENTER_RAS, STEPS, nodule_scan, saved
from Testing.host import scenes
from Testing.host.fixtures import host  # noqa: F401

pytestmark = pytest.mark.usefixtures("host", "scan")


def assert_identical_masks(image, point_ras, radii):
    table = write_table(click("blob", image=image, point=point_ras), row("walk", image, point_ras, radii))
    assert run_batch(table, "out", report=False).summary.failed == 0

    volume = Volume.read(image)
    node, points, segmentation = (
        addVolume(volume, "Scan"),
        scenes.add_points(point_ras),
        scenes.add("Segmentation"),
    )
    (blob_id,) = scenes.blob_logic().process(node, points, segmentation)
    walk_id = scenes.walk_logic().process(node, points, *radii, segmentation)
    for name, segment_id, lesion in (
        ("blob", blob_id, segment_blob(volume, point_ras)),
        ("walk", walk_id, random_walk(volume, point_ras, *radii).segment()),
    ):
        assert lesion.mask.any()
        assert np.array_equal(read_mask(f"out/{name}.seg.nrrd").to_array(), lesion.to_array())
        assert np.array_equal(scenes.mask_of(segmentation, segment_id, node), lesion.to_array())


@pytest.mark.parametrize("steps", ["axial", "oblique", "tilted"])
def test_batch_python_and_the_logic_classes_give_identical_masks(steps):
    assert_identical_masks(saved("scan.nrrd", nodule_scan(STEPS[steps])), CENTER_RAS, (2, 9))


def test_they_do_on_a_real_chest_ct(shared_data):
    image = shared_data / "lidc_full_ct" / "LIDC-IDRI-0003" / "image.nrrd"
    assert_identical_masks(image, (-73.895, -72.187, -191.5), (3.7, 30.8))


@pytest.mark.parametrize("kind", ["ms_flair", "sts_mr", "lidc_full_ct"])
def test_a_plain_click_outlines_a_real_lesion(shared_data, host, lesionlrt, kind):  # noqa: F811
    by_size = sorted(load_cases(kind, shared_data), key=lambda case: float(case.row["diameter_mm"]))
    case = by_size[len(by_size) // 2]
    scenes.open_with("BlobLRTSegment", case.volume())
    host.click(case.clicks_ras[0])
    (table := LesionTable()).update()
    (clicked,) = table.rows
    assert dice(clicked.reading.mask, case.reference()) > 0.6
    # A mouse click lands on a whole pixel of the view.
    point_ras = clicked.record.parameters["point_ras"]
    assert lesionlrt("blob -o m.seg.nrrd", case.folder / "image.nrrd", "--point", *point_ras)[0] == 0
    assert dice(read_mask("m.seg.nrrd"), clicked.reading.mask) == 1
