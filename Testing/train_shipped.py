"""Trains the weights that ship: `python -m Testing.train_shipped -o weights.npz`, with the `train` extra."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from lesionlrt import Lesion, Volume
from lesionlrt.learning.examples import Example, Tissue
from lesionlrt.learning.training import Plan, train
from lesionlrt.model.weights import load_model, model_bytes
from lesionlrt.phantoms.jaw import jaw_phantom, jaw_with_lesion
from lesionlrt.phantoms.lung import (
    LUNG_HU,
    TISSUE_HU,
    ball_phantom,
    centered_grid,
    ellipsoid_occupancy,
    scanned,
    tube_occupancy,
)
from Testing.benchmarks.datasets import add_data_option, is_held_out, load_cases

# Each set's share of the outlined examples, and of the tissue.
LESION_SHARES = {
    "lidc_cubes": 26,
    "lidc_native_tight": 22,
    "sts_mr": 13,
    "sts_ct": 12,
    "sts_pet": 10,
    "ms_flair": 14,
}
TISSUE_SHARES = {"lidc_full_ct": 45, "sts_mr": 10, "sts_ct": 10, "sts_pet": 6, "ms_flair": 12}
LEFT_OUT = ("sts_mr", "sts_ct", "sts_pet", "ms_flair")
# Seeds from here on are for training. Tests and benchmarks use lower ones.
FIRST_SEED = 10_000
UNLISTED_LABEL = 255


def shared_among(share, items):
    return [replace(item, weight=share / len(items)) for item in items]


def training_cases(name, data):
    return [case for case in load_cases(name, data) if not is_held_out(case.patient)]


def outlined(name, data):
    cases = training_cases(name, data)
    examples = [Example(case.volume(), case.reference()) for case in cases]
    if name == "ms_flair":
        for case in {case.folder: case for case in cases}.values():
            unlisted = Volume.read(case.folder / "mask.nrrd").array == UNLISTED_LABEL
            labels, _ = ndimage.label(unlisted, np.ones((3, 3, 3)))
            for number, box in enumerate(ndimage.find_objects(labels), 1):
                lesion = Lesion.from_mask(case.volume().grid, labels[box] == number, box)
                examples += [Example(case.volume(), lesion)] if 15 <= lesion.volume_mm3 <= 6000 else []
    return examples


def normal(name, data):
    cases = {case.folder: case for case in training_cases(name, data)}.values()
    return [Tissue(case.volume(), Volume.read(case.folder / "mask.nrrd").array > 0) for case in cases]


def part_solid(rng):
    """Ground glass about a solid core, among vessels. Few real ones are outlined, and the core misleads."""
    radius_mm = rng.uniform(4, 13)
    grid = centered_grid(np.full(3, 4 * radius_mm + 14), np.array([0.8, 0.8, rng.uniform(0.8, 2)]))
    whole, core = (
        ellipsoid_occupancy(grid, rng.normal(0, off, 3), np.diag(size * rng.uniform(0.8, 1.2, 3)))
        for off, size in ((0.3, radius_mm), (0.1 * radius_mm, rng.uniform(0.25, 0.65) * radius_mm))
    )
    density = np.maximum(rng.uniform(0.12, 0.5) * whole, rng.uniform(0.7, 1) * core * whole)
    for ends_ras in rng.normal(0, 3 * radius_mm, (rng.integers(8), 2, 3)):
        density = np.maximum(density, tube_occupancy(grid, *ends_ras, rng.uniform(0.5, 1.5)))
    hu = scanned(
        LUNG_HU + (TISSUE_HU - LUNG_HU) * density, grid, rng.uniform(0.4, 0.8), rng.uniform(10, 50), rng
    )
    return Example(Volume(hu, grid.ijk_to_ras), Lesion.from_mask(grid, whole >= 0.5))


def phantoms(jaw, count):
    rng, seeds = np.random.default_rng(0), range(FIRST_SEED, FIRST_SEED + count)
    jaws = [
        jaw_phantom(seed, spacing_mm=0.4) if seed % 3 else jaw_with_lesion(jaw, seed, spacing_mm=0.4)
        for seed in seeds
    ]
    balls = [
        ball_phantom(
            rng.uniform(4, 14),
            seed=seed,
            spacing_ijk_mm=(0.7, 0.7, rng.uniform(0.7, 2.5)),
            blur_mm=rng.uniform(0.3, 0.8),
        )
        for seed in seeds[::2]
    ]
    return shared_among(6, [part_solid(rng) for _ in seeds[::2]]) + [
        example
        for share, made in ((15, jaws), (6, balls))
        for example in shared_among(share, [Example(each.volume, each.lesions[0].truth) for each in made])
    ]


def material(data, left_out=(), phantom_count=120):
    jaw = Volume.read(data / "jaw_ct_background" / "vh_female" / "image.nrrd")
    brains = [Tissue(Volume.read(path)) for path in sorted(data.glob("ms_pairs/*/earlier.nrrd"))]
    examples, tissues = phantoms(jaw, phantom_count), [*shared_among(14, brains), Tissue(jaw, weight=3)]
    for shares, read, into in ((LESION_SHARES, outlined, examples), (TISSUE_SHARES, normal, tissues)):
        for name, share in shares.items():
            into += [] if name in left_out else shared_among(share, read(name, data))
    return examples, tissues


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=900)
    parser.add_argument("--scenes", type=int, default=10, help="in a batch")
    parser.add_argument("--rate", type=float, default=1.2e-3)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--checkpoint", type=Path, help="where to keep the run, and resume it from")
    parser.add_argument("--leave-out", action="store_true", help="learn no brain lesion and no sarcoma")
    args = parser.parse_args()
    shares = np.array([0.2 if args.leave_out else 0.4, 0.3, 0.2, 0.1])
    plan = Plan(
        args.seconds,
        args.rate,
        *np.diff(np.rint(np.r_[0, shares.cumsum()] / shares.sum() * args.scenes)).astype(int).tolist(),
        twins=0.4,
    )
    losses = []

    def show(done, loss):
        losses.append(loss)
        if len(losses) % 300 == 1:
            print(f"{done:.0%}, {len(losses)} steps: loss {np.mean(losses[-300:]):.3f}", flush=True)

    start = load_model(args.start).weights if args.start else None
    weights = train(
        *material(args.data, LEFT_OUT if args.leave_out else ()), plan, start, args.checkpoint, show
    )
    args.output.write_bytes(model_bytes(weights))


if __name__ == "__main__":
    main()
