"""Random lesions in random clutter, so that the walk's prior leans on no one anatomy."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionlrt import Volume
from lesionlrt.resampling import resampled


class Scene:
    """A grid with coordinates in lesion radii, and random shapes on it."""

    def __init__(self, rng, radius_voxels, thickness):
        self.rng, self.spacing = rng, np.array([thickness, 1, 1]) / radius_voxels
        self.axes = [np.arange(-2.6, 2.6, step, dtype=np.float32) for step in self.spacing]
        self.coordinates = np.ix_(*self.axes)

    def direction(self):
        return Rotation.random(random_state=self.rng).apply([1, 0, 0])

    def along(self, direction, origin=(0, 0, 0)):
        return sum(
            float(d) * (x - float(o)) for d, x, o in zip(direction, self.coordinates, origin, strict=True)
        )

    def turned(self, origin=(0, 0, 0)):
        return [self.along(row, origin) for row in Rotation.random(random_state=self.rng).as_matrix()]

    def texture(self, grain):
        knots = np.arange(-2.6 - grain, 2.6 + grain, grain)
        rows = [np.exp(-np.minimum(((axis[:, None] - knots) / grain) ** 2 / 0.9, 20)) for axis in self.axes]
        rows = [(row / np.linalg.norm(row, axis=1, keepdims=True)).astype(np.float32) for row in rows]
        return resampled(self.rng.standard_normal((len(knots),) * 3, np.float32), rows)

    def ellipsoid(self, origin, radii):
        scaled = sum((x / float(r)) ** 2 for x, r in zip(self.turned(origin), radii, strict=True))
        return float(np.mean(radii)) * (1 - np.sqrt(scaled))

    def lobed(self):
        rng = self.rng
        depth = self.ellipsoid((0, 0, 0), np.exp(rng.uniform(0, 0.22) * rng.standard_normal(3).clip(-2, 2)))
        for _ in range(rng.choice([0, 0, 1, 2, 4])):
            lobe = self.ellipsoid(self.direction() * rng.uniform(0.3, 0.8), rng.uniform(0.4, 0.75, 3))
            depth = np.maximum(depth, lobe)
        return depth + rng.uniform(0, 0.24) * self.texture(rng.uniform(0.45, 1.0))

    def tube(self, distance, radius):
        u, v, w = self.turned()
        return np.hypot(u - distance - self.rng.uniform(-0.1, 0.1) * w**2, v) < radius


def _in_bone(scene):
    """A cavity (0) in spongy bone (about 1), with a root, a cortex and what lies beyond."""
    rng = scene.rng
    sponge = scene.texture(max(rng.uniform(0.06, 0.3), 1.2 * scene.spacing.min())) + rng.uniform(-0.3, 1)
    struts = np.clip(0.5 + sponge * np.exp(rng.uniform(-2.3, 1.3)), 0, 1)
    marrow = rng.uniform(0.05, 0.9)
    image = marrow + (1.4 - marrow) * struts
    dense, soft = rng.uniform(1.4, 4.2), rng.choice([0, rng.uniform(-0.4, 0.4)])
    depth = scene.lobed()
    if rng.random() < 0.25:
        image[depth > -rng.uniform(0.05, 0.2)] = rng.uniform(1.1, dense)
    if rng.random() < 0.3:
        image[scene.tube(rng.uniform(1, 1.9), rng.uniform(0.15, 0.35))] = soft
    u, v, w = scene.turned()
    bone_depth = np.full_like(u, 9)
    for side in (u, -u, v)[: rng.choice([0, 1, 1, 2, 2, 2, 3])]:
        bend = rng.uniform(0, 0.25) * w**2 * rng.integers(2)
        bone_depth = np.minimum(bone_depth, rng.uniform(0.6, 2.1) - side - bend)
    image[bone_depth < rng.uniform(0.1, 0.5)] = dense
    image[bone_depth < 0] = soft
    if rng.random() < 0.25:
        image[bone_depth < -rng.uniform(0, 0.8)] = -rng.uniform(1, 3)
    cavity = (depth > 0) & (bone_depth > rng.choice([-9, -9, 0]))
    image[cavity] = (rng.uniform(0, 0.08) * scene.texture(rng.uniform(0.2, 0.8)))[cavity]
    mask = cavity.copy()
    for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2])):
        u, v, w = scene.turned(rng.normal(0, 0.13, 3))
        height = (w - rng.uniform(-0.1, 0.85)).clip(0)
        width = np.minimum(rng.uniform(0.2, 0.6) * height ** rng.uniform(0.1, 0.9), rng.uniform(0.25, 0.8))
        off_axis = np.hypot(u, v)
        if rng.random() < 0.3:
            image[(off_axis < width + 0.06) & (height > 0) & ~cavity] = 0.2
        image[off_axis < width] = dense * rng.uniform(0.9, 1.6)
        if rng.random() < 0.5:
            image[off_axis < 0.25 * width] = rng.choice([0.2, 3 * dense])
        mask &= off_axis >= width
    return image, mask, cavity


def _in_the_open(scene):
    """A blob (0) on a plain or gently textured ground (1), perhaps by a wall or vessels of its own shade."""
    rng = scene.rng
    mask = scene.lobed() > 0
    image = 1 + rng.choice([0, rng.uniform(0, 0.2)]) * scene.texture(rng.uniform(0.2, 1))
    like = rng.choice([0, rng.uniform(-1.5, 0.3)])
    for _ in range(rng.choice([0, 0, 1, 3])):
        image[scene.tube(rng.uniform(0, 2), rng.uniform(0.1, 0.35))] = like
    if rng.random() < 0.3:
        u, v, w = scene.turned()
        wall = u + rng.uniform(0, 0.08) * (v**2 + w**2) > rng.uniform(0.6, 1.6)
        image[wall], mask[wall] = like, False
    image[mask] = 0
    return image, mask, mask


def random_scan(rng):
    """A volume, its lesion, and the region that someone might draw spheres for, which may hold a root."""
    in_bone = rng.random() < 0.75
    radius_voxels = np.exp(rng.uniform(*np.log((7, 22) if in_bone else (3, 18))))
    thickness = 1 if rng.random() < 0.8 else rng.uniform(1, min(4, radius_voxels / 2))
    scene = Scene(rng, radius_voxels, thickness)
    image, mask, drawn = (_in_bone if in_bone else _in_the_open)(scene)
    image = ndimage.gaussian_filter(
        image, rng.uniform(0.2, 0.8 + radius_voxels / 20) / np.array([thickness, 1, 1])
    )
    if in_bone or rng.random() < 0.7:
        image += rng.uniform(0, 0.12) * scene.along(scene.direction()) + rng.uniform(0, 0.06) * scene.texture(
            2
        )
        noise = ndimage.gaussian_filter(rng.standard_normal(image.shape, np.float32), rng.uniform(0, 0.9))
        image += noise * (rng.uniform(0.01, 0.15 + radius_voxels / 70) / noise.std())
    sign = 1 if rng.random() < (0.9 if in_bone else 0.3) else -1
    return Volume(sign * image, np.diag([1, 1, thickness, 1])), mask, drawn if rng.random() < 0.25 else mask
