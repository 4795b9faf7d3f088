"""Structures drawn into a real nodule's window, for the situations that the training sets seldom show.

Each takes the window's values in HU, and `inside`, the nodule's cells.
"""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from Testing.training.sources import LUNG_BELOW_HU


def lung_level(values):
    lung = values[::2, ::2, ::2]
    lung = lung[lung < LUNG_BELOW_HU]
    return lung.mean() if lung.size else -850


def grain(window, rng):
    """Noise of unit SD, correlated over about a voxel."""
    noise = rng.standard_normal((window.cells,) * 3, np.float32)
    noise = ndimage.gaussian_filter(noise, 0.5 / window.step.clip(min=0.2))
    return noise / noise.std()


def _offsets(origin, window):
    return np.moveaxis(np.indices((window.cells,) * 3, np.float32), 0, -1) - origin


def _unit(vector):
    return vector / np.linalg.norm(vector)


def walled(values, target, inside, window, rng):
    """New values and target, with a wall. Most lie above or below, which tight crops never show."""
    normal, cells = _unit(rng.normal(0, (2, 1, 1))), _offsets(np.argwhere(inside).mean(axis=0), window)
    height = cells @ normal
    height += ((cells**2).sum(axis=-1) - height**2) * window.step_mm / rng.choice([-60, -150, 50, 100, 300])
    softness = max(np.linalg.norm(normal / window.step) * rng.uniform(0.25, 0.5), 0.25)
    wall = expit((height - height[inside].max() * rng.uniform(0.55, 1.15)) / softness)
    tissue = rng.uniform(-60, 70) + grain(window, rng) * rng.uniform(5, 50)
    return values + wall * (tissue - values), target * (1 - wall)


def with_vessel(values, inside, window, rng):
    """A vessel, up to two thirds as thick as the nodule, that grazes it or runs through it."""
    members = np.argwhere(inside)
    center, radius = members.mean(axis=0), (0.24 * len(members)) ** (1 / 3)
    through = center + _unit(rng.normal(size=3)) * radius * rng.uniform(0.5, 1.6)
    cells = _offsets(through, window)
    direction = _unit(rng.normal(size=3))
    bent = cells + (cells @ direction)[..., None] ** 2 * rng.normal(0, 0.02, 3)
    distance = np.linalg.norm(np.cross(bent, direction), axis=-1)
    thickness = min(rng.uniform(0.6, 3) / window.step_mm, 0.65 * radius)
    vessel = ndimage.gaussian_filter(
        np.clip(0.5 + thickness - distance, 0, 1), 0.5 / window.step.clip(min=0.2)
    )
    return values + vessel * np.maximum(rng.uniform(0, 200) - values, 0)


def hollowed(values, inside, window, rng):
    """A cavity, with walls from thick to paper-thin."""
    depth = ndimage.distance_transform_edt(inside) + 0.4 * grain(window, rng)
    cavity = ndimage.gaussian_filter((depth > max(rng.uniform(0.15, 0.6) * depth.max(), 1.2)) * 1.0, 0.6)
    air = lung_level(values) - rng.uniform(0, 120) + grain(window, rng) * rng.uniform(10, 40)
    return values + cavity * (air - values)
