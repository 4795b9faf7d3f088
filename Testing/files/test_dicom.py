import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from lesionlrt import Volume
from lesionlrt.errors import InputError
from Testing.files.samples import SERIES_UID_ROOT, STEPS, dicom_frames, dicom_slices, nodule_scan

SHAPE = (8, 10, 12)


def scan(steps="axial", seed=0):
    return nodule_scan(STEPS[steps], SHAPE, seed=seed)


def assert_same(read, expected):
    """Every voxel has its value at its place, whichever way the slices are ordered."""
    index = np.indices(expected.grid.shape).reshape(3, -1).T
    found = read.grid.index_from_ras(expected.grid.ras_from_index(index))
    assert np.allclose(found, np.rint(found), atol=1e-3)
    assert np.allclose(read.array[tuple(np.rint(found).astype(int).T)], expected.array.ravel())


@pytest.mark.parametrize("steps", STEPS)
def test_every_voxel_lands_where_its_slice_says_even_with_gantry_tilt(tmp_path, steps):
    dicom_slices(tmp_path, scan(steps))
    read = Volume.read(tmp_path)
    assert_same(read, scan(steps))
    assert read.grid.voxel_volume_mm3 == pytest.approx(scan(steps).grid.voxel_volume_mm3, rel=1e-4)


def test_an_ordinary_series_agrees_with_itks_series_reader(tmp_path):
    dicom_slices(tmp_path, scan("oblique"))
    by_itk = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    assert_same(Volume.read(tmp_path), Volume.from_sitk(by_itk))


def test_subfolders_copies_scouts_and_other_files_do_not_matter(tmp_path):
    files = dicom_slices(tmp_path / "Études" / "série 1", scan())
    shutil.copy(files[2], tmp_path / "copy of a slice")
    dicom_slices(
        tmp_path, scan(), 9, lambda data, _: data.update({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]})
    )
    (tmp_path / "viewer.exe").write_bytes(b"MZ" + bytes(300))
    (tmp_path / "index.dat").write_bytes(b"\x08\x00" + bytes(range(256)))
    assert_same(Volume.read(tmp_path), scan())


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    dicom_slices(tmp_path, scan(), series=2)
    dicom_slices(tmp_path, scan(seed=1), series=11)
    with pytest.raises(InputError, match=r"2 series: 2 \(CT, 8 slices.*11 \(CT.*--series"):
        Volume.read(tmp_path)
    with pytest.raises(InputError, match="does not hold that series"):
        Volume.read(tmp_path, series="3")
    assert_same(Volume.read(tmp_path, series="11"), scan(seed=1))
    assert_same(Volume.read(tmp_path, series=f"{SERIES_UID_ROOT}.2"), scan())


def test_series_that_share_a_number_are_told_apart(tmp_path):
    for series in (1, 2):
        dicom_slices(tmp_path, scan(seed=series), series, lambda data, _: data.update({"SeriesNumber": 5}))
    with pytest.raises(InputError, match=r"5#1 .*5#2 "):
        Volume.read(tmp_path, series="5")
    assert_same(Volume.read(tmp_path, series="5#2"), scan(seed=2))


def test_a_missing_slice_is_refused_as_uneven_spacing(tmp_path):
    dicom_slices(tmp_path, scan())[3].unlink()
    with pytest.raises(InputError, match=r"uneven slice spacing \(1.25 to 2.5 mm\)"):
        Volume.read(tmp_path)


def moving(axis, shift_mm):
    def change(dataset, k):
        position = [float(value) for value in dataset.ImagePositionPatient]
        position[axis] = round(position[axis] + shift_mm(k), 6)
        dataset.ImagePositionPatient = position

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (moving(2, lambda k: 0.5 * max(k - 4, 0)), "uneven slice spacing"),
        (moving(1, lambda k: 1.5 * max(k - 4, 0)), "gantry tilt"),
        (moving(2, lambda k: -1.25 * (k % 2)), "4D"),
        (lambda data, k: data.update({"PixelSpacing": [0.9, 0.8 + k / 10]}), "differ"),
        (lambda data, k: data.update({"SamplesPerPixel": 3}), "colour"),
        (lambda data, k: data.update({"ImageOrientationPatient": [0] * 6}), "orientation"),
        (lambda data, k: data.pop("ImagePositionPatient"), "no DICOM scan with slice positions"),
    ],
)
def test_what_no_grid_can_hold_is_refused_by_name(tmp_path, change, cause):
    dicom_slices(tmp_path, scan(), change=change)
    with pytest.raises(InputError, match=cause):
        Volume.read(tmp_path)


def test_rounded_positions_are_not_uneven(tmp_path):
    dicom_slices(tmp_path, scan(), change=moving(2, lambda k: 0.05 * (-1) ** k))
    assert Volume.read(tmp_path).grid.spacing_mm[0] == pytest.approx(1.25, abs=0.02)


def test_each_pet_slice_keeps_its_own_slope(tmp_path):
    slopes = 1 - np.arange(SHAPE[0]) / 16
    dicom_slices(
        tmp_path,
        scan(),
        change=lambda data, k: data.update({"RescaleSlope": slopes[k], "RescaleIntercept": 0}),
    )
    assert np.allclose(Volume.read(tmp_path).array, (scan().array + 1024) * slopes[:, None, None])


@pytest.mark.parametrize("kept_bytes", [-10, 500, 250, 140])
def test_a_truncated_last_slice_is_refused_rather_than_dropped(tmp_path, kept_bytes):
    last = dicom_slices(tmp_path, scan())[-1]
    last.write_bytes(last.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match="truncated"):
        Volume.read(tmp_path)


def test_compressed_slices_are_read_and_refused_if_truncated(tmp_path, capfd):
    files = dicom_slices(tmp_path, scan(), change=lambda data, _: data.compress(uid.RLELossless))
    assert_same(Volume.read(tmp_path), scan())
    files[3].write_bytes(files[3].read_bytes()[:-60])
    with pytest.raises(InputError, match="truncated"):
        Volume.read(tmp_path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("steps", "places"), [("axial", None), ("tilted", range(8)), ("left-handed", range(8))]
)
def test_multi_frame_files_are_placed_rightly(tmp_path, steps, places):
    path = dicom_frames(tmp_path / "cbct.dcm", scan(steps), places)
    assert_same(Volume.read(path), scan(steps))
    assert_same(Volume.read(tmp_path), scan(steps))


def test_uneven_frames_are_refused(tmp_path):
    with pytest.raises(InputError, match="uneven"):
        Volume.read(dicom_frames(tmp_path / "ct.dcm", scan(), [0, 1, 2, 3, 5, 7, 9, 11]))
