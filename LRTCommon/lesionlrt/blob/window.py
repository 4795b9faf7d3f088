"""A cube of the scan, resampled to a fixed number of cells: its cost is the same at any scale."""

from dataclasses import dataclass

import numpy as np

from lesionlrt.blob.gaussian import Gaussian
from lesionlrt.geometry import Grid
from lesionlrt.resampling import linear_rows, resampled
from lesionlrt.volume import Volume

SEARCH_CELLS = 16
OUTLINE_CELLS = 24
LARGE_OUTLINE_CELLS = 32
# A window reaches this far from a fit's centre, so that it shows the lesion's surroundings too.
_REACH_OF_RADIUS, _REACH_MARGIN_MM = 1.6, 2.0
# Of voxels much finer than the cells, this many a cell and axis are enough to average.
_VOXELS_PER_CELL = 1.5


def half_width_for(radius_mm: float, grid: Grid) -> float:
    """The half-width of the window that suits a lesion."""
    return _REACH_OF_RADIUS * radius_mm + max(_REACH_MARGIN_MM, grid.typical_spacing_mm)


def outline_cells_for(half_width_mm: float, grid: Grid) -> int:
    """More cells, where the usual number would blur detail that the scan holds."""
    coarse = 2 * half_width_mm / OUTLINE_CELLS > 1.25 * max(1.0, grid.typical_spacing_mm)
    return LARGE_OUTLINE_CELLS if coarse else OUTLINE_CELLS


@dataclass(frozen=True, eq=False)
class Window:
    """A cube along the grid's own axes, about an index."""

    grid: Grid
    center: np.ndarray
    half_width_mm: float
    cells: int

    @property
    def step_mm(self) -> float:
        return 2 * self.half_width_mm / self.cells

    @property
    def step(self) -> np.ndarray:
        """A cell's size in voxels, along each axis."""
        return self.step_mm / self.grid.spacing_mm

    @property
    def origin(self) -> np.ndarray:
        """The index of the first cell's centre."""
        return self.center - self.step * (self.cells - 1) / 2

    def in_image(self) -> np.ndarray:
        """The share of each cell that the scan covers."""
        k, j, i = (
            (np.clip(at + step / 2, -0.5, size - 0.5) - np.clip(at - step / 2, -0.5, size - 0.5)) / step
            for at, step, size in zip(self._cell_positions(), self.step, self.grid.shape, strict=True)
        )
        return (k[:, None, None] * j[:, None] * i).astype(np.float32)

    def sample(self, volume: Volume) -> np.ndarray:
        """The mean intensity in each cell, or NaN. Past the scan's border, its last voxels repeat."""
        box, matrices = [], []
        anchor = self.grid.nearest_voxel(self.center)
        for at, step, size, middle in zip(
            self._cell_positions(), self.step, self.grid.shape, anchor, strict=True
        ):
            stride, width = max(int(step / _VOXELS_PER_CELL + 1e-6), 1), max(step, 1)
            first = middle - int((middle - np.clip(at[0] - width, 0, middle)) / stride) * stride
            box.append(slice(first, int(np.clip(at[-1] + width, middle, size - 1)) + 1, stride))
            matrices.append(_averaging_matrix(np.arange(size)[box[-1]], at, width))
        values = volume.intensities(tuple(box))
        missing = np.isnan(values)
        # Averaging the excess over the lowest value keeps flat regions free of rounding noise.
        lowest = np.fmin.reduce(values, axis=None)
        values -= lowest
        if not missing.any():
            return lowest + resampled(values, matrices)
        coverage = resampled((~missing).astype(np.float32), matrices)
        values[missing] = 0
        return lowest + resampled(values, matrices) / np.where(coverage > 0.01, coverage, np.nan)

    def on_voxels(self, cell_values: np.ndarray, box: tuple[slice, ...]) -> np.ndarray:
        """Cell values interpolated at the voxels of a box."""
        rows = [linear_rows(np.r_[side], at) for at, side in zip(self._cell_positions(), box, strict=True)]
        return resampled(cell_values, rows)

    def gaussian_of(self, occupancy: np.ndarray) -> Gaussian:
        """The fit to a soft mask of cells, in the scan's indices."""
        return Gaussian.of_solid(occupancy).mapped(self.step, self.origin)

    def _cell_positions(self) -> np.ndarray:
        return self.origin[:, None] + self.step[:, None] * np.arange(self.cells)


def _averaging_matrix(sources: np.ndarray, targets: np.ndarray, width: float) -> np.ndarray:
    """Triangular weights: linear interpolation, widened to average where the targets are sparse."""
    distances = np.abs(np.clip(targets, sources[0], sources[-1])[:, None] - sources)
    weights = np.maximum(1 - distances / width, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
