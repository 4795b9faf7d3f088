"""Solves the walk's linear system."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lesionlrt.errors import ConvergenceError


def solve(
    weights: list[np.ndarray], inside: np.ndarray, outside: np.ndarray, progress: Callable[[float], None]
) -> np.ndarray:
    size = inside.size
    strides = [int(np.prod(inside.shape[axis + 1 :])) for axis in range(3)]
    edges = sum(
        sparse.diags_array(w.ravel()[: size - s].astype(float), offsets=s, shape=(size, size))
        for w, s, n in zip(weights, strides, inside.shape, strict=True)
        if n > 1
    )
    free = ~(inside | outside).ravel()
    rows = sparse.csr_array(edges + edges.T)[free]  # type: ignore[attr-defined]
    degree = rows.sum(axis=1)
    solution, failed = sparse.linalg.cg(
        sparse.diags_array(degree) - rows[:, free],
        rows @ inside.ravel(),
        M=sparse.diags_array(1 / degree),
        rtol=1e-5,
        callback=lambda _: progress(0.5),
    )
    if failed:
        raise ConvergenceError("The random walk did not converge. Try a smaller beta.")
    probability = inside.astype(np.float32)
    probability.ravel()[free] = solution.clip(0, 1)
    return probability
