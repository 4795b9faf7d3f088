import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from lesionlrt import Volume, measure, random_walk, segment_blob
from lesionlrt.files.masks import read_mask
from lesionlrt.measurement.overlap import dice
from lesionlrt.study import threshold_from
from Testing.cli.cohort import POINT, contents
from Testing.files.samples import CENTER_RAS, STEPS, ball, dicom_slices, nodule_scan, saved
from Testing.files.slicer_files import SlicerFile

BLOB = f"blob scan.nrrd --point {POINT}"
WALK = f"walk scan.nrrd --center {POINT} --inner 2 --outer 9"
EDGE_RAS = np.add(CENTER_RAS, (4, 0, 0))
EDGE = " ".join(map(str, EDGE_RAS))
SECOND_RAS = (-29.0, -12.0, -124.0)


def written(path="m.nrrd"):
    return read_mask(path).to_array()


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("--method published", {"method": "published"}),
        ("--looseness -.5 --diameter 10", {"looseness": -0.5, "diameter_mm": 10}),
        (f"--exclude {EDGE}", {"exclude_ras": [EDGE_RAS]}),
    ],
)
def test_blob_gives_pythons_mask(scan, lesionlrt, words, options):
    status, output, errors = lesionlrt(f"{BLOB} -o m.nrrd {words}")
    expected = segment_blob(scan, CENTER_RAS, **options)
    assert (status, errors) == (0, "")
    assert np.array_equal(written(), expected.to_array())
    assert f"{expected.volume_mm3:.1f} mm³" in output
    assert expected.quality in output


@pytest.mark.parametrize(
    ("words", "options", "k"),
    [
        ("", {}, None),
        ("--k 1.45 --beta 30 --weights published", {"beta": 30, "weights": "published"}, 1.45),
        ("--beta 1e5", {"beta": 1e5}, None),
        (f"--exclude {EDGE}", {"exclude_ras": [EDGE_RAS]}, None),
    ],
)
def test_walk_gives_pythons_mask(scan, lesionlrt, words, options, k):
    status, output, _ = lesionlrt(f"{WALK} -o m.nii.gz --json {words}")
    expected = random_walk(scan, CENTER_RAS, 2, 9, **options).segment(k)
    (printed,) = json.loads(output)
    assert status == 0
    assert np.array_equal(written("m.nii.gz"), expected.to_array())
    assert printed["k"] == expected.parameters["k"]
    assert printed["long_diameter_mm"] == measure(scan, expected).long_diameter_mm


def test_walk_takes_a_studys_threshold(scan, lesionlrt):
    (printed,) = json.loads(lesionlrt(f"{WALK} -o m.nrrd --json --study paper-bcv")[1])
    assert (printed["k"], printed["parameters"]["weights"]) == (threshold_from("paper-bcv").k, "published")


def test_a_dark_lesion_by_polarity_or_by_suggested_spheres(scan, lesionlrt):
    saved("scan.nrrd", Volume(-scan.array, scan.grid.ijk_to_ras))
    for line in (f"{BLOB} --polarity dark", f"walk scan.nrrd --center {POINT}"):
        assert lesionlrt(f"{line} -o m.nrrd")[0] == 0
        assert dice(read_mask("m.nrrd"), ball(scan.grid)) > 0.7


@pytest.mark.parametrize(
    "point", ["40.5 22.25 -130 --lps", "-4.05e1 -22.25 -130.", "(-40.5, -22.25, -130)", "−40,5 −22,25 −130"]
)
def test_coordinates_work_as_typed(scan, lesionlrt, point):
    (printed,) = json.loads(lesionlrt(f"blob scan.nrrd -o m.nrrd --json --point {point}")[1])
    assert printed["parameters"]["point_ras"] == list(CENTER_RAS)


def test_markups_give_a_named_segment_a_point_and_a_picture(scan, lesionlrt):
    saved("scan.nrrd", nodule_scan(shape=(30, 56, 60), centers_ras=[CENTER_RAS, SECOND_RAS]))
    points = [{"label": "Lunge rechts", "position": CENTER_RAS}, {"label": "B", "position": SECOND_RAS}]
    Path("p.mrk.json").write_text(
        json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]})
    )
    assert lesionlrt("blob scan.nrrd --markups p.mrk.json -o m.seg.nrrd --picture m.png")[0] == 0
    assert [segment.GetName() for segment in SlicerFile(Path("m.seg.nrrd").absolute()).segments] == [
        "Lunge rechts",
        "B",
    ]
    second = read_mask("m.seg.nrrd", label=2)
    assert dice(second, ball(second.grid, SECOND_RAS)) > 0.7
    assert Image.open("m.png").size == (776, 516)


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("command", [BLOB, WALK])
def test_a_dicom_folder_gives_the_right_place_and_volume(scan, lesionlrt, command, steps):
    dicom_slices(Path("Röntgen"), nodule_scan(STEPS[steps]))
    assert lesionlrt(command.replace("scan.nrrd", "Röntgen"), "-o", "m.seg.nrrd")[0] == 0
    lesion = read_mask("m.seg.nrrd")
    assert dice(lesion, ball(lesion.grid)) > 0.75


@pytest.mark.parametrize("command", [BLOB, WALK])
def test_voxel_type_scale_and_padding_do_not_change_the_mask(scan, lesionlrt, command):
    padded = scan.array.copy()
    padded[:, :3] = -3024
    lesionlrt(f"{command} -o first.nrrd")
    for values in (scan.array / 1000 + 1, (scan.array / 1000 + 1).astype(np.float32), padded):
        saved("scan.nrrd", Volume(values, scan.grid.ijk_to_ras))
        assert lesionlrt(f"{command} -o m.nrrd")[0] == 0
        assert dice(written(), written("first.nrrd")) >= 0.97


def test_warnings_are_printed(scan, lesionlrt):
    saved("scan.nrrd", nodule_scan(np.diag([0.8, 0.8, 4])))
    assert "Thick slices" in lesionlrt(f"{WALK} -o m.nrrd")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("blob scan.nrrd --point 400 0 0", "outside the volume"),
        (f"{BLOB} --point 400 0 0", "'Lesion 2': The point"),
        ("blob scan.nrrd --point 1 -inf 0", "finite"),
        ("blob scan.nrrd --point 1 2", "argument --point"),
        ("blob scan.nrrd", "--point --markups is required"),
        (f"blob gone.nrrd --point {POINT}", "gone.nrrd does not exist"),
        (f"blob . --point {POINT}", "no DICOM scan"),
        (f"blob flat.nrrd --point {POINT}", ""),
        (f"blob nan.nii --point {POINT}", ""),
        (WALK.replace("scan.nrrd", "flat.nrrd"), ""),
        (WALK.replace("scan.nrrd", "nan.nii"), ""),
        ("blob scan.nrrd --markups gone.fcsv", "gone.fcsv does not exist"),
        (f"{BLOB} --looseness 3", "looseness"),
        (f"{BLOB} --point {POINT} --include {EDGE}", "one point"),
        (f"{WALK} --inner 9", "inner"),
        (f"{WALK} --inner 0.01 --outer 0.02", "voxel"),
        (f"{WALK} --outer 900", "outer"),
        (f"{WALK} --k 0", "k must be greater than 0"),
        (f"{WALK} --k -1e0", "k must be greater than 0"),
        (f"{WALK} --beta nan", "finite"),
        (f"{WALK} --k 1 --study paper-mta", "--study"),
        (f"{WALK} --study truth.nrrd", "truth.nrrd"),
        (f"walk scan.nrrd --center {POINT} --inner 2", "both"),
        (f"{BLOB} -o m.stl", ".seg.nrrd"),
        (f"{BLOB} -o ./scan.nrrd --overwrite", "is an input"),
        (f"{BLOB} -o flat.nrrd", "--overwrite"),
        (f"{BLOB} -o scan.nrrd/m.nrrd --picture p.png", "Cannot write"),
        (f"{BLOB} --picture scan.nrrd/p.png", "Cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(scan, lesionlrt, line, cause):
    saved("flat.nrrd", Volume(np.full(scan.grid.shape, 7, np.int16), scan.grid.ijk_to_ras))
    saved("nan.nii", Volume(np.full(scan.grid.shape, np.nan), scan.grid.ijk_to_ras))
    before = contents()
    status, output, errors = lesionlrt(line if " -o " in line else f"{line} -o truth.nrrd")
    assert status in (1, 2)
    assert (output, errors.count("\n")) == ("", 1)
    assert errors.startswith("lesionlrt: error: ")
    assert cause in errors
    assert contents() == before


def test_an_edited_mask_is_replaced_only_on_request(scan, lesionlrt):
    assert [lesionlrt(f"{WALK} -o m.nrrd --k {k}")[0] for k in (0.5, 1)] == [0, 0]
    edited = sitk.ReadImage("m.nrrd")
    edited[0, 0, 0] = 1
    sitk.WriteImage(edited, "m.nrrd")
    assert lesionlrt(f"{WALK} -o m.nrrd")[0] == 1
    assert written()[0, 0, 0]
    assert lesionlrt(f"{WALK} -o m.nrrd --overwrite")[0] == 0
    assert not written()[0, 0, 0]


def test_help_loads_no_heavy_library():
    code = "from lesionlrt.cli import main; import sys; main([]); print({'numpy', 'tqdm'} & {*sys.modules})"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(command in output for command in ("demo", "blob", "walk", "batch", "select-k"))
    assert output.endswith("set()\n")


def test_the_demo_writes_both_segmentations_and_a_picture(scan, lesionlrt):
    status, output, _ = lesionlrt("demo -o demo")
    assert status == 0
    assert "synthetic" in output
    for name in ("lung", "jaw"):
        assert (
            dice(read_mask(f"demo/{name}.seg.nrrd", label=1), read_mask(f"demo/{name}-truth.nrrd", label=1))
            > 0.7
        )
    assert Image.open("demo/overlay.png").width == 776


def test_the_demo_spares_a_users_table(scan, lesionlrt):
    Path("cases.csv").write_text("mine")
    assert lesionlrt("demo -o .")[0] == 1
    assert Path("cases.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "blob --point -72.787 -70.549 -192.255",
        "walk --center -73.895 -72.187 -191.5 --inner 3.7 --outer 30.8",
    ],
)
def test_both_commands_outline_a_real_nodule(shared_data, tmp_path, lesionlrt, line):
    case = shared_data / "lidc_full_ct" / "LIDC-IDRI-0003"
    assert lesionlrt(line, case / "image.nrrd", "-o", tmp_path / "m.seg.nrrd")[0] == 0
    assert dice(read_mask(tmp_path / "m.seg.nrrd"), read_mask(case / "mask.nrrd", label=1)) >= 0.6
