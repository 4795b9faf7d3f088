"""Solves the walk's linear system by conjugate gradients on half of the voxels.

With odd row and column counts, voxels at even flat indices (red) touch only those at odd ones (black). The
black voxels are eliminated, which halves both the vectors and the iterations, and the couplings form six
diagonals that need no index arrays. Iterations run in float32; the residual is renewed in float64.
"""

import numpy as np
from scipy import sparse

from lesionlrt.errors import ConvergenceError
from lesionlrt.walk.clusters import weak_clusters
from lesionlrt.walk.graph import Graph, ends
from lesionlrt.walk.progress import Progress

# The solve ends when no voxel's next correction exceeds a tolerance. One voxel counts for more in a small
# mask, so that grows with the number of unknowns, between two bounds.
_TOLERANCE_PER_UNKNOWN = 4e-11
_TOLERANCE_BOUNDS = (5e-8, 1e-5)
MAX_ITERATIONS = 5000
_RENEWAL_DROP = 1e-2


def solve(graph: Graph, progress: Progress) -> np.ndarray:
    """The probability, at every voxel, that a walker from there ends inside."""
    system = _RedSystem(graph, progress.stage(0, 0.2))
    red = _conjugate_gradients(system, progress.stage(0.2, 1))
    probability = system.completed(red)
    if not (probability.min() > -0.01 and probability.max() < 1.01):
        raise _not_converged()
    return np.where(graph.inside, np.float32(1), probability.clip(0, 1))


class _RedSystem:
    """The Schur complement on the red voxels. Seeds stay in the vectors, uncoupled and at 0."""

    def __init__(self, graph: Graph, progress: Progress) -> None:
        self.shape = graph.inside.shape
        self.odd_shape = tuple(length | 1 for length in self.shape)
        self.voxels = tuple(map(slice, self.shape))
        free = ~(graph.inside | graph.outside)
        degree, source = np.zeros((2, *self.odd_shape))
        degree[self.voxels] = graph.trust
        source[self.voxels] = graph.trust * graph.prior
        couplings = {}
        for axis, weight in enumerate(progress.over(graph.weights)):
            if weight.size:
                lower, upper = ends(axis)
                for here, there in ((lower, upper), (upper, lower)):
                    degree[self.voxels][here] += weight
                    source[self.voxels][here] += weight * graph.inside[there]
                coupling = np.zeros(self.odd_shape, np.float32)
                np.multiply(weight, free[lower] & free[upper], out=coupling[self.voxels][lower])
                couplings[int(np.prod(self.odd_shape[axis + 1 :]))] = coupling.ravel()
        source[self.voxels] *= free
        degree[degree == 0] = 1
        degree, source = degree.ravel(), source.ravel()
        self.red_from_black, self.black_from_red = (_coupling_matrix(couplings, colour) for colour in (1, 0))
        self.red_degree, self.black_degree = degree[0::2], degree[1::2]
        self.red_source, self.black_source = source[0::2], source[1::2]
        self.red_degree32 = self.red_degree.astype(np.float32)
        self.black_inverse32 = 1 / self.black_degree.astype(np.float32)
        guess = np.zeros(self.odd_shape)
        np.multiply(graph.prior, free, out=guess[self.voxels])
        self.guess = guess.ravel()[0::2].copy()

        self.tolerance = float(np.clip(_TOLERANCE_PER_UNKNOWN * np.count_nonzero(free), *_TOLERANCE_BOUNDS))
        # A prior ties every voxel down, so that no group can float.
        self.clusters = None if graph.trust else weak_clusters(couplings, degree, progress.stage(1, 1))

    def times(self, red: np.ndarray) -> np.ndarray:
        black = self.black_from_red @ red
        black *= self.black_inverse32
        product = self.red_degree32 * red
        product -= self.red_from_black @ black
        return product

    def black(self, red: np.ndarray) -> np.ndarray:
        return (self.black_source + self.black_from_red @ red) / self.black_degree

    def residual(self, red: np.ndarray) -> np.ndarray:
        return (self.red_source + self.red_from_black @ self.black(red) - self.red_degree * red).astype(
            np.float32
        )

    def preconditioned(self, residual: np.ndarray) -> np.ndarray:
        step = residual / self.red_degree32
        if self.clusters is not None:
            step += self.clusters.correction(residual)
        return step

    def completed(self, red: np.ndarray) -> np.ndarray:
        both = np.empty(self.odd_shape, np.float32)
        both.ravel()[0::2], both.ravel()[1::2] = red, self.black(red)
        return both[self.voxels]


def _coupling_matrix(couplings: dict[int, np.ndarray], colour: int) -> sparse.dia_array:
    """The edges from the voxels of one colour (0 red, 1 black), as columns, to those of the other."""
    size = len(next(iter(couplings.values())))
    rows, columns = (size + colour) // 2, (size + 1 - colour) // 2
    diagonals, offsets = np.zeros((2 * len(couplings), columns), np.float32), []
    for (stride, coupling), forward, backward in zip(
        couplings.items(), diagonals[0::2], diagonals[1::2], strict=True
    ):
        ahead, behind = stride // 2 + colour, stride // 2 + 1 - colour
        forward[:] = coupling[colour::2]
        backward[behind:] = coupling[1 - colour :: 2][: columns - behind]
        offsets += [-ahead, behind]
    return sparse.dia_array((diagonals, offsets), shape=(rows, columns))


def _conjugate_gradients(system: _RedSystem, progress: Progress) -> np.ndarray:
    solution = system.guess
    change, direction = np.zeros((2, len(solution)), np.float32)
    residual = system.residual(solution)
    step = system.preconditioned(residual)
    first_error = renewed_error = error = _largest(step)
    last_energy, done = np.inf, 0.0
    for _ in range(MAX_ITERATIONS):
        if error <= system.tolerance:
            return solution
        done = max(done, np.log(first_error / error) / np.log(first_error / system.tolerance))
        progress(float(done))
        energy = float(residual @ step)
        direction *= energy / last_energy
        direction += step
        product = system.times(direction)
        curvature = float(direction @ product)
        if not curvature > 0:
            break
        product *= energy / curvature
        residual -= product
        change += energy / curvature * direction
        last_energy = energy
        step = system.preconditioned(residual)
        error = _largest(step)
        if error <= max(system.tolerance, _RENEWAL_DROP * renewed_error):
            solution += change
            change[:] = 0
            residual = system.residual(solution)
            step = system.preconditioned(residual)
            renewed_error = error = _largest(step)
    raise _not_converged()


def _largest(vector: np.ndarray) -> float:
    return float(max(vector.max(), -vector.min()))


def _not_converged() -> ConvergenceError:
    return ConvergenceError("The random walk did not converge. Try a smaller beta or a smaller outer sphere.")
