"""What the prior sees of a region, free of the intensity unit, the lesion's size and the axis order."""

from dataclasses import dataclass

import numpy as np

from lesionlrt.resampling import gaussian_rows, resampled
from lesionlrt.walk.region import Region

CELLS = 16
# The cells' centres along an axis, in outer radii. They crowd toward the middle, where the lesion is.
_EVEN = np.linspace(-1, 1, CELLS)
CELL_POSITIONS = 0.66 * _EVEN + 0.29 * _EVEN**3
_CELL_WIDTHS = np.gradient(CELL_POSITIONS)


@dataclass(frozen=True, eq=False)
class Features:
    """The prior's inputs.

    Attributes
    ----------
    contrast : the mean difference, near the centre, from the inner sphere's grey value.
    voxels : (5, *region shape). The first two are the sharp and the smooth `shade`: 0 at the inner sphere's
        grey value, and about 1 in the surroundings, whether they are darker or brighter.
    cells : (8, 16, 16, 16). The means of `voxels` over each cell, and where it lies between the spheres.
    summary : the polarity, the spheres' ratio and the voxels' size.
    cell_positions : for each axis, the cells' indices in the region.
    """

    contrast: float
    voxels: np.ndarray
    cells: np.ndarray
    summary: np.ndarray
    cell_positions: np.ndarray

    @property
    def shade(self) -> np.ndarray:
        return self.voxels[1]


def features_of(region: Region) -> Features:
    grid, (center_ras, inner_mm, outer_mm) = region.grid, region.spheres
    center = grid.index_from_ras(center_ras)
    reach = outer_mm * grid.reach_per_mm
    stacked_spacing_mm = grid.spacing_mm[np.array(grid.shape) > 1]
    finest_mm = stacked_spacing_mm.min()

    voxels = np.empty((5, *grid.shape), np.float32)
    sharp, smooth, like_sharp, like_smooth, roughness = voxels
    contrast, polarity = _write_shade(region, center, reach, out=sharp)
    sigmas = np.maximum(finest_mm / grid.spacing_mm, 0.1)
    smooth[:] = resampled(
        sharp, [gaussian_rows(np.arange(n), n, s) for n, s in zip(grid.shape, sigmas, strict=True)]
    )
    for shade, likeness, width in ((sharp, like_sharp, 0.6), (smooth, like_smooth, 0.3)):
        np.square(shade, out=likeness)
        likeness += width**2
        np.divide(width**2, likeness, out=likeness)
    np.subtract(sharp, smooth, out=roughness)
    np.abs(roughness, out=roughness)
    roughness *= 4

    positions = center[:, None] + reach[:, None] * CELL_POSITIONS
    cell_sigmas = np.maximum(0.35 * reach[:, None] * _CELL_WIDTHS, 0.4)
    means = resampled(
        voxels, [gaussian_rows(*axis) for axis in zip(positions, grid.shape, cell_sigmas, strict=True)]
    )
    radius = _cell_radii(grid.steps_ras * reach / outer_mm)
    inner = max(inner_mm, finest_mm / 2) / outer_mm
    place = np.stack([2 * radius - 1, np.tanh(4 * (radius - 1)), np.tanh(np.log(radius / inner) - 0.7)])
    summary = [
        polarity,
        np.log(inner) + 1.7,
        np.log(outer_mm / finest_mm) - 3,
        np.log(stacked_spacing_mm.max() / finest_mm),
    ]
    return Features(
        contrast,
        voxels,
        np.concatenate([means, place], dtype=np.float32),
        np.array(summary, np.float32),
        positions,
    )


def _write_shade(
    region: Region, center: np.ndarray, reach: np.ndarray, out: np.ndarray
) -> tuple[float, float]:
    """Write the sharp shade. Return the contrast, and 1 for a bright lesion or −1 for a dark one."""
    nearby = [gaussian_rows(center[[a]], n, max(0.4 * reach[a], 0.5)) for a, n in enumerate(out.shape)]
    np.subtract(np.median(region.values[region.inside]), region.values, out=out)
    contrast = float(resampled(np.abs(out), nearby).item() or np.abs(out).max())
    out /= 2 * contrast
    # Saturation keeps metal, calcium and air from dominating any mean.
    np.tanh(out, out=out)
    polarity = 1.0 if resampled(out, nearby).item() >= 0 else -1.0
    out *= 2 * polarity
    return contrast, polarity


def _cell_radii(axes: np.ndarray) -> np.ndarray:
    """Each cell's distance from the centre, given the three half-axes of the cells' box as columns."""
    offsets = np.ix_(*[CELL_POSITIONS.astype(np.float32)] * 3)
    gram = (axes.T @ axes).tolist()
    return np.sqrt(
        sum((1 + (a != b)) * gram[a][b] * offsets[a] * offsets[b] for a in range(3) for b in range(a + 1))
    )
