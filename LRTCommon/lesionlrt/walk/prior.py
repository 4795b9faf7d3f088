"""The learned prior: each voxel's log-odds of being lesion, before any walk.

A small network reads the 16³ cells and gives, for each, a spatial term and the coefficients of an intensity
likelihood ratio. They are interpolated to the voxels, so the network costs the same for any lesion.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lesionlrt.resampling import linear_rows, resampled
from lesionlrt.walk.features import CELLS, Features

BLOCKS = 4
PARAMETERS_FILE = Path(__file__).with_name("prior.npz")


@cache
def load_parameters(path: Path) -> Mapping[str, np.ndarray]:
    with np.load(path) as stored:
        return dict(stored)


def prior_log_odds(features: Features) -> np.ndarray:
    terms = cell_terms(
        load_parameters(PARAMETERS_FILE), features.cells, features.summary, _product, _rectified
    )
    rows = [
        linear_rows(np.arange(length), positions)
        for length, positions in zip(features.voxels.shape[1:], features.cell_positions, strict=True)
    ]
    log_odds = resampled(terms[0], rows)
    for coefficient, feature in zip(terms[1:], features.voxels, strict=True):
        term = resampled(coefficient, rows)
        term *= feature
        log_odds += term
    return log_odds


def cell_terms(
    parameters: Mapping[str, Any],
    cells: Any,
    summary: Any,
    product: Callable[[Any, Any], Any],
    rectified: Callable[[Any], Any],
) -> Any:
    """The network, for NumPy arrays and PyTorch tensors alike, so that training and use cannot differ.

    Every filter is symmetric and is applied alike along all three axes, so no flip or permutation matters.
    """
    state = product(parameters["cells"], cells.reshape(-1, CELLS**3))
    state += parameters["summary"] @ summary[:, None] + parameters["bias"]
    for block in range(BLOCKS):
        spread = product(parameters[f"to_filters{block}"], state)
        for _ in range(3):
            spread = spread.reshape(-1, CELLS, CELLS**2).swapaxes(1, 2) @ parameters[f"filters{block}"]
        hidden = product(parameters[f"to_hidden{block}"], state)
        hidden += spread.reshape(hidden.shape)
        hidden += parameters[f"from_mean{block}"] @ (state @ parameters["pool"]) + parameters[f"bias{block}"]
        state = state + product(parameters[f"from_hidden{block}"], rectified(hidden))
    return product(parameters["terms"], state).reshape(-1, CELLS, CELLS, CELLS)


def _product(matrix: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """matrix @ channels, in pieces too small for BLAS to wake its threads, which costs more than it saves."""
    result = np.empty((len(matrix), CELLS**3), np.float32)
    source, target = (array.reshape(len(array), CELLS, -1).swapaxes(0, 1) for array in (channels, result))
    np.matmul(matrix, source, out=target)
    return result


def _rectified(values: np.ndarray) -> np.ndarray:
    return values.clip(0, np.inf, out=values)
