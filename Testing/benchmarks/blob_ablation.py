"""What each departure from the blob paper is worth: `python -m Testing.benchmarks.blob_ablation`."""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from lesionlrt import segment_blob
from lesionlrt.blob import BlobLesion
from lesionlrt.blob.corrected_fit import Fitter
from lesionlrt.blob.likelihood import published_likelihoods
from lesionlrt.blob.robust import evidence_of
from lesionlrt.blob.window import SEARCH_CELLS
from lesionlrt.measurement.overlap import dice
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.benchmarks.scoring import markdown_table, or_none
from Testing.training.held_out import blob_held_out, blob_weights_without


def variants(case, click_ras):
    volume = case.volume()
    click = volume.grid.index_from_ras(click_ras)
    steps = or_none(Fitter(volume, blob_weights_without(case.patient)).fit, click)

    def tested(chosen, paper_test=False, **options):
        if steps is None:
            return None
        evidence = evidence_of(volume, click, 1, chosen(steps), **options)
        if paper_test:
            likelihoods = published_likelihoods(volume.intensities(evidence.box), evidence.gaussian, 512)
            evidence = replace(evidence, likelihoods=likelihoods)
        return or_none(BlobLesion.from_evidence, volume.grid, evidence, {}, 0, (), ())

    yield "The published method", or_none(segment_blob, volume, click_ras, method="published")
    yield (
        "Learned weights, three scales in mm, the best rated; the paper's test",
        tested(lambda s: s[:1] * 2, True),
    )
    yield (
        "+ the window follows the fit",
        tested(lambda s: [x for x in s if x.window.cells == SEARCH_CELLS], True),
    )
    yield "+ finer windows at the end", tested(list, True)
    yield "+ the weights as spatial likelihood", tested(lambda s: s[-1:] * 2, intensity_weight=1)
    yield "+ two mirrored views, averaged", tested(list, intensity_weight=1)
    yield "+ the intensity ratio at half weight: **the default**", tested(list)
    yield "The default with no intensity ratio", tested(list, intensity_weight=0)
    with blob_held_out(case.patient):
        hinted = or_none(segment_blob, volume, click_ras, diameter_mm=float(case.row["diameter_mm"]))
    yield "The default, given the readers' diameter", hinted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["lidc_cubes", "lidc_native_tight"])
    add_data_option(parser)
    arguments = parser.parse_args()
    scores = defaultdict(lambda: defaultdict(list))
    for set_name in arguments.sets:
        for case in tqdm(load_cases(set_name, arguments.data), disable=None):
            for click_ras in case.clicks_ras:
                for name, lesion in variants(case, click_ras):
                    scores[name][set_name].append(dice(lesion, case.reference()) if lesion else 0)
    rows = [
        [name, *(f"{np.mean(values):.3f}" for values in by_set.values())] for name, by_set in scores.items()
    ]
    print(markdown_table(["Variant", *arguments.sets], rows))


if __name__ == "__main__":
    main()
