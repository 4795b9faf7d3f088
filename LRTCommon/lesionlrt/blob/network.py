"""The learned correction: a small convolutional network that says which cells of a window belong to the
blob at its centre, and not to a wall, a vessel or a neighbour.

`forward` is written for NumPy arrays and PyTorch tensors alike, so that training and use cannot differ.
"""

import operator
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from lesionlrt.blob import convolution
from lesionlrt.blob.window import SEARCH_CELLS, Window
from lesionlrt.geometry import Grid, quadratic_form

WEIGHTS_FILE = Path(__file__).with_name("network_weights.npz")


Weights = Mapping[str, Any]


@cache
def shipped_weights() -> Weights:
    return load_weights(WEIGHTS_FILE)


def load_weights(path: Path) -> Weights:
    """Matrices are stored as int8, with a scale for each output channel."""
    with np.load(path) as stored:
        layers = [name for name in stored.files if "." not in name]
        weights = {name: stored[name] * stored[f"{name}.scale"] for name in layers}
        return weights | {f"{name}.bias": stored[f"{name}.bias"] for name in layers}


def weigh_cells(
    weights: Weights, window: Window, values: np.ndarray, mirrored: bool
) -> tuple[np.ndarray, float, float]:
    """Each cell's logit, the chance that a blob is at the window's centre, and the Dice to expect."""
    channels = input_channels(values)
    order, flips = _pose(channels[..., 0], window.grid, mirrored)
    scales = input_scales(window.cells, window.step_mm, window.grid.spacing_mm[order])
    logits, ratings = forward(weights, np.flip(channels, flips).transpose(*order, 3)[None], scales[None])
    presence, expected_dice = expit(ratings[0]).tolist()
    return np.flip(logits[0].transpose(np.argsort(order)), flips), presence, expected_dice


def _pose(intensities: np.ndarray, grid: Grid, mirrored: bool) -> tuple[list[int], tuple[int, ...]]:
    """The axis order and flips in which the network sees a window.

    The voxel sizes and the picture decide them, so how the scan is stored or turned cannot matter: the
    slice axis comes first, and every axis points to the brighter side.
    """
    cells = len(intensities)
    weighted = intensities * centered_kernel(cells, 0.5)
    offsets = np.arange(cells) - (cells - 1) / 2
    leans = np.array([weighted.sum(axis=others) @ offsets for others in ((1, 2), (0, 2), (0, 1))])
    oddness = np.abs(np.log(grid.spacing_mm / grid.typical_spacing_mm)).round(2)
    order = np.lexsort((-np.abs(leans), -oddness))
    return order.tolist(), tuple(np.flatnonzero((leans < 0) != mirrored).tolist())


@cache
def centered_distance2(cells: int) -> np.ndarray:
    """Each cell's squared distance from the window's centre, in half-widths."""
    return quadratic_form((cells,) * 3, np.full(3, (cells - 1) / 2), np.eye(3) / (cells / 2) ** 2)


@cache
def centered_kernel(cells: int, width_share: float) -> np.ndarray:
    """A Gaussian of height 1 on a window's centre, whose σ is a share of the half-width."""
    return np.exp(-np.minimum(centered_distance2(cells) / width_share**2, 50) / 2)


def input_channels(values: np.ndarray) -> np.ndarray:
    """Three channels for each cell, unchanged by a shift or scaling of the intensities.

    They are the intensity within the window's range, the intensity against the contrast of its centre
    (which brings out ground glass beside a vessel), and the Gaussian kernel. NaN counts as background.
    """
    measured = np.sort(values[~np.isnan(values)])
    low, high = measured[int(0.15 * measured.size)], measured[int(0.99 * measured.size)]
    # A small blob on a flat background fills less than the top percent.
    span = max(high - low, (measured[-1] - measured[0]) / 8)
    ranged = np.nan_to_num((values - low) / span) if span > 0 else np.zeros_like(values)
    core = centered_kernel(len(values), 0.15)
    contrast = max(float((ranged * core).sum() / core.sum()), 0) + 0.03
    kernel = centered_kernel(len(values), 0.5)
    channels = [
        2 * np.clip(ranged, -0.5, 2) - 0.7,
        np.arcsinh(np.clip(3 * ranged / contrast - 1.5, -6, 20)),
        2 * kernel - 0.5,
    ]
    return np.stack(channels, axis=-1)


def input_scales(cells: int, step_mm: float, spacing_mm: np.ndarray) -> np.ndarray:
    """The window's size, and how coarse the voxels are against its cells along each axis."""
    coarseness = np.clip(np.log(spacing_mm / step_mm), -1.5, 2.5)
    return np.array([cells / SEARCH_CELLS - 1, np.clip(np.log(step_mm), -1.2, 3), *coarseness], np.float32)


class Operations(NamedTuple):
    """What NumPy and PyTorch spell differently."""

    convolve: Callable[[Any, Any, Any], Any]
    relu: Callable[[Any], Any]
    doubled: Callable[[Any], Any]
    product: Callable[[Any, Any], Any] = operator.matmul


_NUMPY = Operations(convolution.convolve, convolution.rectified, convolution.doubled, convolution.product)


def forward(weights: Weights, channels: Any, scales: Any, operations: Operations = _NUMPY) -> tuple[Any, Any]:
    """Logits for a batch of windows: of each cell being in the blob, and two for the window as a whole.

    Those two are for there being a blob at the centre, and for the Dice that the cells' answer will have.
    """
    relu = operations.relu

    def dense(name: str, x: Any) -> Any:
        return operations.product(x, weights[name]) + weights[f"{name}.bias"]

    def local(name: str, x: Any) -> Any:
        return operations.convolve(x, weights[name], weights[f"{name}.bias"])

    def everywhere(x: Any) -> Any:
        return x[:, None, None, None]

    def halved(name: str, x: Any) -> Any:
        half = x.shape[1] // 2
        blocks = x.reshape(len(x), half, 2, half, 2, half, 2, -1).swapaxes(2, 3).swapaxes(3, 5).swapaxes(4, 5)
        return dense(name, blocks.reshape(*blocks.shape[:4], -1))

    def joined(name: str, fine: Any, coarse: Any) -> Any:
        return fine + operations.doubled(dense(name, coarse))

    def mean(x: Any) -> Any:
        return x.reshape(len(x), -1, x.shape[-1]).mean(1)

    def central(x: Any) -> Any:
        middle = slice(x.shape[1] // 2 - 1, x.shape[1] // 2 + 1)
        return mean(x[:, middle, middle, middle])

    scale = relu(dense("scale", scales))
    fine = relu(local("fine_in", channels))
    medium = relu(
        local("medium_in", relu(halved("to_medium", fine) + everywhere(dense("scale_medium", scale))))
    )
    coarse = relu(local("coarse_in", relu(halved("to_coarse", medium))))
    context = relu(
        dense("whole", mean(coarse)) + dense("center", central(coarse)) + dense("scale_context", scale)
    )
    coarse = relu(coarse + local("coarse_out", coarse) + everywhere(dense("from_context", context)))
    medium = relu(local("medium_out", relu(joined("from_coarse", medium, coarse))))
    fine = relu(local("fine_out", relu(joined("from_medium", fine, medium))))
    summary = dense("rate_whole", mean(medium)) + dense("rate_center", central(medium)) + context
    return dense("cell", fine)[..., 0], dense("rating", relu(summary))
