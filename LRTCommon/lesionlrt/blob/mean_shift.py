"""Scale-space mean shift in N dimensions, for many points at once."""

import numpy as np

_CONVERGED_STEP = 0.01
_MAX_STEPS = 60


def mean_shift(intensities: np.ndarray, points: np.ndarray, variance: float) -> np.ndarray:
    """m = h∇L/L at each of (P, N) points, for intensities ≥ 0 and the kernel variance h.

    The kernel is separable, so the axes are summed out one by one. Each step carries the sums for L and
    for the gradient components of the axes done so far; the first is one matrix product for all points.
    """
    count = len(points)
    sums = intensities
    for axis, size in enumerate(intensities.shape):
        offsets = (np.arange(size) - points[:, axis, None]).astype(np.float32)
        # The floor keeps the products clear of denormal numbers, which are very slow.
        kernel = np.exp(np.maximum(offsets**2 / (-2 * variance), -25))
        kernels = np.stack([kernel, kernel * offsets], axis=1)
        if axis == 0:
            sums = kernels.reshape(-1, size) @ sums.reshape(size, -1)
        else:
            both = kernels[:, None] @ sums.reshape(count, axis + 1, size, -1)
            sums = np.concatenate([both[:, :, 0], both[:, :1, 1]], axis=1)
    sums = sums.reshape(count, -1).astype(float)
    return sums[:, 1:] / np.maximum(sums[:, :1], np.finfo(float).tiny)


def trajectories(intensities: np.ndarray, starts: np.ndarray, variance: float) -> np.ndarray:
    """The (steps + 1, P, N) positions of points that follow the mean shift. Converged points stay put."""
    path = [np.array(starts, dtype=float)]
    moving = np.arange(len(starts))
    while moving.size and len(path) <= _MAX_STEPS:
        points = path[-1].copy()
        shifts = mean_shift(intensities, points[moving], variance)
        points[moving] += shifts
        moving = moving[np.linalg.norm(shifts, axis=1) > _CONVERGED_STEP]
        path.append(points)
    return np.array(path)
