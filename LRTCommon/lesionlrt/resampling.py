"""Smoothing and resampling as one small matrix for each axis, which BLAS applies faster than any filter."""

from collections.abc import Sequence

import numpy as np


def resampled(array: np.ndarray, rows: Sequence[np.ndarray]) -> np.ndarray:
    """Apply `rows[a]`, of shape (new length, old length), along each of the last three axes."""
    along_k, along_j, along_i = rows
    # Plane by plane, which keeps each product too small for BLAS to start threads.
    planes = along_j @ (array @ along_i.T)
    result = np.empty((*planes.shape[:-3], len(along_k), *planes.shape[-2:]), planes.dtype)
    np.matmul(along_k, planes.swapaxes(-3, -2), out=result.swapaxes(-3, -2))
    return result


def gaussian_rows(positions: np.ndarray, length: int, sigma: np.ndarray | float) -> np.ndarray:
    """Gaussian means about `positions` of samples at 0, 1, …, length − 1. The end samples repeat beyond."""
    offsets = (np.clip(positions, 0, length - 1)[:, None] - np.arange(length)) / np.reshape(sigma, (-1, 1))
    # Cutting the tails keeps denormal numbers, which are slow, out of the products.
    rows = np.exp(-0.5 * np.minimum(offsets**2, 30)) - np.exp(-15)
    return (rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def linear_rows(positions: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Linear interpolation at `positions` of samples at the rising `knots`. The end samples repeat beyond."""
    numbers = np.arange(len(knots))
    return np.maximum(1 - np.abs(np.interp(positions, knots, numbers)[:, None] - numbers), 0).astype(
        np.float32
    )
