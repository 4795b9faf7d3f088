"""A generated piece of lung with nodules, in Hounsfield units."""

import numpy as np
from scipy import ndimage

from lesionlrt.geometry import Grid, ras_from_lps
from lesionlrt.lesion import Lesion
from lesionlrt.phantoms.phantom import KnownLesion, Phantom
from lesionlrt.volume import Volume

LUNG_HU = -850.0
TISSUE_HU = 40.0
_GROUND_GLASS_HU = -560.0
_BLUR_MM = 0.5
_NOISE_HU = 25.0
# Centre, semi-axes and density: solid, wall-attached, ground-glass, and part-solid with its core.
_NODULES = (
    ((-14.0, 18.0, 4.0), (7.0, 5.5, 6.0), TISSUE_HU, None),
    ((33.0, 3.0, -4.0), (6.0, 6.5, 6.0), TISSUE_HU, None),
    ((-20.0, -17.0, -5.0), (7.5, 6.5, 6.5), _GROUND_GLASS_HU, None),
    ((9.0, -20.0, 6.0), (8.5, 7.5, 7.5), _GROUND_GLASS_HU, 0.45),
)
# Both ends and the radius.
_VESSELS = (
    ((-46.0, 0.0, 0.0), (-8.0, 2.0, 1.0), 2.0),
    ((-8.0, 2.0, 1.0), (18.0, 24.0, 6.0), 1.3),
    ((-8.0, 2.0, 1.0), (20.0, -5.0, -12.0), 1.2),
    ((-24.0, 1.0, 0.5), (-12.0, 34.0, 6.0), 0.9),
    ((-32.0, 1.0, 0.0), (-36.0, -30.0, 14.0), 1.1),
    ((6.0, 33.0, -30.0), (3.0, 28.0, 30.0), 1.0),
    ((-6.0, -36.0, -30.0), (-4.0, -33.0, 30.0), 0.9),
)


def ellipsoid_occupancy(grid: Grid, center_ras: np.ndarray, axes_ras: np.ndarray) -> np.ndarray:
    """The share of each voxel inside an ellipsoid whose semi-axes are the columns of `axes_ras`."""
    box = grid.box_around(center_ras, float(np.linalg.norm(axes_ras, 2)), margin=1)
    to_unit_ball = np.linalg.inv(axes_ras)
    voxels = (grid.ras_from_index(np.mgrid[box].T) - center_ras) @ to_unit_ball.T
    parts = ((np.indices((3, 3, 3)).reshape(3, -1).T - 1) / 3) @ (to_unit_ball @ grid.steps_ras).T
    radius2 = (voxels**2).sum(axis=-1, keepdims=True) + 2 * voxels @ parts.T + (parts**2).sum(axis=-1)
    occupancy = np.zeros(grid.shape, np.float32)
    occupancy[box] = (radius2 <= 1).mean(axis=-1).T
    return occupancy


def tube_occupancy(grid: Grid, start_ras: np.ndarray, end_ras: np.ndarray, radius_mm: float) -> np.ndarray:
    distance_mm = np.sqrt(grid.squared_distance_to_segment_mm2(start_ras, end_ras))
    return np.clip(0.5 + (radius_mm - distance_mm) / grid.spacing_mm.min(), 0, 1)


def scanned(
    values: np.ndarray, grid: Grid, blur_mm: float, noise: float, rng: np.random.Generator
) -> np.ndarray:
    """The values as a scanner would show them."""
    blurred = ndimage.gaussian_filter(values, blur_mm / grid.spacing_mm, mode="nearest")
    return blurred + noise * rng.standard_normal(grid.shape, np.float32)


def centered_grid(size_mm: np.ndarray, spacing_ijk_mm: np.ndarray) -> Grid:
    """An axial grid in LPS order, as CT is stored, about the origin."""
    size_ijk = np.ceil(size_mm / spacing_ijk_mm)
    ijk_to_ras = np.diag([*ras_from_lps(spacing_ijk_mm), 1])
    ijk_to_ras[:3, 3] = -ijk_to_ras[:3, :3] @ (size_ijk - 1) / 2
    return Grid(tuple(size_ijk[::-1]), ijk_to_ras)


def _known(truth: Lesion, center_ras: np.ndarray, semi_axes_mm: np.ndarray) -> KnownLesion:
    return KnownLesion(
        truth, center_ras, 0.5 * float(semi_axes_mm.min()), 1.4 * float(semi_axes_mm.max()) + 1.5
    )


def ball_phantom(
    diameter_mm: float,
    *,
    seed: int = 0,
    spacing_ijk_mm: tuple[float, float, float] = (0.7, 0.7, 1.25),
    blur_mm: float = _BLUR_MM,
    noise_hu: float = _NOISE_HU,
) -> Phantom:
    """One solid ball in plain lung, up to a millimetre off the origin."""
    rng = np.random.default_rng(seed)
    grid = centered_grid(np.full(3, 1.5 * diameter_mm + 14), np.array(spacing_ijk_mm))
    center_ras, semi_axes_mm = rng.uniform(-1, 1, 3), np.full(3, diameter_mm / 2)
    occupancy = ellipsoid_occupancy(grid, center_ras, np.diag(semi_axes_mm))
    hu = scanned(LUNG_HU + (TISSUE_HU - LUNG_HU) * occupancy, grid, blur_mm, noise_hu, rng)
    lesion = _known(Lesion.from_mask(grid, occupancy >= 0.5), center_ras, semi_axes_mm)
    return Phantom(Volume(hu, grid.ijk_to_ras), (lesion,))


def lung_phantom(seed: int = 0, *, growth: float = 1.0) -> Phantom:
    """Four nodules: solid, wall-attached, ground-glass and part-solid. `growth` scales their diameters."""
    grid = centered_grid(np.array([96.0, 84.0, 56.0]), np.array([0.75, 0.75, 1.25]))
    outside_lung_mm = np.sqrt(grid.squared_distance_mm2((-42.0, 0.0, 0.0))) - 80.0
    wall = np.clip(0.5 + outside_lung_mm / grid.spacing_mm.min(), 0, 1)
    solids = [wall, *(tube_occupancy(grid, np.array(a), np.array(b), radius) for a, b, radius in _VESSELS)]
    density = (TISSUE_HU - LUNG_HU) * np.max(solids, axis=0)

    lesions = []
    for center, semi_axes, density_hu, core_share in _NODULES:
        center_ras, axes_ras = np.array(center), growth * np.diag(semi_axes)
        occupancy = ellipsoid_occupancy(grid, center_ras, axes_ras)
        density = np.maximum(density, (density_hu - LUNG_HU) * occupancy)
        if core_share:
            core = ellipsoid_occupancy(grid, center_ras, core_share * axes_ras)
            density += (TISSUE_HU - density_hu) * core
        truth = Lesion.from_mask(grid, (occupancy >= 0.5) & (wall < 0.5))
        lesions.append(_known(truth, center_ras, growth * np.array(semi_axes)))

    hu = scanned(LUNG_HU + density, grid, _BLUR_MM, _NOISE_HU, np.random.default_rng(seed))
    return Phantom(Volume(np.rint(hu).astype(np.int16), grid.ijk_to_ras), tuple(lesions))
