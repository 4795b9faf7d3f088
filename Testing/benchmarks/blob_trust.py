"""Refusals on plain lung, and volume bias on phantoms: `python -m Testing.benchmarks.blob_trust`."""

import argparse

import numpy as np
from scipy import ndimage

from lesionlrt import Volume, segment_blob
from lesionlrt.phantoms.lung import ball_phantom
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.benchmarks.scoring import or_none
from Testing.training.held_out import blob_held_out
from Testing.training.sources import lung_places


def refusals(data, rng, clicks=400):
    case = load_cases("lidc_full_ct", data)[0]
    volume, nodules = case.volume(), Volume.read(case.folder / "mask.nrrd").array > 0
    lung, vessel_free = lung_places(volume, nodules)
    lung &= ndimage.maximum_filter(volume.array, (1, 3, 3)) < -600
    for name, places in (("3 mm from any vessel", vessel_free), ("one voxel from any vessel", lung)):
        points_ras = volume.grid.ras_from_index(rng.choice(np.argwhere(places), clicks))
        with blob_held_out(case.patient):
            refused = np.mean([or_none(segment_blob, volume, point) is None for point in points_ras])
        print(f"Lung at least {name}: {refused:.1%} of {clicks} clicks refused")


def phantom_bias(rng, count=60):
    for slice_mm in (0.625, 1.25, 2.5):
        errors = []
        for diameter_mm in rng.uniform(6, 10, count):
            phantom = ball_phantom(
                diameter_mm,
                seed=rng.integers(2**31),
                spacing_ijk_mm=(0.7, 0.7, slice_mm),
                blur_mm=rng.uniform(0.4, 0.8),
                noise_hu=rng.uniform(10, 50),
            )
            lesion = or_none(segment_blob, phantom.volume, phantom.lesions[0].center_ras)
            errors.append((lesion.volume_mm3 if lesion else 0) / (np.pi / 6 * diameter_mm**3) - 1)
        print(f"6–10 mm balls, {slice_mm} mm slices: bias {np.mean(errors):+.1%}, SD {np.std(errors):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    rng = np.random.default_rng(1)
    phantom_bias(rng)
    refusals(parser.parse_args().data, rng)


if __name__ == "__main__":
    main()
