"""Random training windows, cut and scaled as the product cuts them."""

import numpy as np
from scipy import ndimage

from lesionlrt import Volume
from lesionlrt.blob.network import input_channels, input_scales
from lesionlrt.blob.window import (
    LARGE_OUTLINE_CELLS,
    OUTLINE_CELLS,
    SEARCH_CELLS,
    Window,
    half_width_for,
    outline_cells_for,
)
from lesionlrt.geometry import box_start, clipped_box
from Testing.training.additions import grain, hollowed, lung_level, walled, with_vessel

SHARE_OF = {
    "lidc_native_tight": 0.52,
    "lidc_cubes": 0.22,
    "lidc_native": 0.005,
    "lidc_full_ct": 0.005,
    "sts_pet": 0.06,
    "phantom": 0.13,
    "jaw": 0.02,
    "no lesion": 0.09,
}
# Added to the logits that the network learns. Where readers differ, the outline with the best Dice lies
# a little outside the even odds, and interpolation shrinks a convex mask too. Phantoms are to keep their
# true volume.
GENEROSITY_OF = {"sts_pet": 0.2, "phantom": -0.2, "jaw": 0.0, "no lesion": 0.0}
LIDC_GENEROSITY = 0.42
_DENSE_HU = -300


class _Plain(Volume):
    """Sources hold no padding, so looking for it would only slow the training."""

    def __init__(self, array, spacing_mm):
        super().__init__(array, np.diag([*spacing_mm[::-1], 1]))

    def intensities(self, box):
        return self.array[box].astype(np.float32)


class WindowSampler:
    def __init__(self, lesions, lungs, is_held_out, seed):
        """Nothing of a held-out patient is used, not even as a background."""
        self.rng = np.random.default_rng(seed)
        self.lesions = {
            kind: kept
            for kind, sources in lesions.items()
            if (kept := [source for source in sources if not is_held_out(source.patient)])
        }
        self.kinds = [*self.lesions, "no lesion"]
        self.source_odds, self.kind_odds = {}, {}
        for cells in (SEARCH_CELLS, OUTLINE_CELLS, LARGE_OUTLINE_CELLS):
            shares = []
            for kind, sources in self.lesions.items():
                uses = [_use(source, cells) for source in sources]
                self.source_odds[kind, cells] = _normalised(uses)
                shares.append(SHARE_OF[kind] * np.mean(uses) ** 0.5)
            empty_share = SHARE_OF["no lesion"] * sum(shares) * (cells != LARGE_OUTLINE_CELLS)
            self.kind_odds[cells] = _normalised([*shares, empty_share])
        names, self.lungs = zip(
            *((name, lung) for name, lung in lungs if not is_held_out(lung.patient)), strict=True
        )
        weight_of = {"lidc_full_ct": 60, "lidc_native": 2, "lidc_cubes": 1, "lidc_native_tight": 0}
        self.background_odds = _normalised([weight_of[name] for name in names])
        self.empty_odds = _normalised([weight_of[name] / 2 + 0.1 for name in names])

    def batch(self, cells, size):
        """Channels, scales, target, each cell's weight, the lesion's whole size in cells, generosity."""
        return [
            np.array(column, np.float32)
            for column in zip(*(self._example(cells) for _ in range(size)), strict=True)
        ]

    def _example(self, cells):
        rng = self.rng
        kind = self.kinds[rng.choice(len(self.kinds), p=self.kind_odds[cells])]
        window, values, target, weight, size = (
            self._empty(cells) if kind == "no lesion" else self._lesion(kind, cells)
        )
        if rng.random() < 0.25:
            values = values + grain(window, rng) * rng.uniform(0, 0.15) * values.std()

        spacing_mm = window.grid.spacing_mm
        isotropic = np.ptp(spacing_mm) < 0.01
        order = rng.permutation(3) if isotropic or rng.random() < 0.12 else [0, *(1 + rng.permutation(2))]
        flips = tuple(np.flatnonzero(rng.random(3) < 0.5))
        values, target, weight = (
            np.flip(array.transpose(order), flips) for array in (values, target, weight)
        )
        scales = input_scales(cells, window.step_mm, spacing_mm[order])
        return input_channels(values), scales, target, weight, size, GENEROSITY_OF.get(kind, LIDC_GENEROSITY)

    def _lesion(self, kind, cells):
        rng = self.rng
        source = self.lesions[kind][rng.choice(len(self.lesions[kind]), p=self.source_odds[kind, cells])]
        stretch = np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.06, 3))
        box = self._random_crop(source)
        image, mask = (
            _Plain(array[box], source.spacing_mm * stretch) for array in (source.values, source.mask)
        )
        suited_mm = half_width_for(source.radius_mm * stretch.mean(), image.grid)
        if cells != SEARCH_CELLS or rng.random() < 0.35:  # about a fit
            error = 0.25 if cells == SEARCH_CELLS else 0.13
            center = source.center + rng.normal(0, error * source.radius_mm, 3) / source.spacing_mm
            half_width_mm = suited_mm * np.exp(rng.normal(0, 1.5 * error))
        else:  # about a click
            center = source.clicks[rng.integers(len(source.clicks))] + rng.uniform(-0.5, 0.5, 3)
            half_width_mm = max(suited_mm * np.exp(rng.uniform(-1.2, 1.6)), 5)
        center = np.clip(center - box_start(box), -0.5, np.array(image.grid.shape) - 0.5)
        window = Window(image.grid, center, half_width_mm, cells)
        values, target, weight = window.sample(image), window.sample(mask), window.in_image()
        size = mask.array.sum() / window.step.prod()

        if kind.startswith("lidc") and min(image.grid.shape) > 1 and mask.array.sum() == source.mask.sum():
            chance = rng.random()
            if chance < 0.12:
                values, target, weight = self._transplanted(window, values, target, weight)
            elif chance < 0.55 and kind == "lidc_native_tight":
                values, target, weight = self._surrounded(window, values, target, weight)
            chance, inside = rng.random(), target * weight > 0.5
            if inside.sum() >= 8:
                if chance < 0.11:
                    values, kept = walled(values, target, inside, window, rng)
                    target, size = kept, size * kept.sum() / target.sum()
                elif chance < 0.19:
                    values = with_vessel(values, inside, window, rng)
                elif chance < 0.26 and source.radius_mm > 6:
                    values = hollowed(values, inside, window, rng)
        # The network is not told of the stretch, so that it learns on the spacings that scans have.
        unstretched = _Plain(image.array, source.spacing_mm * stretch.mean()).grid
        return Window(unstretched, center, half_width_mm, cells), values, target, weight, size

    def _random_crop(self, source):
        """The image may end anywhere, so that its border says nothing of where the lesion ends."""
        rng, shape = self.rng, source.values.shape
        low, high, chance = np.zeros(3), np.array(shape) - 1.0, rng.random()
        if chance < 0.025:
            low[0] = high[0] = np.rint(source.center[0])
        elif chance < 0.25:
            axis = rng.choice([0, 0, 1, 2])
            reach = rng.uniform(0.1, 1.5) * source.radius_mm / source.spacing_mm[axis] + 0.5
            if rng.random() < 0.5:
                low[axis] = source.center[axis] - reach
            else:
                high[axis] = source.center[axis] + reach
        return clipped_box(low, high, shape)

    def _background(self, window):
        lung = self.lungs[self.rng.choice(len(self.lungs), p=self.background_odds)]
        place = lung.places[self.rng.integers(len(lung.places))].astype(float)
        values = Window(lung.volume.grid, place, window.half_width_mm, window.cells).sample(lung.volume)
        order = self.rng.permutation(3) if self.rng.random() < 0.3 else (0, 1, 2)
        return np.nan_to_num(values, nan=-1000).transpose(order)

    def _surrounded(self, window, values, target, weight):
        """A tight crop continued by other lung, since its end would give away the nodule's."""
        background = self._background(window)
        background += lung_level(values) - lung_level(background)
        target = target * weight
        beside = ndimage.maximum_filter(target, 3) > 0.3
        if (background[beside] > _DENSE_HU).sum() > 0.25 * beside.sum():
            return values, target / weight.clip(min=1e-3), weight
        return weight * values + (1 - weight) * background, target, np.ones_like(weight)

    def _transplanted(self, window, values, target, weight):
        """A free nodule moved into other lung, often faded to ground glass."""
        nodule = target * weight
        near = ndimage.uniform_filter(ndimage.maximum_filter(nodule, 3), 3) * weight
        rim = (near > 0.2) & (nodule < 0.05)
        background = self._background(window)
        if (
            not rim.any()
            or (values[rim] > _DENSE_HU).mean() > 0.1
            or np.vdot(background > _DENSE_HU, nodule) > 0.2 * nodule.sum()
        ):
            return values, target, weight
        excess = (values - lung_level(values)) * np.minimum(1.5 * near, 1)
        contrast = np.vdot(excess, nodule) / max(nodule.sum(), 1e-3)
        fade = 1 if self.rng.random() < 0.4 else min(self.rng.uniform(130, 400) / max(contrast, 1), 1)
        air_share = np.clip((50 - background) / 900, 0, 1.1)
        return background + fade * excess * air_share, nodule, np.ones_like(weight)

    def _empty(self, cells):
        rng = self.rng
        lung = self.lungs[rng.choice(len(self.lungs), p=self.empty_odds)]
        place = lung.empty_places[rng.integers(len(lung.empty_places))] + rng.uniform(-0.5, 0.5, 3)
        window = Window(
            lung.volume.grid,
            place,
            np.exp(rng.uniform(np.log(5), np.log(20 if cells == OUTLINE_CELLS else 50))),
            cells,
        )
        if rng.random() < 0.12:  # noise alone
            noise = rng.standard_normal(np.minimum(2 * cells * window.step + 4, 40).astype(int), np.float32)
            image = _Plain(ndimage.gaussian_filter(noise, rng.choice([0, 0.7])), window.grid.spacing_mm)
            window = Window(image.grid, np.array(noise.shape) / 2, window.half_width_mm, cells)
            values = window.sample(image)
        else:
            values = np.nan_to_num(window.sample(lung.volume), nan=-1000)
        return window, values, np.zeros_like(values), window.in_image(), 0


def _use(source, cells):
    """How often a lesion is shown at this number of cells. Large lesions are few, and harder."""
    grid = _Plain(source.values, source.spacing_mm).grid
    half_widths_mm = half_width_for(source.radius_mm, grid) * np.array([0.85, 1, 1.2])
    suited = np.mean([outline_cells_for(half_width_mm, grid) == cells for half_width_mm in half_widths_mm])
    return source.radius_mm**0.5 * (1 if cells == SEARCH_CELLS else suited + 0.01)


def _normalised(weights):
    return np.array(weights) / sum(weights)
