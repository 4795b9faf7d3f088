import gc
import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk

from lesionlrt import Volume
from lesionlrt.errors import InputError, OutputError
from lesionlrt.files.images import scan_files
from Testing.files.samples import STEPS, TILTED, nodule_scan, saved

ENDINGS = [".nrrd", ".nii", ".nii.gz", ".mha"]


def patched_nifti(path, layout, offset, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("steps", STEPS)
def test_each_format_keeps_voxels_and_place_or_refuses_the_shear_by_name(tmp_path, ending, steps):
    scan, path = nodule_scan(STEPS[steps]), tmp_path / "Müller 肺" / f"scan{ending}"
    if steps == "tilted" and "nii" in ending:
        with pytest.raises(OutputError, match=r"sheared.*nrrd"):
            saved(path, scan)
        assert not path.parent.exists()
        return
    read = Volume.read(saved(path, scan))
    gc.collect()
    assert read.grid.matches(scan.grid)
    assert read.array.dtype == np.int16
    assert np.array_equal(read.array, scan.array)
    assert read.array.flags.writeable


@pytest.mark.parametrize("ending", ENDINGS)
def test_fractions_and_nan_survive(tmp_path, ending):
    values = np.linspace(0, 3, 60, dtype=np.float32).reshape(3, 4, 5)
    values[0] = np.nan
    read = Volume.read(saved(tmp_path / f"pet{ending}", Volume(values, np.eye(4))))
    assert np.array_equal(read.array, values, equal_nan=True)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kept", [0, 0.001, 0.7, 0.995])
def test_a_truncated_file_is_refused(tmp_path, capfd, ending, compressed, kept):
    path = tmp_path / f"scan{ending}"
    sitk.WriteImage(nodule_scan().to_sitk(), path, compressed)
    data = path.read_bytes()
    path.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(InputError, match=r"is empty|is truncated") as refusal:
        Volume.read(path)
    assert "\n" not in str(refusal.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("ending", [".nrrd", ".nii.gz", ".mha"])
@pytest.mark.parametrize("place", [0.2, 0.5, 0.9])
def test_damage_inside_compressed_voxels_is_refused(tmp_path, ending, place):
    path = saved(tmp_path / f"scan{ending}", nodule_scan())
    data = bytearray(path.read_bytes())
    start = int(place * len(data))
    data[start : start + 200] = bytes(200)
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        Volume.read(path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_colour_and_4d_images_are_refused_by_name(tmp_path, ending):
    path = tmp_path / f"scan{ending}"
    sitk.WriteImage(sitk.Image((6, 6, 6), sitk.sitkVectorUInt8, 3), path)
    with pytest.raises(InputError, match="colour"):
        Volume.read(path)
    sitk.WriteImage(sitk.JoinSeries([nodule_scan().to_sitk()] * 2), path)
    with pytest.raises(InputError, match="4D"):
        Volume.read(path)


def test_a_2d_image_is_one_slice(tmp_path):
    sitk.WriteImage(sitk.Image((7, 5), sitk.sitkInt16), tmp_path / "slice.nii.gz")
    assert Volume.read(tmp_path / "slice.nii.gz").grid.shape == (1, 5, 7)


def test_a_missing_or_foreign_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.nrrd does not exist"):
        Volume.read(tmp_path / "gone.nrrd")
    (tmp_path / "notes.doc").write_text("Dear colleague")
    with pytest.raises(InputError, match=r"notes\.doc is not a readable image"):
        Volume.read(tmp_path / "notes.doc")


def test_an_image_over_the_limit_is_refused_from_its_header(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 2000 2000 2000\nendian: little\nencoding: raw\n\n"
    (tmp_path / "huge.nrrd").write_text(header)
    with pytest.raises(InputError, match="8,000,000,000 voxels, over the limit"):
        Volume.read(tmp_path / "huge.nrrd")


@pytest.mark.parametrize("qform_code", [0, 1])
def test_a_sheared_nifti_is_refused_rather_than_straightened(tmp_path, capfd, qform_code):
    path = saved(tmp_path / "scan.nii", nodule_scan())
    for row in range(3):
        patched_nifti(path, "<3f", 280 + 16 * row, *TILTED[row])
    with pytest.raises(InputError, match="gantry tilt"):
        Volume.read(patched_nifti(path, "<h", 252, qform_code))
    assert capfd.readouterr().err == ""


def test_a_nifti_with_two_voxel_sizes_is_refused(tmp_path):
    path = patched_nifti(saved(tmp_path / "scan.nii", nodule_scan()), "<h", 252, 0)
    with pytest.raises(InputError, match="two voxel sizes"):
        Volume.read(patched_nifti(path, "<f", 88, 2.5))


def test_nifti_rescaling_agrees_with_itk(tmp_path):
    path = patched_nifti(saved(tmp_path / "scan.nii", nodule_scan()), "<2f", 112, 0.25, -1024)
    assert np.array_equal(Volume.read(path).array, sitk.GetArrayFromImage(sitk.ReadImage(path)))


def test_a_big_endian_nifti_with_an_extension_is_read(tmp_path):
    scan = nodule_scan()
    layout = "i10s18sihcc8h3f4h8f3fhcc4f2i80s24s2h18f16s4s"
    path = patched_nifti(saved(tmp_path / "scan.nii", scan), "<f", 108, 368)
    header = struct.pack(f">{layout}", *struct.unpack(f"<{layout}", path.read_bytes()[:348]))
    extension = b"\1\0\0\0" + struct.pack(">2i8s", 16, 6, b"comment")
    (tmp_path / "big.nii.gz").write_bytes(
        gzip.compress(header + extension + scan.array.astype(">i2").tobytes())
    )
    read = Volume.read(tmp_path / "big.nii.gz")
    assert read.array.dtype.isnative
    assert np.array_equal(read.array, scan.array)


def test_a_nifti_is_not_confused_with_its_compressed_namesake(tmp_path):
    scans = {"scan.nii": nodule_scan(), "scan.nii.gz": nodule_scan(STEPS["oblique"], seed=1)}
    for name, scan in scans.items():
        saved(tmp_path / name, scan)
    for name, scan in scans.items():
        assert np.array_equal(Volume.read(tmp_path / name).array, scan.array)
        assert Volume.read(tmp_path / name).grid.matches(scan.grid)


@pytest.mark.parametrize("ending", [".nhdr", ".mhd"])
def test_a_detached_header_brings_its_data_file(tmp_path, ending):
    sitk.WriteImage(nodule_scan().to_sitk(), tmp_path / f"scan{ending}")
    assert np.array_equal(Volume.read(tmp_path / f"scan{ending}").array, nodule_scan().array)
    assert scan_files(tmp_path / f"scan{ending}") == [tmp_path / f"scan{ending}", tmp_path / "scan.raw"]
    (tmp_path / "scan.raw").unlink()
    with pytest.raises(InputError, match=r"scan\.raw does not exist"):
        Volume.read(tmp_path / f"scan{ending}")
