"""The network's layers in NumPy, on arrays of shape (batch, n, n, n, channels)."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

_ONE_THREAD_PRODUCTS = 2**18


def _in_pieces(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A view of `x` as many short matrices, each to be multiplied by `matrix`.

    BLAS spreads larger products over threads, which at this size gains nothing, and on a busy machine
    makes a click many times slower.
    """
    n = x.shape[-2]
    lines = max(
        (
            count
            for count in range(1, n + 1)
            if n % count == 0 and count * n * matrix.size <= _ONE_THREAD_PRODUCTS
        ),
        default=1,
    )
    return x.reshape(len(x), n, n // lines, lines * n, -1)


def product(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (_in_pieces(x, matrix) @ matrix).reshape(*x.shape[:-1], -1) if x.ndim > 2 else x @ matrix


def convolve(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """A zero-padded 3×3×3 convolution.

    Only the last axis is unrolled. The other two become nine products on shifted views, which spares a
    27-fold copy.
    """
    batch, n, _, _, channels = x.shape
    padded = np.zeros((batch, n + 2, n + 2, n + 2, channels), np.float32)
    padded[:, 1:-1, 1:-1, 1:-1] = x
    runs = as_strided(padded, (batch, n + 2, n + 2, n, 3 * channels), padded.strides).copy()
    taps = matrix.reshape(9, 3 * channels, -1)
    views = [_in_pieces(runs[:, k : k + n, j : j + n], taps[0]) for k in range(3) for j in range(3)]
    total = views[0] @ taps[0]
    part = np.empty_like(total)
    for view, tap in zip(views[1:], taps[1:], strict=True):
        total += np.matmul(view, tap, out=part)
    # Adding along long rows is much faster than along rows of a few channels.
    total.reshape(-1, n * len(bias))[:] += np.tile(bias, n)
    return total.reshape(batch, n, n, n, -1)


def rectified(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def doubled(x: np.ndarray) -> np.ndarray:
    return x.repeat(2, 3).repeat(2, 2).repeat(2, 1)
