"""Groups of voxels that are tied to each other far more strongly than to anything else.

Such a group moves almost freely, so it can be far from its answer while its residual is tiny. Correcting
each as a whole speeds the solve, and makes the size of a step a fair measure of the error that is left.
"""

import numpy as np
from scipy import sparse

from lesionlrt.walk.progress import Progress

_STRENGTHS = (5e-2, 3e-3, 2e-4)
# A group whose outer edges are a larger share of its weight than this needs no help.
_MAX_OUTER_SHARE = 0.1


class Clusters:
    """The red voxels of each group, one group to a row, and the weight of the edges that leave it."""

    def __init__(self, members: sparse.csr_array, outer_weight: np.ndarray) -> None:
        self._sum_over_groups, self._spread_over_members = members, members.T
        self._outer_weight = outer_weight.astype(np.float32)

    def correction(self, residual: np.ndarray) -> np.ndarray:
        return self._spread_over_members @ (self._sum_over_groups @ residual / self._outer_weight)


def weak_clusters(
    couplings: dict[int, np.ndarray], degree: np.ndarray, progress: Progress
) -> Clusters | None:
    """The connected components above each of several edge strengths, each level built on the one before.

    `couplings` holds, for each flat stride, the weight from every voxel to the one that far ahead.
    """
    if not any(((edges > 0) & (edges < _STRENGTHS[0])).any() for edges in couplings.values()):
        return None
    from scipy.sparse.csgraph import connected_components  # slow to import, and the default walk needs none

    lowers = [np.flatnonzero(edges).astype(np.int32) for edges in couplings.values()]
    weight = np.concatenate([edges[lower] for edges, lower in zip(couplings.values(), lowers, strict=True)])
    upper = np.concatenate([lower + stride for stride, lower in zip(couplings, lowers, strict=True)])
    lower = np.concatenate(lowers)
    red_labels = np.arange(0, len(degree), 2)
    total = outer = degree
    members, outer_weights = [], []
    for strength in _STRENGTHS:
        progress(0)
        strong = weight > strength
        links = sparse.csr_array((weight[strong], (lower[strong], upper[strong])), shape=(len(total),) * 2)
        progress(0)
        count, labels = connected_components(links, directed=False)
        lower, upper, red_labels = labels[lower], labels[upper], labels[red_labels]
        progress(0)
        within = lower == upper
        total, outer_of_parts = np.bincount(labels, total, count), np.bincount(labels, outer, count)
        outer = outer_of_parts - 2 * np.bincount(lower[within], weight[within], count)
        lower, upper, weight = lower[~within], upper[~within], weight[~within]
        # A group that is tied down about as firmly as its parts were has been dealt with through them.
        weak = (outer < _MAX_OUTER_SHARE * total) & (outer < outer_of_parts / 2)
        red = np.flatnonzero(weak[red_labels]).astype(np.int32)
        group = (np.cumsum(weak, dtype=np.int32) - 1)[red_labels[red]]
        members.append(
            sparse.csr_array(
                (np.ones(len(red), np.float32), (group, red)), shape=(weak.sum(), len(red_labels))
            )
        )
        outer_weights.append(outer[weak])
    return Clusters(sparse.vstack(members, format="csr"), np.concatenate(outer_weights))
