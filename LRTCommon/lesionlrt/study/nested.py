"""Accuracy on patients who took no part in choosing k or the features."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lesionlrt.study.criteria import CLASSIFIER_COLUMNS
from lesionlrt.study.lda import left_out_predictions

MAX_FOLDS = 5
_Z_95 = 1.959964

# From training predictions and classes to a classifier's number and a k's number, for each way of choosing.
Chooser = Callable[[np.ndarray, np.ndarray], dict[str, tuple[int, int]]]


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """
    Attributes
    ----------
    low, high : the accuracy's 95% Wilson interval, as if one patient's lesions were all right or all wrong.
    fold_k : the k that each fold chose. A wide spread means that the data hardly prefer any.
    """

    accuracy: float
    low: float
    high: float
    balanced_accuracy: float
    fold_k: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class NestedValidation:
    """
    Attributes
    ----------
    mta, bcv : each criterion's k, with the best classifier there or the pair, chosen anew in each fold.
    fixed_k : the best classifier at the k nearest to 1, which shows what choosing k adds.
    majority_baseline : the accuracy of always answering the largest class.
    """

    folds: int
    mta: Estimate
    bcv: Estimate
    fixed_k: Estimate
    majority_baseline: float


def nested_validation(
    features: np.ndarray,
    classes: np.ndarray,
    patients: np.ndarray,
    k_values: np.ndarray,
    choose: Chooser,
    progress: Callable[[float], None],
) -> NestedValidation:
    from sklearn.metrics import accuracy_score, recall_score

    folds = _folds(classes, patients)
    held_out = left_out_predictions(features, classes, folds, CLASSIFIER_COLUMNS)
    answers: dict[str, np.ndarray] = {}
    fold_k: dict[str, list[float]] = {}
    for fold in range(folds.max() + 1):
        progress(fold / (folds.max() + 1))
        test, train = folds == fold, folds != fold
        inner = left_out_predictions(features[:, train], classes[train], patients[train], CLASSIFIER_COLUMNS)
        for way, (classifier, k_index) in choose(inner, classes[train]).items():
            answers.setdefault(way, np.empty_like(classes))[test] = held_out[classifier, k_index, test]
            fold_k.setdefault(way, []).append(float(k_values[k_index]))

    def estimate(way: str) -> Estimate:
        accuracy = float(accuracy_score(classes, answers[way]))
        low, high = _wilson_interval(accuracy, np.bincount(patients))
        balanced = recall_score(classes, answers[way], labels=np.unique(classes), average="macro")
        return Estimate(
            accuracy=accuracy,
            low=low,
            high=high,
            balanced_accuracy=float(balanced),
            fold_k=tuple(fold_k[way]),
        )

    return NestedValidation(
        folds=int(folds.max()) + 1,
        majority_baseline=float(np.bincount(classes).max() / len(classes)),
        **{way: estimate(way) for way in answers},
    )


def _folds(classes: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each case's fold. A patient lies in one fold, and every class is left in every training set."""
    from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold

    fewest = min(len(set(patients[classes == number])) for number in set(classes))
    splitter = StratifiedGroupKFold(min(MAX_FOLDS, fewest), shuffle=True, random_state=0)
    splits = list(splitter.split(classes, classes, patients))
    if any(not test.size or set(classes[train]) != set(classes) for train, test in splits):
        splits = list(LeaveOneGroupOut().split(classes, classes, patients))
    folds = np.empty_like(classes)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return folds


def _wilson_interval(accuracy: float, lesions_per_patient: np.ndarray) -> tuple[float, float]:
    # Kish's effective sample size. It is the number of patients if each has as many lesions.
    n = float(lesions_per_patient.sum() ** 2 / (lesions_per_patient**2).sum())
    center = accuracy + _Z_95**2 / (2 * n)
    reach = _Z_95 * math.sqrt(accuracy * (1 - accuracy) / n + (_Z_95 / (2 * n)) ** 2)
    shrink = 1 + _Z_95**2 / n
    return max((center - reach) / shrink, 0.0), min((center + reach) / shrink, 1.0)
