"""The joint space-intensity likelihood ratio test: the blob paper's sections 3 and 4, in N dimensions."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from lesionlrt.blob.gaussian import Gaussian

_BINS_PER_KERNEL = 15
_MAX_BINS = 4096
# Keeps every logarithm finite in float32.
_SMALLEST_LIKELIHOOD = 1e-6


@cache
def support_distance2(dimensions: int) -> float:
    """c_N of equation 23: the Gaussian's mean height over its support S(c_N) is half its peak."""
    # That mean is Γ(n + 1) P(n, c/2) / (c/2)ⁿ with n = N/2, which falls as c grows. Bisection spares
    # the first click the import of scipy.optimize.
    n, low, high = dimensions / 2, 0.0, 16.0
    while high - low > 1e-9:
        c = (low + high) / 2
        mean_height = special.gamma(n + 1) * special.gammainc(n, c / 2) / (c / 2) ** n
        low, high = (c, high) if mean_height > 0.5 else (low, c)
    return low


def intensity_likelihoods(
    values: np.ndarray, spatial_in: np.ndarray, support: np.ndarray, kernel_width: float
) -> tuple[np.ndarray, np.ndarray]:
    """f(α|in) and f(α|out) at each voxel's own intensity α (equations 17–20).

    They are histograms over the `support`, weighted by `spatial_in` and by its complement, and smoothed
    by a uniform kernel. Values in the support are finite; outside it, both likelihoods are 0.
    """
    samples, weights = values[support], spatial_in[support]
    likelihood_in, likelihood_out = np.zeros((2, *values.shape), np.float32)
    if not samples.size:
        return likelihood_in, likelihood_out
    bins_per_unit = _BINS_PER_KERNEL / kernel_width if kernel_width > 0 else 0.0
    bins = np.minimum((samples - samples.min()) * bins_per_unit + 0.5, _MAX_BINS).astype(np.intp)
    for likelihood, weight in ((likelihood_in, weights), (likelihood_out, 1 - weights)):
        histogram = np.bincount(bins, weight) / max(weight.sum(), _SMALLEST_LIKELIHOOD)
        likelihood[support] = np.convolve(histogram, np.ones(_BINS_PER_KERNEL))[_BINS_PER_KERNEL // 2 :][bins]
    return likelihood_in, likelihood_out


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """The four likelihoods at every voxel; f(x|out) is 1 − `spatial_in` (equation 15)."""

    support: np.ndarray
    spatial_in: np.ndarray
    intensity_in: np.ndarray
    intensity_out: np.ndarray

    def log_ratio(self) -> np.ndarray:
        """ln r of equation 24, and −∞ outside the support. The test of equation 4 is ln r ≥ 0."""
        tiny = _SMALLEST_LIKELIHOOD
        joint_in = (self.spatial_in + tiny) * (self.intensity_in + tiny)
        joint_out = (1 - self.spatial_in + tiny) * (self.intensity_out + tiny)
        return np.where(self.support, np.log(joint_in / joint_out), -np.inf)


def published_likelihoods(values: np.ndarray, gaussian: Gaussian, kernel_width: float) -> Likelihoods:
    """Equations 14, 15, 19, 20 and 22. NaN voxels are left out of the support."""
    distance2 = gaussian.distance2(values.shape)
    support = (distance2 <= support_distance2(values.ndim)) & ~np.isnan(values)
    spatial_in = np.exp(-distance2 / 2)
    return Likelihoods(support, spatial_in, *intensity_likelihoods(values, spatial_in, support, kernel_width))
