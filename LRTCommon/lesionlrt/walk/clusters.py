"""Groups of voxels that are tied to each other far more strongly than to anything else.

Such a group moves almost freely, so it can be far from its answer while its residual is tiny. Correcting
each as a whole speeds the solve, and makes the size of a step a fair measure of the error that is left.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lesionlrt.walk.progress import Progress

_STRENGTHS = (5e-2, 3e-3, 2e-4)
# A group whose outer edges are a larger share of its weight than this needs no help.
_MAX_OUTER_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Clusters:
    """Which of the `red` voxels belong to each group, and the weight of the edges that leave it."""

    red: np.ndarray
    members: sparse.csr_array
    groups: sparse.csr_array
    outer_weight: np.ndarray

    def add_correction(self, residual: np.ndarray, step: np.ndarray) -> None:
        step[self.red] += self.groups @ (self.members @ residual[self.red] / self.outer_weight)


def weak_clusters(
    couplings: dict[int, np.ndarray], degree: np.ndarray, progress: Progress
) -> Clusters | None:
    """The connected components above each of several edge strengths, each level built on the one before."""
    if not any(((edges > 0) & (edges < _STRENGTHS[0])).any() for edges in couplings.values()):
        return None
    lowers = [np.flatnonzero(coupling).astype(np.int32) for coupling in couplings.values()]
    weight = np.concatenate(
        [coupling[lower] for coupling, lower in zip(couplings.values(), lowers, strict=True)]
    )
    upper = np.concatenate([lower + stride for stride, lower in zip(couplings, lowers, strict=True)])
    lower = np.concatenate(lowers)
    red_labels = np.arange(0, len(degree), 2)
    total = outer = degree
    rows, columns, outer_weights = [], [], []
    for strength in progress.over(_STRENGTHS):
        strong = weight > strength
        links = sparse.coo_array((weight[strong], (lower[strong], upper[strong])), shape=(len(total),) * 2)
        count, labels = connected_components(links, directed=False)
        lower, upper, red_labels = labels[lower], labels[upper], labels[red_labels]
        within = lower == upper
        total = np.bincount(labels, total, count)
        outer = np.bincount(labels, outer, count) - 2 * np.bincount(lower[within], weight[within], count)
        lower, upper, weight = lower[~within], upper[~within], weight[~within]
        weak = (outer < _MAX_OUTER_SHARE * total) & (np.bincount(labels) > 1)
        red = np.flatnonzero(weak[red_labels])
        rows.append((np.cumsum(weak) - 1 + sum(map(len, outer_weights)))[red_labels[red]])
        columns.append(red)
        outer_weights.append(outer[weak])
    red, column = np.unique(np.concatenate(columns), return_inverse=True)
    if not red.size:
        return None
    outer_weight = np.concatenate(outer_weights).astype(np.float32)
    ones = np.ones(len(column), np.float32)
    members = sparse.csr_array((ones, (np.concatenate(rows), column)), shape=(len(outer_weight), len(red)))
    return Clusters(red, members, members.T.tocsr(), outer_weight)
