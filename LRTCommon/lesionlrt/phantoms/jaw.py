"""Synthetic periapical lesions: a dark, lobed cavity about a root tip, in trabecular bone.

Tissues are painted with densities from 0 (soft tissue) to 1 (cortical bone), then blurred, shaded and made
noisy, and put on an arbitrary grey scale, as cone-beam scanners do. A seed fixes the anatomy at any spacing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lesionlrt.checks import positive_number
from lesionlrt.errors import InputError
from lesionlrt.geometry import Grid
from lesionlrt.lesion import Lesion
from lesionlrt.phantoms.phantom import KnownLesion, Phantom
from lesionlrt.volume import Volume
from lesionlrt.walk.spheres import spheres_about

_FIELD_MM = 32.0
_AIR = -0.7
# A lesion is put into a real jaw where a cube this wide is mostly bone.
_SITE_MM = 11.0
_SITE_BONE_SHARE = 0.75


def jaw_phantom(seed: int = 0, *, spacing_mm: float = 0.3) -> Phantom:
    """A 32 mm cube of jaw with one lesion, 7 to 13 mm across. The root is no part of the lesion."""
    rng = np.random.default_rng(seed)
    space = _Space.about(np.zeros(3), spacing_mm)
    radius_mm = rng.uniform(3.5, 6.0)
    density = _jaw(rng, space, radius_mm)
    return _scanned(rng, space, density, radius_mm)


def jaw_with_lesion(background: Volume, seed: int = 0, *, spacing_mm: float = 0.3) -> Phantom:
    """A 32 mm cube of a real jaw CT, resampled, with a synthetic lesion and root put into its bone."""
    rng = np.random.default_rng(seed)
    # Grey values may be uncalibrated, but most of a jaw crop is soft tissue and its top is cortex.
    soft, cortex = np.percentile(background.array[::2, ::2, ::2], [50, 99]).tolist()
    bone = (background.array > soft + 0.15 * (cortex - soft)).astype(np.float32)
    window = np.ceil(_SITE_MM / background.grid.spacing_mm).astype(int)
    sites = np.argwhere(ndimage.uniform_filter(bone, window, mode="constant") > _SITE_BONE_SHARE)
    if not len(sites):
        raise InputError("The background has no bone thick enough for a lesion. Use a CT of the jaws.")
    space = _Space.about(background.grid.ras_from_index(rng.choice(sites)), spacing_mm)
    to_background = np.linalg.solve(background.grid.steps_ras, space.grid.steps_ras)
    corner = background.grid.index_from_ras(space.grid.ras_from_index((0, 0, 0)))
    values = ndimage.affine_transform(
        background.array, to_background, corner, space.grid.shape, np.float32, order=1, mode="nearest"
    )
    return _scanned(rng, space, (values - soft) / np.float32(cortex - soft), rng.uniform(3.5, 5.0))


@dataclass(frozen=True)
class _Space:
    """A cubic grid, and each voxel's offset from its middle: along the jaw, across it, and up."""

    grid: Grid
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray

    @classmethod
    def about(cls, middle_ras: np.ndarray, spacing_mm: float) -> "_Space":
        spacing_mm = positive_number(spacing_mm, "The spacing")
        half = round(_FIELD_MM / 2 / spacing_mm)
        steps = np.arange(-half, half + 1, dtype=np.float32) * spacing_mm
        ijk_to_ras = np.diag([spacing_mm] * 3 + [1.0])
        ijk_to_ras[:3, 3] = middle_ras - half * spacing_mm
        z, y, x = np.ix_(steps, steps, steps)
        return cls(Grid((steps.size,) * 3, ijk_to_ras), x, y, z)

    def texture(self, rng: np.random.Generator, grain_mm: float) -> np.ndarray:
        """A smooth random field of unit variance."""
        knots = int(_FIELD_MM / grain_mm) + 1
        to_knot = np.linspace(0, knots - 1, self.x.size)[:, None] - np.arange(knots)
        kernel = np.exp(-(to_knot**2) / 0.8)
        kernel = (kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32)
        field = rng.standard_normal((knots,) * 3, np.float32)
        for _ in range(3):
            field = np.tensordot(field, kernel, (0, 1))
        return field


def _jaw(rng: np.random.Generator, space: _Space, radius_mm: float) -> np.ndarray:
    """A curved bar of trabecular bone in a cortex, with a nerve canal and sometimes a sinus."""
    x, y, z = space.x, space.y, space.z
    marrow = rng.uniform(0.0, 0.3)
    struts = np.clip(0.5 + rng.uniform(0.2, 1.2) * space.texture(rng, rng.uniform(0.35, 0.9)), 0, 1)
    density = marrow + rng.uniform(0.25, 0.6) * struts
    half_width_mm = radius_mm + rng.uniform(1.0, 5.0)
    # A lesion that lies off the jaw's middle breaches the cortex.
    across = y - rng.uniform(-3.0, 3.0) - rng.uniform(0, 0.012) * x**2
    depth_mm = half_width_mm * (1 - ((across / half_width_mm) ** 4 + (z / 15) ** 4) ** 0.25)
    density = np.where(depth_mm < rng.uniform(1.0, 2.2), np.float32(1), density)
    canal_mm = np.hypot(across - rng.uniform(-2, 2), z + radius_mm + rng.uniform(1.0, 5.0) + 0.05 * x)
    density[np.broadcast_to(canal_mm < 1.6, density.shape)] = 0.7
    density[(canal_mm < 1.2) | (depth_mm < 0)] = 0
    sinus_mm = np.sqrt((x - 6) ** 2 + y**2 + (z + radius_mm + rng.uniform(9, 12)) ** 2)
    if rng.random() < 0.25:
        density[sinus_mm < 10] = 0.9
        density[sinus_mm < 9.4] = 0
        density[sinus_mm < 8.5] = _AIR
    return density


def _cavity_depth_mm(rng: np.random.Generator, space: _Space, radius_mm: float) -> np.ndarray:
    """Roughly the distance inside the lesion's wall: an ellipsoid with lobes and a rough surface."""

    def ellipsoid(center: np.ndarray, radii: np.ndarray) -> np.ndarray:
        axes = zip((space.x, space.y, space.z), center.tolist(), radii.tolist(), strict=True)
        return float(radii.mean()) * (1 - np.sqrt(sum(((axis - at) / r) ** 2 for axis, at, r in axes)))

    depth_mm = ellipsoid(np.zeros(3), radius_mm * rng.uniform(0.75, 1.1, 3))
    for _ in range(rng.integers(0, 5)):
        direction = rng.standard_normal(3)
        center = direction / np.linalg.norm(direction) * radius_mm * rng.uniform(0.4, 0.7)
        depth_mm = np.maximum(depth_mm, ellipsoid(center, radius_mm * rng.uniform(0.4, 0.65, 3)))
    return depth_mm + rng.uniform(0.05, 0.4) * space.texture(rng, rng.uniform(2, 4))


def _scanned(rng: np.random.Generator, space: _Space, density: np.ndarray, radius_mm: float) -> Phantom:
    """Put a lesion and its root into `density`, and image the result."""
    depth_mm = _cavity_depth_mm(rng, space, radius_mm)
    rim_mm, rim_gain = rng.uniform(0.3, 0.9), rng.uniform(0.1, 0.4)
    if rng.random() < 0.35:
        rim = (depth_mm > -rim_mm) & (density > 0.05)
        density[rim] = np.minimum(density[rim] + rim_gain, 1)
    cavity = depth_mm > 0
    density[cavity] = (rng.uniform(-0.05, 0.1) + rng.uniform(0, 0.02) * space.texture(rng, 2.0))[cavity]

    above_tip_mm = space.z - radius_mm * rng.uniform(0.0, 0.75)
    lean_x, lean_y = rng.uniform(-0.25, 0.25, 2).tolist()
    off_axis_mm = np.hypot(space.x - lean_x * space.z, space.y - lean_y * space.z)
    root_mm = np.minimum(rng.uniform(0.7, 1.2) * np.sqrt(above_tip_mm.clip(0)), 3.2)
    ligament = (off_axis_mm < root_mm + rng.uniform(0, 0.3)) & (above_tip_mm > 0) & ~cavity
    density[ligament] = np.minimum(density[ligament], 0.15)
    root = off_axis_mm < root_mm
    density[root] = rng.uniform(0.8, 1.3)
    density[off_axis_mm < 0.22 * root_mm] = rng.choice([0.15, 2.5])  # pulp, or a root filling

    spacing_mm = float(space.grid.spacing_mm[0])
    slopes = rng.uniform(-0.005, 0.005, 3).tolist()
    blur_mm, noise = rng.uniform(0.12, 0.4), rng.uniform(0.02, 0.1)
    gain, offset = rng.uniform(500, 2500), rng.uniform(-300, 1200)
    truth = Lesion.from_mask(space.grid, cavity & ~root)
    known = KnownLesion(truth, *spheres_about(truth, rng.uniform(0.4, 0.8), rng.uniform(1.1, 1.7)))
    image = ndimage.gaussian_filter(density, blur_mm / spacing_mm, output=np.float32)
    image += slopes[0] * space.x + slopes[1] * space.y + slopes[2] * space.z
    grain_voxels = rng.uniform(0.2, 0.7)
    grain = ndimage.gaussian_filter(rng.standard_normal(image.shape, np.float32), grain_voxels)
    image += grain * (noise / grain.std())
    return Phantom(Volume(np.rint(image * gain + offset).astype(np.int16), space.grid.ijk_to_ras), (known,))
