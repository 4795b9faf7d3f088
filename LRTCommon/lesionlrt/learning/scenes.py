"""Scenes, the small cubic scans that the model practises on, and the random fields that vary them.

Everything is made for many scenes at once, on the device that trains. Lengths are in a scene's voxels.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

SIZE = 64
MIDDLE = (SIZE - 1) / 2


@dataclass
class Scenes:
    """Each field has the scenes along its first axis. Thick slices lie along the next, interpolated.

    Attributes
    ----------
    lesion : the share of each voxel that the true outline fills; all 0 in a scene of normal tissue.
    valid : 0 beyond the scan's border.
    voxel_mm : the size of a scene's voxel.
    """

    values: Tensor
    lesion: Tensor
    valid: Tensor
    voxel_mm: Tensor

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def resampled(volumes: Tensor, rows: Tensor) -> Tensor:
    """Apply each scene's three matrices, (scenes, 3, new, old), along the last three axes."""
    count, _, new, old = rows.shape
    shape = volumes.shape[:-3]
    volumes = (volumes.reshape(count, -1, old) @ rows[:, 2].mT).reshape(count, -1, old, new)
    volumes = (rows[:, None, 1] @ volumes).reshape(count, -1, old, new * new)
    return (rows[:, None, 0] @ volumes).reshape(*shape, new, new, new)


def blurred(volumes: Tensor, sigma: Tensor) -> Tensor:
    at = torch.arange(SIZE, device=volumes.device)
    rows = torch.exp(-0.5 * (((at[:, None] - at) / sigma.reshape(-1, 1, 1, 1)) ** 2).clamp(max=60))
    return resampled(volumes, (rows / rows.sum(-1, keepdim=True)).expand(len(volumes), 3, -1, -1))


def mean(volumes: Tensor, weights: Tensor) -> Tensor:
    axes = (1, 2, 3)
    return (volumes * weights).sum(axes, keepdim=True) / (weights.sum(axes, keepdim=True) + 1e-9)


def peak_of(scores: Tensor) -> Tensor:
    """Each scene's highest voxel, as (scenes, 3)."""
    flat = scores.flatten(1).argmax(1)
    return torch.stack([flat // SIZE**2, flat // SIZE % SIZE, flat % SIZE], 1).float()


def value_at(volumes: Tensor, points: Tensor) -> Tensor:
    k, j, i = points.round().clamp(0, SIZE - 1).long().unbind(1)
    return volumes[torch.arange(len(volumes), device=volumes.device), k, j, i]


class Draws:
    """Random numbers, one a scene, shaped to broadcast against the scenes' voxels."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.count, self.device = count, device
        self.at = torch.arange(SIZE, device=device, dtype=torch.float32)

    def uniform(self, low: float | Tensor = 0.0, high: float | Tensor = 1.0) -> Tensor:
        return low + (high - low) * torch.rand(self.count, 1, 1, 1, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self) -> Tensor:
        return torch.randn(self.count, 1, 1, 1, device=self.device)

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability

    def sign(self, positive: float = 0.5) -> Tensor:
        return 2.0 * self.chance(positive) - 1

    def vector(self) -> Tensor:
        return torch.randn(self.count, 3, device=self.device)

    def direction(self) -> Tensor:
        return torch.nn.functional.normalize(self.vector(), dim=1)

    def rotation(self) -> Tensor:
        first = self.direction()
        second = torch.nn.functional.normalize(torch.linalg.cross(first, self.vector()), dim=1)
        return torch.stack([first, second, torch.linalg.cross(first, second)], 1)

    def field(self, grain: Tensor, stretch: float = 0.0) -> Tensor:
        """Smooth noise of unit variance. A `stretch` makes its grain differ among the axes."""
        grains = (grain.reshape(-1, 1) * (stretch * self.vector()).exp())[:, :, None, None].clamp(0.3, 200)
        knots = (self.at - MIDDLE + self.vector()[:, :, None, None]) * grains.clamp(min=1) + MIDDLE
        rows = torch.exp(-0.5 * (((self.at[:, None] - knots) / grains) ** 2).clamp(max=60))
        noise = torch.randn(self.count, SIZE, SIZE, SIZE, device=self.device)
        return resampled(noise, torch.nn.functional.normalize(rows, dim=-1))

    def offsets(self, center: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each voxel's offset from a point along the three axes, ready to broadcast."""
        k, j, i = (self.at - center[:, :, None]).unbind(1)
        return k[:, :, None, None], j[:, None, :, None], i[:, None, None, :]

    def distance(self, center: Tensor, matrix: Tensor | None = None) -> Tensor:
        """‖matrix (x − center)‖ at every voxel x."""
        k, j, i = self.offsets(center)
        if matrix is None:
            return (k * k + j * j + i * i).sqrt()
        gram = (matrix.mT @ matrix)[..., None, None, None]
        in_plane = (gram[:, 0, 0] * k + 2 * gram[:, 0, 1] * j) * k + gram[:, 1, 1] * j * j
        across = 2 * (gram[:, 0, 2] * k + gram[:, 1, 2] * j) + gram[:, 2, 2] * i
        return torch.addcmul(in_plane, across, i).clamp(min=0).sqrt()


def scanned(draws: Draws, scenes: Scenes, blur: Tensor, noise: Tensor, slice_voxels: Tensor) -> Scenes:
    """The scenes through a scanner: blur or sharpening, noise, and slices of some thickness."""
    soft = blurred(scenes.values, blur)
    values = torch.lerp(soft, scenes.values, 1.7 * draws.chance(0.1))
    values = values + noise * slice_voxels.sqrt() * draws.field(draws.log_uniform(0.3, 1.0))
    thickness = slice_voxels.reshape(-1, 1, 1)
    centers = (draws.at[:, None] - draws.uniform().reshape(-1, 1, 1) * (thickness > 1)) * thickness
    apart = (centers - draws.at).abs()
    means = ((thickness + 1) / 2 - apart).clamp(0, 1) + 1e-9
    means = means / means.sum(-1, keepdim=True)
    between = (1 - apart / thickness).clamp(min=0).mT
    between = between / between.sum(-1, keepdim=True)
    # Readers outline a slice that the lesion fills to somewhat less than half.
    filled = means @ scenes.lesion.flatten(2)
    drawn = ((filled - draws.uniform(0.35, 0.5)[:, 0]) * 6 + 0.5).clamp(0, 1)
    lesion = between @ torch.where(thickness > 1, drawn, filled)
    values = between @ means @ values.flatten(2)
    return Scenes(values.view_as(soft), lesion.view_as(soft), scenes.valid, scenes.voxel_mm)


def with_other_kernel(draws: Draws, values: Tensor, radius: Tensor) -> Tensor:
    """Finished scans made smoother, or sometimes sharper, noise and all."""
    soft = blurred(values, torch.minimum(draws.uniform(0.5, 1.5).flatten(), 0.4 + 0.2 * radius))
    return torch.lerp(soft, values, draws.chance(0.3) * draws.uniform(1.4, 2))


def cropped(draws: Draws, scenes: Scenes, center: Tensor, radius: Tensor) -> Scenes:
    """The scenes with borders in random places, so that a border says nothing of a lesion's size."""
    valid: Tensor | float = 1.0
    for axis, offset in enumerate(draws.offsets(center)):
        low, high = (
            radius * draws.log_uniform(0.6, 5) + draws.uniform(0, 6) + SIZE * draws.chance(0.7)
            for _ in range(2)
        )
        within = (offset > -low) & (offset < high)
        if axis == 0:
            within &= draws.chance(0.98) | (offset.abs() < 1 + 0.15 * radius)
        valid = valid * within
    valid = valid * scenes.valid
    return Scenes(scenes.values, scenes.lesion * valid, valid, scenes.voxel_mm)
