import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionlrt.blob.gaussian import BOUNDARY_DISTANCE2, Gaussian, jensen_shannon
from lesionlrt.blob.mean_shift import mean_shift
from lesionlrt.blob.published_fit import fit_at_scale, fit_gaussian, positive_definite_solution

ROTATION = Rotation.from_euler("xyz", (20, 35, 50), degrees=True).as_matrix()
COVARIANCES = {
    1: np.array([[9.0]]),
    2: np.array([[9.0, 3.0], [3.0, 5.0]]),
    3: ROTATION @ np.diag([4.0, 6.0, 10.0]) @ ROTATION.T,
}


def gaussian_image(center, covariance):
    offsets = np.moveaxis(np.indices((33,) * len(center)), 0, -1) - center
    return np.exp(-np.einsum("...i,ij,...j", offsets, np.linalg.inv(covariance), offsets) / 2).astype(
        np.float32
    )


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_fit_recovers_a_rotated_gaussian(dimensions):
    center = np.array([16.4, 15.3, 16.8])[:dimensions]
    fit = fit_gaussian(1000 * gaussian_image(center, COVARIANCES[dimensions]), center + 2)
    assert fit.center == pytest.approx(center, abs=0.05)
    assert fit.covariance == pytest.approx(COVARIANCES[dimensions], abs=0.15)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_mean_shift_is_the_normalised_gradient_of_the_smoothed_image(dimensions):
    image = np.random.default_rng(0).uniform(1, 9, (15,) * dimensions).astype(np.float32)
    point, sigma = (7, 5, 8)[:dimensions], 1.5
    smoothed = ndimage.gaussian_filter(image, sigma, mode="constant", truncate=10)[point]
    gradient = [
        ndimage.gaussian_filter(image, sigma, order=order, mode="constant", truncate=10)[point]
        for order in np.eye(dimensions, dtype=int)
    ]
    shift = mean_shift(image, np.array([point], float), sigma**2)[0]
    assert shift == pytest.approx(sigma**2 * np.array(gradient) / smoothed, abs=1e-4)


def test_the_majority_of_starts_ignores_a_brighter_neighbour():
    target, neighbour = np.array([16.0, 12.0]), np.array([16.0, 23.0])
    image = gaussian_image(target, 4 * np.eye(2)) + 3 * gaussian_image(neighbour, 2 * np.eye(2))
    assert fit_at_scale(image, np.array([16.0, 15.0]), 1.0).center == pytest.approx(target, abs=0.1)


def test_the_spread_is_positive_definite_whatever_the_data():
    a, b = np.random.default_rng(1).normal(size=(2, 30, 3))
    solution = positive_definite_solution(a, b)
    assert np.linalg.eigvalsh(solution).min() > 0
    assert solution @ a.T @ a @ solution == pytest.approx(b.T @ b)
    assert positive_definite_solution(a * [1, 1, 0], b) is None


def test_jensen_shannon_matches_a_worked_example():
    narrow, wide = Gaussian(np.zeros(1), np.array([[1.0]])), Gaussian(np.array([2.0]), np.array([[4.0]]))
    assert jensen_shannon([wide] * 3) == pytest.approx(0)
    assert jensen_shannon([narrow, wide]) == pytest.approx(np.log(2.5 / 2) / 2 + 2 / 5 / 2)


def test_the_gaussian_of_a_solid_ellipsoid_has_it_as_boundary():
    truth = Gaussian(np.array([16.2, 15.5, 16.0]), 8 * COVARIANCES[3])
    fit = Gaussian.of_solid(truth.distance2((33,) * 3) <= BOUNDARY_DISTANCE2)
    assert fit.center == pytest.approx(truth.center, abs=0.05)
    assert fit.covariance == pytest.approx(truth.covariance, abs=1)
