import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given

from lesionlrt import Lesion, Volume
from lesionlrt.errors import InputError
from lesionlrt.padding import without_padding
from Testing.storage import storages

SCAN = Volume(np.arange(4 * 5 * 6).reshape(4, 5, 6), np.diag([0.5, 0.7, 2.5, 1]))


@given(storages)
def test_a_voxel_lies_where_simpleitk_says(storage):
    volume = storage.volume(SCAN)
    image = volume.to_sitk()
    left, posterior, superior = image.TransformIndexToPhysicalPoint((3, 2, 1))
    assert volume.grid.ras_from_index((1, 2, 3)) == pytest.approx([-left, -posterior, superior])
    assert volume.grid.voxel_at([-left, -posterior, superior]) == (1, 2, 3)
    assert image[3, 2, 1] == volume.array[1, 2, 3]
    assert Volume.from_sitk(image).grid.matches(volume.grid)


def test_a_sheared_grid_has_true_volumes_distances_and_boxes():
    ijk_to_ras = np.diag([1.0, 1, 2, 1])
    ijk_to_ras[1, 2] = 1.5
    grid = Volume(np.zeros((20, 40, 20)), ijk_to_ras).grid
    point = grid.ras_from_index((9.5, 20, 10))
    distance2 = ((grid.ras_from_index(np.moveaxis(np.indices(grid.shape), 0, -1)) - point) ** 2).sum(axis=-1)
    assert grid.voxel_volume_mm3 == pytest.approx(2)
    assert grid.squared_distance_mm2(point) == pytest.approx(distance2, abs=1e-3)
    assert (distance2[grid.box_around(point, 7)] <= 49).sum() == (distance2 <= 49).sum()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Volume(np.zeros((2, 3, 4, 5)), np.eye(4)), "2D or 3D"),
        (lambda: Volume(np.zeros((2, 3, 4), complex), np.eye(4)), "real numbers"),
        (lambda: Volume(np.zeros((0, 3, 4)), np.eye(4)), "no voxels"),
        (lambda: Volume(np.zeros((2, 3, 4)), np.eye(3)), "4×4"),
        (lambda: Volume(np.zeros((2, 3, 4)), np.diag([1, 1, 0, 1])), "no volume"),
        (lambda: Volume.from_sitk(sitk.Image((4, 4), sitk.sitkVectorUInt8, 3)), "colour"),
        (lambda: Volume.from_sitk(sitk.Image((4, 4, 4, 2), sitk.sitkInt16)), "4D"),
    ],
)
def test_an_unusable_image_is_refused_by_name(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_a_lesion_is_stored_cropped_and_exported_whole():
    mask = np.zeros(SCAN.grid.shape, bool)
    mask[1:3, 2, 3:5] = True
    lesion = Lesion.from_mask(SCAN.grid, mask)
    assert lesion.mask.shape == (2, 1, 2)
    assert lesion.volume_mm3 == pytest.approx(4 * 0.5 * 0.7 * 2.5)
    assert lesion.to_sitk().GetPixelID() == sitk.sitkUInt8
    assert np.array_equal(sitk.GetArrayFromImage(lesion.to_sitk()), mask)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1024, 1), (-5, 0.001)])
def test_padding_is_found_under_any_offset_and_scale(offset, scale):
    hu = np.random.default_rng(0).uniform(-1024, 1500, (6, 20, 20)).round()
    hu[:, :3], hu[:, -2:] = -2000, -3024
    assert np.array_equal(np.isnan(without_padding(hu * scale + offset)), hu <= -2000)


def test_a_flat_background_or_clipped_air_is_not_padding():
    drawing = np.pad(np.ones((4, 4, 4)), 3)
    clipped = np.random.default_rng(0).normal(-1000, 60, (9, 20, 20)).clip(min=-1024).round()
    assert not np.isnan(without_padding(drawing)).any()
    assert not np.isnan(without_padding(clipped)).any()
