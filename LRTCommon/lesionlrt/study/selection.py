"""The study from end to end."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from lesionlrt import __version__
from lesionlrt.checks import finite_number, positive_number
from lesionlrt.errors import InputError
from lesionlrt.study.cases import FEATURES, LabelledCase
from lesionlrt.study.criteria import (
    CLASSIFIER_COLUMNS,
    CLASSIFIERS,
    BayesianValidation,
    bayesian_cross_validation,
    best_k_index,
    maximum_total_accuracy,
)
from lesionlrt.study.design import Design, design_of
from lesionlrt.study.lda import left_out_predictions
from lesionlrt.study.nested import NestedValidation, nested_validation
from lesionlrt.study.result import Study

FEW_PATIENTS = 10
MAX_CASE_THRESHOLDS = 1_000_000

_SHORT_NAMES = {"max": "maximum", "min": "minimum", "sd": "standard_deviation", "std": "standard_deviation"}


def select_k(
    cases: Iterable[LabelledCase],
    *,
    pair: Sequence[str] | None = None,
    positive: str | None = None,
    prior_mean: float = 1.0,
    prior_sd: float = 1.0,
    progress: Callable[[float], None] | None = None,
) -> Study:
    """Choose k by both of the paper's criteria, and estimate how well each choice holds up.

    Parameters
    ----------
    pair : two of `FEATURES` for Bayesian cross validation; by default the best pair.
    positive : the class that sensitivity refers to; by default the last in alphabetical order.
    prior_mean, prior_sd : μ and σ of the Gaussian prior on k.
    progress : called with the fraction done. It may raise `CancelledError`.
    """
    cases = tuple(cases)
    pair = checked_pair(pair)
    prior_mean, prior_sd = checked_prior(prior_mean, prior_sd)
    design = design_of([case.label for case in cases], [case.patient for case in cases], positive)
    require_comparable(cases)
    require_within_limit(len(cases), len(cases[0].k_values))
    k_values = np.array(cases[0].k_values)
    features = np.stack([case.features for case in cases], axis=1)

    def bayesian(predictions: np.ndarray, classes: np.ndarray) -> BayesianValidation:
        return bayesian_cross_validation(
            predictions,
            classes,
            k_values,
            pair=pair,
            positive=design.positive,
            prior_mean=prior_mean,
            prior_sd=prior_sd,
        )

    def choose(predictions: np.ndarray, classes: np.ndarray) -> dict[str, tuple[int, int]]:
        mta, bcv = maximum_total_accuracy(predictions, classes, k_values), bayesian(predictions, classes)
        nearest_1 = best_k_index(np.ones(len(k_values)), k_values)
        return {
            "mta": (CLASSIFIERS.index(mta.best_features), cases[0].k_values.index(mta.k)),
            "bcv": (CLASSIFIERS.index(bcv.pair), cases[0].k_values.index(bcv.k)),
            "fixed_k": (int((predictions[:, nearest_1] == classes).sum(axis=1).argmax()), nearest_1),
        }

    report = progress or (lambda _: None)
    nested = nested_validation(features, design.classes, design.patients, k_values, choose, report)
    predictions = left_out_predictions(features, design.classes, design.patients, CLASSIFIER_COLUMNS)
    mta, bcv = (
        maximum_total_accuracy(predictions, design.classes, k_values),
        bayesian(predictions, design.classes),
    )
    report(1.0)
    return Study(
        positive=design.labels[design.positive],
        mta=mta,
        bcv=bcv,
        nested=nested,
        warnings=tuple(_warnings(design, features, nested, {mta.k, bcv.k} & {k_values[0], k_values[-1]})),
        software_version=__version__,
        cases=tuple(
            replace(case, label=design.labels[number], patient=str(patient + 1))
            for case, number, patient in zip(cases, design.classes, design.patients, strict=True)
        ),
    )


def checked_pair(pair: Sequence[str] | None) -> tuple[str, ...] | None:
    """Two feature names as users type them, in the order of `FEATURES`."""
    if pair is None:
        return None
    typed = (re.sub(r"[ -]", "_", str(name).strip().lower()) for name in pair)
    names = [_SHORT_NAMES.get(name, name) for name in typed]
    known = tuple(name for name in FEATURES if name in names)
    if len(names) != 2 or len(known) != 2:
        raise InputError(
            f"The pair must be two different features out of {', '.join(FEATURES)}, not {pair!r}."
        )
    return known


def checked_prior(mean: float, sd: float) -> tuple[float, float]:
    mean, sd = finite_number(mean, "The prior's mean"), positive_number(sd, "The prior's width")
    if abs(mean) > 1e6 or sd < 1e-6:
        raise InputError("The prior's mean must be within ±1,000,000, and its width at least 0.000001.")
    return mean, sd


def require_comparable(cases: Sequence[LabelledCase]) -> None:
    first = cases[0]
    for case in cases:
        if case.weights != first.weights:
            raise InputError(
                f"{case.name} was solved with {case.weights} weights, but {first.name} with {first.weights} "
                "weights. Use the same weights for every case."
            )
        if case.k_values != first.k_values:
            raise InputError(
                f"{case.name} has other values of k than {first.name}. Use one grid for every case."
            )


def require_within_limit(case_count: int, k_count: int) -> None:
    if case_count * k_count > MAX_CASE_THRESHOLDS:
        raise InputError(
            f"{case_count:,} cases × {k_count} values of k is over the limit of {MAX_CASE_THRESHOLDS:,}. "
            "Use a coarser grid."
        )


def _warnings(
    design: Design, features: np.ndarray, nested: NestedValidation, at_ends: set[float]
) -> Iterable[str]:
    for label, count in zip(design.labels, design.patient_counts, strict=True):
        if count < FEW_PATIENTS:
            yield f"Class {label} has only {count} patients, so the chosen k is largely chance."
    if empty := np.count_nonzero(~np.isfinite(features).all(axis=(0, 2))):
        yield f"{empty} of the lesions have an empty mask at some k, and count as misclassified there."
    if max(nested.mta.low, nested.bcv.low) <= nested.majority_baseline:
        yield "Held-out accuracy is not clearly above always answering the largest class."
    elif max(nested.mta.low, nested.bcv.low) <= nested.fixed_k.accuracy:
        yield f"Neither choice classifies clearly better than k = {nested.fixed_k.fold_k[0]:g}."
    for k in sorted(at_ends):
        yield f"k = {k:g} is at the end of the grid, so a better one may lie beyond it."
