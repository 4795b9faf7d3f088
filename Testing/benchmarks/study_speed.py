"""Closed-form leave-one-out beside a loop over scikit-learn, at the paper's size, and the whole study."""

import argparse
from functools import partial

import numpy as np

from lesionlrt.study import DEFAULT_K_VALUES, select_k
from lesionlrt.study.criteria import CLASSIFIER_COLUMNS
from lesionlrt.study.lda import left_out_predictions
from Testing.benchmarks.timing import median_ms, peak_mb, timed
from Testing.study.cohorts import cases_of, random_features, scikit_learn_predictions


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    features, classes = random_features(28, len(DEFAULT_K_VALUES))
    arguments = features, classes, np.arange(28), CLASSIFIER_COLUMNS
    ours_ms = median_ms(partial(left_out_predictions, *arguments))
    expected, loop_ms = timed(scikit_learn_predictions, *arguments)
    differing = np.count_nonzero(left_out_predictions(*arguments) != expected)
    print(f"28 × 85 × 50: {ours_ms:.1f} ms against {loop_ms / 1000:.0f} s, {loop_ms / ours_ms:,.0f} times")
    print(f"{differing} of {expected.size:,} predictions differ", flush=True)

    for count in (28, 400, 4000):
        features, classes = random_features(count, len(DEFAULT_K_VALUES))
        study = partial(select_k, cases_of(features, classes, k_values=DEFAULT_K_VALUES))
        print(f"select_k, {count} cases: {median_ms(study, 3):,.0f} ms, {peak_mb(study):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
