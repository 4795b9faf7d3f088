"""Linear discriminant analysis with groups left out, for many thresholds and feature sets at once.

Nothing is refitted. A group's sums are subtracted from those of all the cases, which gives the class
means and the pooled covariance without it.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy import sparse

NO_CLASS = -1

# Of a feature's variance over all the cases. Less than this within the classes is rounding error.
_MIN_VARIANCE = 1e-12
# scikit-learn ignores the directions in which the correlation matrix has a smaller eigenvalue.
_MIN_EIGENVALUE = 1e-8
# Cases × thresholds that are classified together: enough to hide Python, few enough to stay in cache.
_BATCH = 600


def left_out_predictions(
    features: np.ndarray, classes: np.ndarray, groups: np.ndarray, feature_sets: Sequence[tuple[int, ...]]
) -> np.ndarray:
    """Each case's class according to an LDA trained on the other groups.

    Priors are the training shares of the classes, and ties go to the lowest class. Features that are
    constant within the classes, or repeat others, add nothing.

    Parameters
    ----------
    features : (thresholds, cases, features) array
        A case that is not finite at a threshold trains nothing there, and gets `NO_CLASS`.
    classes, groups : (cases,) arrays of whole numbers from 0.
    feature_sets : the columns that each classifier uses.

    Returns
    -------
    (feature sets, thresholds, cases) array
    """
    thresholds, cases, _ = features.shape
    predictions = np.empty((len(feature_sets), thresholds, cases), np.int16)
    by_size = [np.array(list(sets)) for _, sets in groupby(feature_sets, len)]
    step = max(1, _BATCH // cases)
    for start in range(0, thresholds, step):
        correlation, offsets, log_priors = _left_out_models(features[start : start + step], classes, groups)
        found = np.empty((len(feature_sets), correlation.shape[-1]), np.int16)
        for first in range(0, found.shape[1], _BATCH):
            part = np.s_[..., first : first + _BATCH]
            distances = np.hstack([_mahalanobis2(correlation[part], offsets[part], sets) for sets in by_size])
            found[part] = _best_class(log_priors[part][:, None] - distances / 2)
        predictions[:, start : start + step] = found.reshape(len(feature_sets), -1, cases)
    predictions[:, ~np.isfinite(features).all(axis=2)] = NO_CLASS
    return predictions


def _left_out_models(features: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each case and threshold (the last axis), the model that was trained without the case's group.

    Returns the pooled correlation (features, features, ·), the case's offsets from the class means in
    pooled standard deviations (features, classes, ·), and the log priors up to a constant (classes, ·).
    """
    usable = np.isfinite(features).all(axis=2).T
    values = _standardised(features.transpose(1, 0, 2), usable)
    members = usable[:, :, None] * np.eye(classes.max() + 1)[classes][:, None]
    cases, _, width = values.shape
    in_group = sparse.csr_array((np.ones(cases), (groups, np.arange(cases))))

    def without_group(terms: np.ndarray) -> np.ndarray:
        sums = in_group @ terms.reshape(cases, -1)
        return (sums.sum(axis=0) - sums).reshape(-1, *terms.shape[1:])

    counts = without_group(members)
    sums = without_group(values[..., :, None] * members[..., None, :])
    means = sums / np.maximum(counts, 1)[..., None, :]
    scatter = without_group(values[..., :, None] * values[..., None, :]) - sums @ means.swapaxes(-1, -2)
    covariance = scatter / np.maximum(counts.sum(axis=-1), 1)[..., None, None]

    diagonal = np.arange(width)
    variance = covariance[..., diagonal, diagonal]
    scale = (variance > _MIN_VARIANCE) / np.sqrt(np.maximum(variance, _MIN_VARIANCE))
    correlation = covariance * scale[..., :, None] * scale[..., None, :]
    correlation[..., diagonal, diagonal] = 1
    offsets = (values[..., None] - means[groups]) * scale[groups][..., None]
    log_priors = np.log(counts, out=np.full(counts.shape, -np.inf), where=counts > 0)
    return tuple(
        np.moveaxis(array, (0, 1), (-1, -2)).reshape(*array.shape[2:], -1).copy()
        for array in (correlation[groups], offsets, log_priors[groups])
    )


def _standardised(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """LDA is blind to this change of units, which keeps the subtraction of sums precise. Unusable is 0."""
    used = usable[..., None]
    count = np.maximum(used.sum(axis=0), 1)
    mean = np.where(used, values, 0).sum(axis=0) / count
    centered = np.where(used, values - mean, 0)
    spread = np.sqrt((centered**2).sum(axis=0) / count)
    return centered / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)


def _mahalanobis2(correlation: np.ndarray, offsets: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Squared distances (classes, sets, ·), by Gaussian elimination on all the small systems together."""
    size = sets.shape[1]
    upper = {(a, b): correlation[sets[:, a], sets[:, b]] for a in range(size) for b in range(a, size)}
    residuals = [offsets.swapaxes(0, 1)[:, sets[:, a]] for a in range(size)]
    distances = np.zeros(residuals[0].shape)
    determinant = np.ones(distances.shape[1:])
    for a in range(size):
        pivot = np.maximum(upper[a, a], _MIN_EIGENVALUE)
        determinant *= pivot
        distances += residuals[a] ** 2 / pivot
        for b in range(a + 1, size):
            factor = upper[a, b] / pivot
            residuals[b] -= factor * residuals[a]
            for c in range(b, size):
                upper[b, c] -= factor * upper[a, c]

    # The other eigenvalues of a correlation matrix multiply to less than e, so this finds every small one.
    which, where = np.nonzero(determinant < np.e * _MIN_EIGENVALUE)
    if which.size:
        columns = sets[which]
        eigenvalues, vectors = np.linalg.eigh(
            correlation[columns[:, :, None], columns[:, None], where[:, None, None]]
        )
        along = vectors.swapaxes(1, 2) @ offsets[columns, :, where[:, None]]
        kept = np.where(eigenvalues > _MIN_EIGENVALUE, eigenvalues, np.inf)
        distances[:, which, where] = (along**2 / kept[..., None]).sum(axis=1).T
    return distances


def _best_class(scores: np.ndarray) -> np.ndarray:
    best, winners = np.full(scores.shape[1:], -np.inf), np.full(scores.shape[1:], NO_CLASS)
    for number, score in enumerate(scores):
        # The margin keeps rounding from deciding a tie.
        winners[score > best + 1e-9] = number
        np.maximum(best, score, out=best)
    return winners
