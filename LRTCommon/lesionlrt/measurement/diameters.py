"""Caliper measurements of a mask.

The outline runs midway between the voxels inside and outside, as a marching-cubes surface does, and
every caliper ends on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from lesionlrt.geometry import Grid

# Up to this many points are compared pair by pair.
_BLOCK = 150
_BOUNDING_DIRECTIONS = 24
_SHORT_AXIS_LINES = 64
_TIE_MM = 1e-4

Point = tuple[float, ...]


@dataclass(frozen=True)
class Caliper:
    start_ras: Point
    end_ras: Point

    @classmethod
    def between(cls, ends_ras: np.ndarray) -> "Caliper":
        return cls(*(tuple(end) for end in ends_ras.tolist()))

    @property
    def length_mm(self) -> float:
        return float(np.linalg.norm(np.subtract(self.end_ras, self.start_ras)))


def largest_extent(mask: np.ndarray, grid: Grid) -> Caliper:
    """The longest caliper in any direction, across a mask that is not empty."""
    corners = _corner_voxels(mask, along=(0, 1)) @ grid.steps_ras.T
    ends = _farthest_pairs(_face_centers(corners, grid.steps_ras.T)) + grid.ras_from_index(np.zeros(3))
    return _first_in_ras(ends)


def in_plane_axes(mask: np.ndarray, grid: Grid) -> tuple[Caliper, Caliper]:
    """The longest caliper within any slice `mask[k]`, and the longest one at right angles to it there."""
    plane = np.linalg.qr(grid.steps_ras[:, 1:])[0]
    steps = grid.steps_ras[:, 1:].T @ plane
    corners = _corner_voxels(mask, along=(1,))
    corners = corners[np.argsort(corners[:, 0], kind="stable")]
    slices, starts = np.unique(corners[:, 0], return_index=True)
    points = corners[:, 1:] @ steps
    stops = [*starts[1:], len(points)]

    found: list[tuple[float, int, np.ndarray]] = []
    for n in _slices_that_may_be_longest(points, starts, steps):
        pairs = _farthest_pairs(_face_centers(points[starts[n] : stops[n]], steps))
        found.append((float(np.linalg.norm(pairs[0, 0] - pairs[0, 1])), int(slices[n]), pairs))
    longest_mm = max(length for length, _, _ in found)
    tied = {k: pairs for length, k, pairs in found if length > longest_mm - _TIE_MM}
    # Ties are broken by anatomy alone, so that the order in which voxels are stored does not matter.
    areas = {k: np.count_nonzero(mask[k]) for k in tied}
    widest = sorted(
        (k for k in tied if areas[k] == max(areas.values())), key=lambda k: k * grid.steps_ras[2, 0]
    )
    k = widest[len(widest) // 2]
    long_axis = _first_in_ras(tied[k] @ plane.T + grid.ras_from_index([k, 0, 0]))
    return long_axis, _perpendicular_axis(mask[k], grid, long_axis)


def _corner_voxels(mask: np.ndarray, along: tuple[int, ...]) -> np.ndarray:
    """The ends of rows that stand out from their neighbours `along` some axes: all that a hull needs."""
    used = mask.any(axis=2)
    corners = []
    for rows, origin, sign in ((mask, 0, 1), (mask[:, :, ::-1], mask.shape[2] - 1, -1)):
        depth = np.full(np.add(used.shape, 2), np.inf)
        inner = depth[1:-1, 1:-1]
        np.copyto(inner, rows.argmax(axis=2), where=used)
        kept = used & (depth[1:-1, :-2] + depth[1:-1, 2:] > 2 * inner)
        if 0 in along:
            kept &= depth[:-2, 1:-1] + depth[2:, 1:-1] > 2 * inner
        corners.append(np.column_stack([*np.nonzero(kept), origin + sign * inner[kept]]))
    return np.concatenate(corners)


def _face_centers(centers: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return (centers[:, None] + np.concatenate([steps, -steps]) / 2).reshape(-1, centers.shape[1])


def _slices_that_may_be_longest(points: np.ndarray, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A slice's widths in a fan of directions bound its longest diameter from both sides."""
    angles = np.linspace(0, np.pi, _BOUNDING_DIRECTIONS, endpoint=False)
    directions = np.array([np.cos(angles), np.sin(angles)])
    along = points @ directions
    spans = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
    widths = (spans + np.abs(steps @ directions).max(axis=0)).max(axis=1)
    return np.flatnonzero(widths >= widths.max() * np.cos(angles[1] / 2) - _TIE_MM)


def _farthest_pairs(points: np.ndarray) -> np.ndarray:
    """Every pair that ties for the largest distance, in both orders: (pairs, 2, dimensions)."""
    known_mm = cdist(points[[cdist(points[:1], points).argmax()]], points).max()
    points = _may_reach(points, points, known_mm)
    blocks = [points]
    if len(points) > _BLOCK:
        # Joggling lets Qhull take points that all lie in one plane.
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
        # A tree's order puts neighbours together, and few points can be the farthest from a small patch.
        blocks = np.array_split(points[KDTree(points).indices], len(points) // _BLOCK + 1)
    pairs = []
    for block in blocks:
        far = _may_reach(points, block, known_mm)
        distances = cdist(block, far)
        known_mm = distances.max(initial=known_mm)
        here, there = np.nonzero(distances >= known_mm - _TIE_MM)
        pairs.append(np.stack([block[here], far[there]], axis=1))
    ends = np.concatenate(pairs)
    return ends[np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) >= known_mm - _TIE_MM]


def _may_reach(points: np.ndarray, targets: np.ndarray, distance_mm: float) -> np.ndarray:
    """The points that can lie as far as `distance_mm` from one of the targets."""
    center = [(targets.max(axis=0) + targets.min(axis=0)) / 2]
    return points[cdist(center, points)[0] + cdist(center, targets).max() >= distance_mm - _TIE_MM]


def _first_in_ras(pairs_ras: np.ndarray) -> Caliper:
    offsets = (pairs_ras - pairs_ras.min(axis=(0, 1))).reshape(-1, 6)
    return Caliper.between(pairs_ras[np.lexsort(offsets.round(3).T)[0]])


def _perpendicular_axis(section: np.ndarray, grid: Grid, long_axis: Caliper) -> Caliper:
    """The longest chord from outline to outline, across any cavity, at right angles to the long axis."""
    start, end, length_mm = np.array(long_axis.start_ras), np.array(long_axis.end_ras), long_axis.length_mm
    across = np.cross(np.cross(*grid.steps_ras.T[1:]), end - start)
    across /= np.linalg.norm(across)
    # From the middle outward, so that the most central of equally long chords is taken.
    fractions = (np.arange(1, _SHORT_AXIS_LINES) / _SHORT_AXIS_LINES)[:, None]
    feet = (start + fractions * (end - start))[np.argsort(np.abs(fractions[:, 0] - 0.5), kind="stable")]
    # One more line runs through the voxel at the start, so that not even two far specks are missed.
    k = round(grid.index_from_ras(start)[0])
    voxels = grid.ras_from_index(np.insert(np.argwhere(section), 0, k, axis=1))
    feet = np.vstack([feet, voxels[cdist([start], voxels).argmin()]])
    step_mm = grid.spacing_mm[1:].min() / 2
    reach = int(length_mm / step_mm) + 4
    offsets_mm = np.arange(-reach, reach + 1) * step_mm

    feet_index = grid.index_from_ras(feet)
    across_index = grid.index_from_ras(feet[0] + across) - feet_index[0]
    samples = feet_index.T[1:, :, None] + across_index[1:, None, None] * offsets_mm
    level = ndimage.map_coordinates(np.pad(section, 1).astype(float), samples + 1, order=1) - 0.5
    crossed = (level >= 0).any(axis=1)
    feet, level = feet[crossed], level[crossed]
    low_mm = offsets_mm[0] + step_mm * _first_crossing(level)
    high_mm = offsets_mm[-1] - step_mm * _first_crossing(level[:, ::-1])
    best = np.argmax(high_mm - low_mm > (high_mm - low_mm).max() - _TIE_MM)
    return Caliper.between(feet[best] + np.outer([low_mm[best], high_mm[best]], across))


def _first_crossing(level: np.ndarray) -> np.ndarray:
    """Where each row first rises through zero, between samples."""
    rows, inside = np.arange(len(level)), (level >= 0).argmax(axis=1)
    return inside - level[rows, inside] / (level[rows, inside] - level[rows, inside - 1])
