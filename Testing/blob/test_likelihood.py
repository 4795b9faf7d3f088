import numpy as np
import pytest

from lesionlrt.blob.gaussian import Gaussian
from lesionlrt.blob.likelihood import published_likelihoods, support_distance2


@pytest.mark.parametrize(("dimensions", "printed"), [(1, 6.1152), (2, 3.1871), (3, 2.4931)])
def test_the_support_constants_are_the_papers(dimensions, printed):
    assert support_distance2(dimensions) == pytest.approx(printed, abs=1e-3)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_inside_and_outside_have_equal_mass_over_the_support(dimensions):
    size = {1: 2001, 2: 201, 3: 61}[dimensions]
    gaussian = Gaussian(np.full(dimensions, size / 2), np.eye(dimensions) * (size / 6) ** 2)
    likelihoods = published_likelihoods(np.zeros((size,) * dimensions), gaussian, 1)
    assert likelihoods.spatial_in[likelihoods.support].mean() == pytest.approx(0.5, abs=0.003)


def test_the_ratio_equals_equation_24_summed_voxel_by_voxel():
    values = 100.0 * np.random.default_rng(0).integers(0, 12, (21, 21))
    likelihoods = published_likelihoods(values, Gaussian(np.array([10.2, 9.9]), np.diag([16.0, 25.0])), 512)
    samples, inside = values[likelihoods.support], likelihoods.spatial_in[likelihoods.support]
    kernel = np.abs(samples[:, None] - samples) <= 256
    expected = (
        inside
        * (kernel @ inside / inside.sum())
        / ((1 - inside) * (kernel @ (1 - inside) / (1 - inside).sum()))
    )
    assert likelihoods.log_ratio()[likelihoods.support] == pytest.approx(np.log(expected), abs=2e-3)


def test_the_test_follows_a_shape_that_is_no_ellipse():
    square = np.zeros((41, 41), bool)
    square[13:28, 13:28] = True
    values = 900.0 * square + np.random.default_rng(0).normal(100, 30, square.shape)
    values[20, 8] = np.nan
    passed = (
        published_likelihoods(values, Gaussian(np.array([20.0, 20.0]), 50 * np.eye(2)), 512).log_ratio() >= 0
    )
    assert np.array_equal(passed, square)
