"""Masks in any number of dimensions: their connected regions, holes and overlap."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage


def regions_at(mask: np.ndarray, voxels: Iterable[tuple[int, ...]]) -> np.ndarray:
    """The face-connected regions that hold any of `voxels`."""
    labels, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[[labels[voxel] for voxel in voxels]] = True
    kept[0] = False
    return kept[labels]


def heaviest_region(mask: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The face-connected region with the largest sum of `weights`; empty if the mask is."""
    labels, count = ndimage.label(mask)
    if count < 2:
        return mask
    return labels == np.bincount(labels[mask], weights[mask])[1:].argmax() + 1


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask with its enclosed holes filled. An axis of length 1 opens no hole."""
    squeezed = np.atleast_1d(mask.squeeze())
    labels, _ = ndimage.label(np.pad(~squeezed, 1, constant_values=True))
    return (labels[(slice(1, -1),) * squeezed.ndim] != labels.flat[0]).reshape(mask.shape)


def dice_of_masks(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice score of two masks of one shape; 1 if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else 1.0
