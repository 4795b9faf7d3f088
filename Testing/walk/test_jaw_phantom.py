import numpy as np
import pytest

from lesionlrt import Volume
from lesionlrt.errors import InputError
from lesionlrt.phantoms.jaw import jaw_phantom, jaw_with_lesion


def assert_spheres_fit(phantom):
    known = phantom.lesions[0]
    truth = known.truth.to_array()
    distance_mm = np.sqrt(phantom.volume.grid.squared_distance_mm2(known.center_ras))
    assert truth[distance_mm <= known.inner_radius_mm].all()
    assert distance_mm[truth].max() < known.outer_radius_mm


@pytest.mark.parametrize("seed", range(4))
def test_the_spheres_fit_the_lesion(seed):
    assert_spheres_fit(jaw_phantom(seed, spacing_mm=0.5))


def test_a_seed_fixes_the_anatomy_at_any_spacing():
    first, again, finer, other = (
        jaw_phantom(seed, spacing_mm=spacing_mm)
        for seed, spacing_mm in ((0, 0.5), (0, 0.5), (0, 0.3), (1, 0.5))
    )
    assert np.array_equal(first.volume.array, again.volume.array)
    assert not np.array_equal(first.volume.array, other.volume.array)
    assert finer.lesions[0].truth.volume_mm3 == pytest.approx(first.lesions[0].truth.volume_mm3, rel=0.03)


@pytest.mark.parametrize("name", ["vh_female", "vh_additional_head"])
def test_a_lesion_goes_into_a_real_jaw(shared_data, name):
    background = Volume.read(shared_data / "jaw_ct_background" / name / "image.nrrd")
    phantom = jaw_with_lesion(background, spacing_mm=0.5)
    assert_spheres_fit(phantom)
    truth = phantom.lesions[0].truth
    around = phantom.volume.array[truth.box]
    assert around[truth.mask].mean() < around[~truth.mask].mean()


def test_a_background_without_bone_is_refused():
    with pytest.raises(InputError, match="no bone"):
        jaw_with_lesion(Volume(np.zeros((40, 40, 40)), np.eye(4)))
