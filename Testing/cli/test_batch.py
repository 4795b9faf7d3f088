import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from lesionlrt import Volume, __version__, measure, random_walk, segment_blob
from lesionlrt.cli.batch import Settings, run_batch
from lesionlrt.errors import OutputError
from lesionlrt.files.masks import read_mask, write_mask
from lesionlrt.measurement.overlap import compare
from Testing.cli.cohort import HEADER, POINT, click, contents, mask_times, results, row, write_table
from Testing.files.samples import (
    CENTER_RAS,
    IDENTIFIERS,
    SERIES_UID_ROOT,
    ball,
    dicom_slices,
    nodule_scan,
    saved,
)
from Testing.files.slicer_files import SlicerFile

pytestmark = pytest.mark.usefixtures("scan")


def run(settings=None, table="cases.csv", folder="out", report=False):
    return run_batch(table, folder, settings, report=report, jobs=1)


def redone(settings=None, **options):
    """The masks that a run writes."""
    before = mask_times()
    run(settings, **options)
    return sorted(name.removesuffix(".seg.nrrd") for name, _ in mask_times().items() - before.items())


def test_rows_give_pythons_masks_measurements_and_scores(scan, lesionlrt):
    write_table(click("Zoë", reference="truth.nrrd"), row("B", reference="truth.nrrd"))
    status, output, progress = lesionlrt("batch cases.csv -o out --no-report")
    assert status == 0
    assert "Outlined 2 of 2" in output
    assert "2/2" in progress
    expected = [segment_blob(scan, CENTER_RAS), random_walk(scan, CENTER_RAS, 2, 9).segment()]
    for result, lesion in zip(results(), expected, strict=True):
        assert np.array_equal(read_mask(f"out/{result['mask']}").to_array(), lesion.to_array())
        assert (result["method"], result["quality"], result["version"]) == (
            lesion.method,
            lesion.quality,
            __version__,
        )
        assert json.loads(result["parameters"]) == json.loads(json.dumps(dict(lesion.parameters)))
        numbers = vars(compare(lesion, ball(scan.grid))) | {"volume_mm3": measure(scan, lesion).volume_mm3}
        assert {column: float(result[column]) for column in numbers} == pytest.approx(numbers, abs=1e-3)
    assert SlicerFile(Path("out/Zoë.seg.nrrd").absolute()).segments[0].GetName() == "Zoë"


def test_bad_rows_get_reasons_count_as_zero_and_fail_the_command(lesionlrt):
    Path("cut.nrrd").write_bytes(Path("scan.nrrd").read_bytes()[:2000])
    bad = {
        "does not exist": {"image": "gone.nrrd"},
        "truncated": {"image": "cut.nrrd"},
        "outside the volume": {"point": (900, 0, 0)},
        "finite number": {"point": ("x", 0, 0)},
        "inner": {"radii": (9, 2)},
        "gone.nii does not exist": {"reference": "gone.nii"},
    }
    write_table(*(row("A", **{"reference": "truth.nrrd", **cells}) for cells in [*bad.values(), {}]))
    status, output, errors = lesionlrt("batch cases.csv -o out -q -j 1")
    *failed, good = results()
    assert (status, good["status"], errors.count("\n")) == (1, "ok", len(bad))
    for cause, result in zip(bad, failed, strict=True):
        assert (result["status"], result["mask"], result["dice"]) == ("failed", "", "0")
        assert cause in result["error"]
    assert f"Mean Dice {float(good['dice']) / 7:.3f} over 7" in output
    assert list(mask_times()) == [good["mask"]]


def test_a_row_is_scored_against_its_own_lesion_of_a_shared_mask(scan):
    own, fragment, other = (
        ball(scan.grid, np.add(CENTER_RAS, shift), radius).to_array()
        for shift, radius in (((0, 0, 0), 5), ((-8, 0, 0), 1.5), ((12, -12, 10), 2))
    )
    saved("all.nrrd", Volume((own | fragment | other).view(np.uint8), scan.grid.ijk_to_ras))
    write_table(
        *([*row("A", reference="all.nrrd"), label] for label in ("", 1)), header=f"{HEADER},reference_label"
    )
    counts = [each["voxel_count"] / (1 + each["volume_error_percent"] / 100) for each in run().rows()]
    assert counts == pytest.approx([(own | fragment).sum(), (own | fragment | other).sum()])
    assert other.any()


def test_a_scan_is_read_once_however_its_rows_are_spread(monkeypatch):
    shutil.copy("scan.nrrd", "other.nrrd")
    write_table(
        row("A"), row("B", "other.nrrd"), row("C", "./scan.nrrd"), row("D", Path("scan.nrrd").absolute())
    )
    read, reads = Volume.read, []
    monkeypatch.setattr(Volume, "read", lambda path, series: reads.append(path.name) or read(path))
    assert [result["case"] for result in run().rows()] == ["A", "B", "C", "D"]
    assert reads == ["scan.nrrd", "other.nrrd"]
    assert run().reused == 4
    assert len(reads) == 2


def test_a_rerun_does_only_what_is_missing_or_changed():
    shutil.copy("scan.nrrd", "other.nrrd")
    rows = [row("A"), row("B", "other.nrrd"), click("C")]
    write_table(*rows)
    assert redone() == ["A", "B", "C"]
    first = Path("out/results.csv").read_bytes()
    assert redone() == []
    assert Path("out/results.csv").read_bytes() == first
    os.remove("out/A.seg.nrrd")
    Path("out/.lesionlrt/C.json").write_text('{"format": 1, "rec')
    assert redone() == ["A", "C"]
    saved("other.nrrd", nodule_scan(seed=1))
    assert redone() == ["B"]
    write_table(row("new"), rows[2], rows[1], row("A", radii=(2, 10)))
    assert redone() == ["A", "new"]
    assert redone(Settings(looseness=0.5)) == ["C"]
    assert redone(Settings(looseness=0.5, k=1)) == ["A", "B", "new"]


def test_a_new_reference_or_report_segments_nothing_again():
    write_table(row("A"))
    (before,) = run().rows()
    write_table(row("A", reference="truth.nrrd"))
    assert redone(report=True) == []
    (after,) = run().rows()
    assert after.items() >= before.items()
    assert after["dice"] > 0.7
    assert "data:image/jpeg" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_rows_own_options_win():
    write_table([*row("A"), "2"], [*row("B"), ""], [*row("C"), "-1"], header=f"{HEADER},k")
    rows = list(run(Settings(k=0.25)).rows())
    assert [each.get("k") for each in rows] == [2, 0.25, None]
    assert "k must be greater than 0" in rows[2]["error"]


def edit_in_slicer(path):
    opened = SlicerFile(Path(path).absolute())
    labelmap = opened.segments[0].GetRepresentation("Binary labelmap")
    labelmap.SetScalarComponentFromDouble(*labelmap.GetExtent()[::2], 0, 1)
    opened.save()
    return Path(path).read_bytes()


def test_an_edited_mask_is_kept_and_measured_whatever_changes():
    write_table(row("A"))
    (first,) = run().rows()
    edited = edit_in_slicer("out/A.seg.nrrd")
    for settings in (None, None, Settings(k=2)):
        (result,) = run(settings).rows()
        assert (result["status"], result["voxel_count"]) == ("edited", first["voxel_count"] + 1)
    write_table(row("A", point=np.add(CENTER_RAS, 1)))
    assert "has been edited" in next(run().rows())["error"]
    shutil.rmtree("out/.lesionlrt")
    os.remove("out/results.csv")
    assert "has been edited" in next(run().rows())["error"]
    assert Path("out/A.seg.nrrd").read_bytes() == edited


def test_a_mask_redone_by_hand_with_another_command_is_an_edit_too(lesionlrt):
    write_table(row("A"), row("failed", radii=(9, 2)))
    run()
    for name in ("A", "failed"):
        assert (
            lesionlrt(
                f"walk scan.nrrd --center {POINT} --inner 1 --outer 8 --overwrite -o out/{name}.seg.nrrd"
            )[0]
            == 0
        )
    assert redone(Settings(k=2)) == []
    assert sorted(mask_times()) == ["A.seg.nrrd", "failed.seg.nrrd"]


def test_a_refusal_leaves_no_stale_mask_but_a_missing_scan_costs_none():
    write_table(row("A"))
    run(report=True)
    os.rename("scan.nrrd", "away.nrrd")
    assert run().summary.failed == 1
    assert not Path("out/report.html").exists()
    os.rename("away.nrrd", "scan.nrrd")
    assert run().reused == 1
    write_table(row("A", radii=(9, 2)))
    run()
    assert not mask_times()


def test_inputs_and_strangers_files_are_never_overwritten(scan):
    write_table(row("A"))
    run()
    write_table(row("A", radii=(1, 8)), row("B", reference="out/A.seg.nrrd"))
    assert redone() == ["B"]
    assert "is an input" in results()[0]["error"]

    write_mask("A.seg.nrrd", ball(scan.grid))
    write_table(row("A"), path="results.csv")
    before = contents()
    with pytest.raises(OutputError, match="is an input"):
        run(table="results.csv", folder=".")
    with pytest.raises(OutputError, match="not from a batch"):
        run(folder=".")
    assert contents() == before


def test_case_names_stay_text_and_inside_the_folder():
    names = ["=1+1", "../up", "a", "A", "a", "x" * 400]
    write_table(*map(row, names))
    assert [result["case"] for result in run().rows()] == names
    assert results()[0]["case"] == "'=1+1"
    assert sorted(mask_times()) == sorted(result["mask"] for result in results())
    assert len(mask_times()) == len(names)


def test_no_dicom_identifier_reaches_the_output(scan):
    folder = Path(IDENTIFIERS["PatientID"]) / IDENTIFIERS["StudyInstanceUID"]
    dicom_slices(folder, scan, series=1)

    choices = [(folder, f"{SERIES_UID_ROOT}.1"), (folder, ""), (folder, f"{SERIES_UID_ROOT}.9")]
    dicom_slices(folder, scan, series=2)
    write_table(*([*row("A", image), series] for image, series in choices), header=f"{HEADER},series")
    assert [result["status"] for result in run(report=True).rows()] == ["ok", "failed", "failed"]
    assert "2 series" in results()[1]["error"]
    everything = b"".join(str(path).encode() + data for path, data in contents("out").items())
    for identifier in (*IDENTIFIERS.values(), SERIES_UID_ROOT, "Secretname"):
        assert identifier.encode() not in everything


def test_results_inside_the_dicom_folder_do_not_count_as_a_change(scan):
    dicom_slices(Path("ct"), scan)
    write_table(row("A", "."), path="ct/cases.csv")
    assert [run(table="ct/cases.csv", folder="ct", report=True).reused for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("gone.csv -o out", "gone.csv does not exist"),
        ("scan.nrrd -o out", "not UTF-8 text"),
        ("cases.csv -o scan.nrrd", "not a folder"),
        ("cases.csv -o out --k 0", "greater than 0"),
        ("cases.csv -o out --jobs 0", "jobs"),
        ("cases.csv -o out --encoding klingon", "encoding"),
    ],
)
def test_what_stops_every_row_is_one_line_and_writes_nothing(lesionlrt, words, cause):
    write_table(row("A"))
    before = contents()
    status, _, errors = lesionlrt(f"batch {words}")
    assert (status, errors.count("\n")) == (1, 1)
    assert cause in errors
    assert contents() == before
