"""Mean Dice of the random walk: what each departure from the paper is worth, and how the spheres matter.

python -m Testing.benchmarks.walk_accuracy [--jaws 30] [--only WORD]

Nodules are scored with weights that never saw their patient. The jaw lesions are synthetic.
"""

import argparse
from dataclasses import replace

import numpy as np

from lesionlrt import Lesion, SegmentationError, Volume, random_walk
from lesionlrt.measurement.overlap import dice
from lesionlrt.phantoms.jaw import jaw_phantom, jaw_with_lesion
from lesionlrt.phantoms.phantom import KnownLesion
from lesionlrt.walk import suggest_spheres
from Testing.benchmarks import peers
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.training.held_out import blob_held_out
from Testing.training.walk_held_out import walk_held_out
from Testing.walk.helpers import walk_and_graph

# The prior was trained on the other one.
UNSEEN_JAW = "vh_additional_head"


def spheres_of(known):
    return known.center_ras, known.inner_radius_mm, known.outer_radius_mm


def walked(k=None, **options):
    return lambda volume, known, _: random_walk(volume, *spheres_of(known), **options).segment(k)


def prior_alone(volume, known, _):
    walk, graph = walk_and_graph(volume, *spheres_of(known))
    return Lesion.from_mask(walk.grid, graph.prior > 0.5, walk.box)


def by_peer(peer):
    return lambda volume, known, _: peers.from_spheres(peer, volume, *spheres_of(known))


def redrawn(field, radius_of):
    return lambda volume, known, _: walked()(volume, replace(known, **{field: radius_of(known)}), None)


def reach_mm(known):
    truth = known.truth
    return np.sqrt(truth.grid.cropped(truth.box).squared_distance_mm2(known.center_ras)[truth.mask].max())


def from_click(volume, _, click_ras):
    return random_walk(volume, *suggest_spheres(volume, click_ras)).segment()


VARIANTS = {
    "published weights, k = 1": walked(1, weights="published"),
    "published weights, chosen k": walked(weights="published"),
    "prior alone": prior_alone,
    "adaptive, k = 1": walked(1),
    "adaptive, beta near 0": walked(beta=1e-6),
    "default": walked(),
    "FastGrowCut": by_peer(peers.growcut),
    "scikit-image": by_peer(peers.skimage_walker),
    "inner radius halved": redrawn("inner_radius_mm", lambda known: known.inner_radius_mm / 2),
    "outer radius × 1.5": redrawn("outer_radius_mm", lambda known: known.outer_radius_mm * 1.5),
    "outer sphere touching the lesion": redrawn("outer_radius_mm", reach_mm),
    "spheres from one click": from_click,
}


def nodules(data):
    for case in load_cases("lidc_cubes", data):
        known = KnownLesion(case.reference(), case.center_ras, case.inner_mm, case.outer_mm)
        yield case.patient, case.volume(), known, case.clicks_ras[0]


def jaws(phantoms):
    for phantom in phantoms:
        known = phantom.lesions[0]
        yield "", phantom.volume, known, known.center_ras + known.inner_radius_mm / 2


def score(variant, patient, volume, known, click_ras):
    """Dice, and whether the result was flagged or refused."""
    try:
        with walk_held_out(patient), blob_held_out(patient):
            lesion = variant(volume, known, click_ras)
    except SegmentationError:
        return 0.0, True
    return dice(lesion, known.truth), lesion.quality == "doubtful"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jaws", type=int, default=30, help="synthetic lesions of each kind")
    parser.add_argument("--only", default="", help="run the variants whose name holds this")
    add_data_option(parser)
    options = parser.parse_args()
    background = Volume.read(options.data / "jaw_ct_background" / UNSEEN_JAW / "image.nrrd")
    sets = {
        "lidc_cubes": list(nodules(options.data)),
        "synthetic jaws": list(jaws(map(jaw_phantom, range(options.jaws)))),
        "synthetic, in a real jaw": list(jaws(jaw_with_lesion(background, n) for n in range(options.jaws))),
    }
    print("mean Dice (share flagged)", *sets, sep=" | ")
    for name, variant in VARIANTS.items():
        if options.only in name:
            means = [np.mean([score(variant, *case) for case in cases], axis=0) for cases in sets.values()]
            print(name, *(f"{mean:.3f} ({flagged:.0%})" for mean, flagged in means), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
