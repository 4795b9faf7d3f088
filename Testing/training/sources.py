"""The scans that training windows are cut from: real ones, turned and resampled copies, and phantoms."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionlrt import Volume
from lesionlrt.blob.gaussian import Gaussian
from lesionlrt.geometry import box_of, box_start
from lesionlrt.phantoms.jaw import jaw_phantom
from lesionlrt.phantoms.lung import centered_grid, ellipsoid_occupancy, scanned, tube_occupancy
from Testing.benchmarks.datasets import load_cases

LUNG_BELOW_HU = -700


@dataclass
class Source:
    """A scan with a soft mask. `clicks` are voxels of the lesion, more of them deep than shallow."""

    patient: str
    values: np.ndarray
    mask: np.ndarray
    spacing_mm: np.ndarray
    center: np.ndarray
    radius_mm: float
    clicks: np.ndarray


@dataclass
class Lung:
    """A scan, with voxels of lung that lie clear of its lesions, and those of them clear of vessels too."""

    patient: str
    volume: Volume
    places: np.ndarray
    empty_places: np.ndarray


def make_source(patient, values, mask, spacing_mm, rng):
    box = box_of(mask >= 0.5, margin=1)
    if not mask[box].size:
        return None
    depth = ndimage.distance_transform_edt(np.pad(mask[box] >= 0.5, 1), spacing_mm)[1:-1, 1:-1, 1:-1]
    odds = depth[depth > 0] ** 2
    clicks = rng.choice(np.argwhere(depth > 0), 64, p=odds / odds.sum()) + box_start(box)
    gaussian = Gaussian.of_solid(mask[box])
    radius_mm = float((gaussian.reach() * spacing_mm).max())
    arrays = values.astype(np.float32), mask.astype(np.float32)
    return Source(patient, *arrays, spacing_mm, gaussian.center + box_start(box), radius_mm, clicks)


def turned(source, rng, spacing_mm=None):
    """A copy turned about the slice axis; with a spacing, resampled and clipped as lidc_cubes was."""
    resampled = spacing_mm is not None
    spacing_mm = spacing_mm if resampled else source.spacing_mm
    shape = np.maximum(np.rint(source.values.shape * source.spacing_mm / spacing_mm), 1).astype(int)
    rotation = Rotation.from_euler("x", rng.uniform(0, 90), degrees=True).as_matrix()
    matrix = rotation * spacing_mm / source.spacing_mm[:, None]
    offset = (np.array(source.values.shape) - 1) / 2 - matrix @ (shape - 1) / 2
    values, mask = (
        ndimage.affine_transform(array, matrix, offset, tuple(shape), order=order, mode=mode)
        for array, order, mode in ((source.values, 3, "reflect"), (source.mask, 1, "nearest"))
    )
    if resampled:
        values = np.clip(values, -1200, 400)
    return make_source(source.patient, values, np.clip(2 * mask - 0.5, 0, 1), spacing_mm, rng)


def real_sources(set_name, data, rng):
    sources = []
    for case in load_cases(set_name, data):
        volume, reference = case.volume(), case.reference()
        box = volume.grid.box_around(case.center_ras, 150 if set_name == "sts_pet" else 55)
        values = volume.intensities(box)
        values = np.where(np.isnan(values), np.nanmin(values), values)
        native = make_source(case.patient, values, reference.mask_in(box), volume.grid.spacing_mm, rng)
        sources += [native, native, turned(native, rng)]
        if set_name != "sts_pet":
            sources += [turned(native, rng), turned(native, rng, np.ones(3))]
    return [source for source in sources if source]


def lung_places(volume, lesion_mask, clearance_mm=3):
    """Masks of the lung clear of the lesions, and of the part that is clear of vessels and walls too."""
    values = np.nan_to_num(volume.intensities((slice(None),) * 3), nan=-1000)
    smooth = ndimage.uniform_filter(values, (1, 3, 3))
    size = 2 * np.ceil(clearance_mm / volume.grid.spacing_mm - 0.5).astype(int) + 1
    air = smooth < LUNG_BELOW_HU
    if min(volume.grid.shape[1:]) >= 256:  # a whole chest: leave out the air around it
        for plane in air:
            labels, _ = ndimage.label(plane)
            plane &= ~np.isin(labels, np.concatenate([labels[[0, -1]].ravel(), labels[:, [0, -1]].ravel()]))
        labels, _ = ndimage.label(air)
        sizes = np.bincount(labels[air])
        air &= sizes[labels.clip(max=len(sizes) - 1)] > sizes.max() / 3
    lung = air & ~ndimage.maximum_filter(lesion_mask, size + 2)
    return lung, lung & (ndimage.maximum_filter(smooth, size) < -600)


def lungs(data, rng):
    found = {}
    for set_name in ("lidc_full_ct", "lidc_native", "lidc_cubes", "lidc_native_tight"):
        for case in load_cases(set_name, data):
            if case.folder in found or int(case.row.get("other_nodules_in_crop", 0)):
                continue
            masks = lung_places(case.volume(), Volume.read(case.folder / "mask.nrrd").array > 0)
            if masks[1].sum() > 200:
                count = 20_000 if set_name == "lidc_full_ct" else 300
                places = (rng.choice(np.argwhere(mask), count) for mask in masks)
                found[case.folder] = set_name, Lung(case.patient, case.volume(), *places)
    return list(found.values())


def phantom_source(rng):
    """An ellipsoid of any size and contrast, at times lobed, hollow, calcified or by a wall or vessels."""
    spacing = rng.uniform(0.45, 1.0) * np.ones(3)
    spacing[2] = rng.choice([spacing[0], 0.625, 1.0, 1.25, 1.25, 2.0, 2.5, 5.0])
    radius = max(np.exp(rng.uniform(np.log(1.8), np.log(13))), 0.6 * spacing[2])
    grid = centered_grid(np.full(3, rng.uniform(4, 6) * radius + 14).clip(max=56), spacing)
    center = rng.uniform(-1, 1, 3) * spacing / 2

    def direction():
        return Rotation.random(random_state=rng).as_matrix()

    def ball(at, size, spread=0.2):
        return ellipsoid_occupancy(grid, at, size * direction() * np.exp(rng.normal(0, spread, 3)))

    mask = ball(center, radius, rng.choice([0, 0.1, 0.25]))
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        mask = np.maximum(mask, ball(center + 0.6 * radius * direction()[0], 0.55 * radius))
    contrast = rng.choice([1, 1, rng.uniform(0.15, 1)])
    values = contrast * mask
    if radius > 4 and rng.random() < 0.3:  # a cavity, a solid core or calcium
        inner = ball(center + 0.12 * radius * direction()[0], rng.uniform(0.25, 0.65) * radius, 0.05) * mask
        values += inner * (rng.choice([-0.1, 0, 1, 2.2]) - contrast)
    if rng.random() < 0.55:
        for _ in range(rng.integers(6)):
            through, along = center + rng.uniform(0.5, 3) * radius * direction()[0], 60 * direction()[0]
            vessel = tube_occupancy(
                grid, through - along, through + along, min(rng.uniform(0.4, 2), 0.45 * radius)
            )
            values = np.where(vessel > values, np.maximum(values, vessel * (vessel > 0)), values)
    if rng.random() < 0.12:
        neighbour = rng.uniform(0.5, 1.5) * radius
        values = np.maximum(
            values, ball(center + (1.2 * (radius + neighbour) + 1) * direction()[0], neighbour, 0.05)
        )
    if rng.random() < 0.3:
        curvature_mm = rng.choice([50, 100, 500])
        inside = center + (curvature_mm - rng.uniform(0.3, 1.4) * radius) * direction()[0]
        wall = np.clip(0.5 + (np.sqrt(grid.squared_distance_mm2(inside)) - curvature_mm) / spacing[0], 0, 1)
        values, mask = np.maximum(values, wall), mask * (1 - wall)
    if rng.random() < 0.12:  # drawn rather than scanned
        values, mask, blur_mm = (
            np.where(mask >= 0.5, values.max(), values * (mask == 0)),
            1.0 * (mask >= 0.5),
            0,
        )
    else:
        blur_mm = rng.uniform(0.25, 1.0) if rng.random() < 0.9 else rng.uniform(0.1, 0.3) * radius
    noise = rng.choice([0, 0.01, 0.02, 0.03, 0.05, 0.08]) * min(1, 2.5 * contrast)
    values = scanned(values, grid, blur_mm, noise, rng)
    if rng.random() < 0.3:
        values += ndimage.gaussian_filter(rng.normal(0, 4 * noise, grid.shape), rng.uniform(0.7, 1.5))
    unit = 1 if rng.random() < 0.8 else np.exp(rng.uniform(np.log(0.3), np.log(6)))
    return make_source("", values, mask, grid.spacing_mm * unit, rng)


def jaw_source(seed, rng):
    phantom = jaw_phantom(seed, spacing_mm=rng.uniform(0.35, 0.5))
    volume, truth = phantom.volume, phantom.lesions[0].truth
    return make_source("", -volume.array.astype(float), truth.to_array(), volume.grid.spacing_mm, rng)


def all_sources(data):
    """Lesions by kind, and lungs by set."""
    rng = np.random.default_rng(0)
    names = ("lidc_cubes", "lidc_native_tight", "lidc_native", "lidc_full_ct", "sts_pet")
    lesions = {name: real_sources(name, data, rng) for name in names}
    lesions["phantom"] = [source for source in (phantom_source(rng) for _ in range(1500)) if source]
    lesions["jaw"] = [jaw_source(10_000 + number, rng) for number in range(100)]
    return lesions, lungs(data, rng)
