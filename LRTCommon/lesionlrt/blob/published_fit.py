"""The robust anisotropic Gaussian fit of the blob paper's section 2, in N dimensions and in voxels."""

import itertools

import numpy as np

from lesionlrt.blob.gaussian import Gaussian, jensen_shannon
from lesionlrt.blob.mean_shift import trajectories
from lesionlrt.errors import NoLesionError

WINDOW_RADIUS_VOXELS = 16
# The paper leaves the next two to its references; see docs/blob-method.md.
_BANDWIDTHS_VOXELS = np.arange(0.5, 5, 0.25)
_START_SPACING_VOXELS = 2.0


def fit_gaussian(intensities: np.ndarray, marker: np.ndarray) -> Gaussian:
    """The fit that changes least across three neighbouring scales. Intensities are ≥ 0."""
    fits = [fit_at_scale(intensities, marker, float(bandwidth) ** 2) for bandwidth in _BANDWIDTHS_VOXELS]
    runs = ([fit for fit in fits[first : first + 3] if fit] for first in range(len(fits) - 2))
    complete_runs = [run for run in runs if len(run) == 3]
    if not complete_runs:
        raise NoLesionError("No Gaussian fits the image at this point. Click nearer the middle of a lesion.")
    return min(complete_runs, key=jensen_shannon)[1]


def fit_at_scale(intensities: np.ndarray, marker: np.ndarray, variance: float) -> Gaussian | None:
    """Centre and spread at one scale; None if the spread is undefined or wider than the window."""
    bandwidth = np.sqrt(variance)
    lattice = np.array(list(itertools.product((-1, 0, 1), repeat=intensities.ndim)))
    ends = trajectories(intensities, marker + _START_SPACING_VOXELS * lattice, variance)[-1]
    together = np.linalg.norm(ends[:, None] - ends, axis=2) < bandwidth
    center = ends[together[together.sum(axis=1).argmax()]].mean(axis=0)

    paths = trajectories(intensities, center + max(bandwidth, _START_SPACING_VOXELS) * lattice, variance)
    paths = paths[:, np.linalg.norm(paths[-1] - center, axis=1) < bandwidth]
    shifts = np.diff(paths, axis=0)
    moved = shifts.any(axis=2)
    # Each step gives Σ m / h = u − x − m, and x + m is the next position.
    covariance = positive_definite_solution(shifts[moved] / variance, center - paths[1:][moved])
    if covariance is None or np.linalg.eigvalsh(covariance)[-1] > (2 * WINDOW_RADIUS_VOXELS + 1) ** 2:
        return None
    return Gaussian(center, covariance)


def positive_definite_solution(a: np.ndarray, b: np.ndarray) -> np.ndarray | None:
    """The symmetric positive-definite Σ = YYᵀ that minimises ‖AY − BY⁻ᵀ‖; None if A or B lacks rank."""
    root = _square_root(a.T @ a)
    middle = None if root is None else _square_root(root @ b.T @ b @ root)
    if root is None or middle is None:
        return None
    inverse = np.linalg.inv(root)
    return inverse @ middle @ inverse


def _square_root(matrix: np.ndarray) -> np.ndarray | None:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(values)) @ vectors.T if values[0] > 1e-12 * max(values[-1], 1e-12) else None
