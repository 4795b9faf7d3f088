"""The likelihood ratio test of equation 2, and a k for the lesion at hand."""

import numpy as np

_K_CHOICES = np.array([float(f"{k:.2g}") for k in np.geomspace(0.02, 20, 61)])
_BINS = 1000
_FIRST_BINS = np.rint(_BINS * _K_CHOICES / (1 + _K_CHOICES)).astype(int)


def passes(probability: np.ndarray, k: float) -> np.ndarray:
    """p(in) / p(out) > k, where p(out) = 1 − p(in)."""
    # A seed's ratio is infinite, so it must pass even when the bound rounds to 1.
    return probability > min(k / (1 + k), 1 - 2.0**-24)


def chosen_k(probability: np.ndarray, prior: np.ndarray) -> tuple[float, float]:
    """The k whose mask has the highest expected Dice under the prior, and that Dice."""
    bins = (probability * _BINS).astype(np.intp).ravel()
    voxels, lesion_voxels = (
        np.cumsum(np.bincount(bins, weights, _BINS + 1)[::-1])[::-1] for weights in (None, prior.ravel())
    )
    dice = 2 * lesion_voxels[_FIRST_BINS] / (voxels[_FIRST_BINS] + lesion_voxels[0])
    # A sharp lesion has one mask for many k. The middle of that range is the steadiest choice.
    best = np.flatnonzero(dice >= dice.max() - 1e-4)
    return float(_K_CHOICES[best[len(best) // 2]]), float(dice.max())
