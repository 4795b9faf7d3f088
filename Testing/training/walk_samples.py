"""Makes the samples that the walk's prior is trained on.

python -m Testing.training.walk_samples FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionlrt import SegmentationError, Volume
from lesionlrt.geometry import box_of, box_start
from lesionlrt.phantoms.jaw import jaw_phantom, jaw_with_lesion
from lesionlrt.walk.features import CELLS, features_of
from lesionlrt.walk.progress import Progress
from lesionlrt.walk.region import region_about
from lesionlrt.walk.spheres import Spheres, depth_mm
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.training.walk_shapes import random_scan

POINTS = 1200
# The benchmarks use the seeds below this one, and the other real jaw.
FIRST_JAW_SEED = 10_000
TRAINING_JAW = "vh_female"


def drawn_spheres(rng, grid, mask, count):
    """Spheres as people draw them: half as in the data sets' tables, half more carelessly."""
    box = box_of(mask, margin=1)
    depth = depth_mm(mask[box], grid)
    lesion_ras = grid.ras_from_index(np.argwhere(mask[box]) + box_start(box))
    depth = depth[mask[box]]
    for _ in range(count):
        careless = rng.random() < 0.5
        deep = rng.choice(np.flatnonzero(depth >= depth.max() * (rng.uniform(0.5, 1) if careless else 0.97)))
        center = lesion_ras[deep] + careless * rng.uniform(-0.4, 0.4, 3) * grid.spacing_mm.min()
        reach = np.linalg.norm(lesion_ras - center, axis=1).max()
        inner = depth[deep] * (rng.uniform(0.15, 1.0) if careless else rng.uniform(0.4, 0.8))
        slack = np.exp(rng.uniform(-0.5, 1.0)) if careless else rng.uniform(1.1, 1.7)
        outer = slack * reach + rng.uniform(0, 2.5) * grid.spacing_mm.min()
        yield Spheres(center, max(inner, grid.spacing_mm.min() / 2), max(outer, 1.3 * inner))


def sample(rng, volume, mask, spheres):
    """The prior's inputs, and voxels drawn mostly from near the lesion, with weights that undo the bias."""
    region = region_about(volume, spheres, Progress())
    features = features_of(region)
    truth = mask[np.ix_(*(np.rint(axis).astype(int) for axis in region.scan_positions))]
    candidates = np.flatnonzero(~region.outside)
    near = ndimage.maximum_filter(truth, 5).ravel()[candidates]
    odds = np.where(near, 0.7 / near.sum(), 0) + 0.3 / near.size
    picks = np.searchsorted(np.cumsum(odds), (np.arange(POINTS) + rng.random()) / POINTS).clip(
        0, near.size - 1
    )
    voxels = np.unravel_index(candidates[picks], truth.shape)
    places = [
        np.interp(v, axis, np.arange(CELLS)) for v, axis in zip(voxels, features.cell_positions, strict=True)
    ]
    return {
        "cells": features.cells,
        "summary": features.summary,
        "voxels": features.voxels[:, *voxels],
        "places": np.array(places),
        "truth": truth[voxels],
        "weight": 1 / (odds[picks] * truth.sum()),
    }


def varied(rng, volume, mask, whole):
    """A turned and resampled copy. A crop that is not `whole` has no spare slices, so it turns in plane."""
    spacing = volume.grid.spacing_mm
    is_ct = volume.array.min() < -500
    if rng.random() < 0.65:
        new_spacing = np.full(3, rng.uniform(0.8, 1.2) * (1 if is_ct else spacing.mean()))
    else:
        new_spacing = spacing * [rng.uniform(1, 2.5) if whole and is_ct else 1, 1, 1]
    turn = Rotation.random(random_state=rng) if whole else Rotation.from_euler("x", rng.uniform(0, 2))
    shape = np.maximum(np.rint(mask.shape * spacing / new_spacing), 1).astype(int)
    matrix = (
        turn.as_matrix() * new_spacing * np.exp(rng.normal(0, 0.08, 3) * [whole, 1, 1]) / spacing[:, None]
    )
    offset = (np.array(mask.shape) - 1) / 2 - matrix @ (shape - 1) / 2
    values, share = (
        ndimage.affine_transform(array, matrix, offset, shape, np.float32, order=1, mode="nearest")
        for array in (volume.array, mask.astype(np.float32))
    )
    if is_ct:
        values += rng.normal(0, rng.choice([0, rng.uniform(0, 40)]), shape)
        values = values.clip(-1200, 400) if rng.random() < 0.6 else values
    return Volume(values * (-1 if rng.random() < 0.06 else 1), np.diag([*new_spacing[::-1], 1])), share >= 0.5


def real_scans(rng, data, set_name, copies):
    for case in load_cases(set_name, data):
        volume, mask = case.volume(), case.reference().to_array()
        yield case.patient, volume, mask, mask
        for _ in range(copies):
            copy, copy_mask = varied(rng, volume, mask, whole=set_name != "lidc_native_tight")
            yield case.patient, copy, copy_mask, copy_mask


def jaw_scans(rng, data, count):
    background = Volume.read(data / "jaw_ct_background" / TRAINING_JAW / "image.nrrd")
    for seed in range(FIRST_JAW_SEED, FIRST_JAW_SEED + count):
        spacing_mm = rng.uniform(0.25, 0.5)
        phantom = (
            jaw_phantom(seed, spacing_mm=spacing_mm)
            if seed % 3
            else jaw_with_lesion(background, seed, spacing_mm=spacing_mm)
        )
        mask = phantom.lesions[0].truth.to_array()
        yield "", phantom.volume, mask, mask


def save_samples(path, rng, scans):
    patients, samples = [], []
    for patient, volume, mask, drawn in scans:
        if rng.random() < 0.03:
            widest = np.s_[mask.sum(axis=(1, 2)).argmax(), None]
            volume, mask, drawn = (
                Volume(volume.array[widest], volume.grid.ijk_to_ras),
                mask[widest],
                drawn[widest],
            )
        for spheres in drawn_spheres(rng, volume.grid, drawn, 2) if mask.sum() >= 8 else ():
            try:
                made = sample(rng, volume, mask, spheres)
            except SegmentationError:
                continue
            samples.append({name: array.astype(np.float16) for name, array in made.items()})
            patients.append(patient)
    np.savez(path, patients=patients, **{name: [each[name] for each in samples] for name in samples[0]})
    print(path.stem, len(samples), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_data_option(parser)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    sources = {
        "lidc_cubes": real_scans(rng, options.data, "lidc_cubes", 30),
        "lidc_native_tight": real_scans(rng, options.data, "lidc_native_tight", 7),
        "sts_pet": real_scans(rng, options.data, "sts_pet", 6),
        "jaws": jaw_scans(rng, options.data, 600),
        "shapes": (("", *random_scan(rng)) for _ in range(3600)),
    }
    for name, scans in sources.items():
        save_samples(options.folder / f"{name}.npz", rng, scans)


if __name__ == "__main__":
    main()
