from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from lesionlrt import SegmentationError, random_walk
from lesionlrt.errors import CancelledError
from lesionlrt.study import DEFAULT_K_VALUES, FEATURES, PRESETS, k_grid, labelled_case, select_k
from lesionlrt.study.criteria import CLASSIFIER_COLUMNS, CLASSIFIERS, best_k_index
from Testing.study.cohorts import (
    K_VALUES,
    ball_scan,
    cases_of,
    cohort,
    random_features,
    scikit_learn_predictions,
)


def test_the_default_grid_is_the_papers():
    assert (len(DEFAULT_K_VALUES), DEFAULT_K_VALUES[0], DEFAULT_K_VALUES[-1]) == (50, 0.05, 2.5)
    assert {0.75, 1.0, 1.45} <= set(DEFAULT_K_VALUES)


@pytest.mark.parametrize("grid", [(0, 1, 0.1), (2, 1, 0.1), (1, 1, 0.1), (1, 2, 1e-300), (1, np.inf, 1)])
def test_an_unusable_grid_is_refused(grid):
    with pytest.raises(SegmentationError, match="k"):
        k_grid(*grid)


def test_features_are_those_of_the_mask_at_each_k():
    volume = ball_scan(0, seed=0)
    walk = random_walk(volume, (0, 0, 0), 2, 9)
    case = labelled_case(volume, walk, name="ball", label="dense", k_values=K_VALUES)
    for k, features in zip(K_VALUES, case.features, strict=True):
        values = volume.array[walk.segment(k).to_array()]
        assert features[:4] == pytest.approx([values.mean(), np.median(values), values.max(), values.min()])


def test_a_k_that_leaves_no_voxel_has_no_features():
    volume = ball_scan(0, seed=0)
    walk = random_walk(volume, (0, 0, 0), 2, 9)
    faint = replace(walk, probability=walk.probability * 0.6)
    features = labelled_case(volume, faint, name="ball", label="dense", k_values=(1, 2)).features
    assert np.isfinite(features[0]).all()
    assert np.isnan(features[1]).all()


def test_both_criteria_find_the_k_that_separates_the_classes():
    study = select_k(cohort())
    assert study.mta.k == study.bcv.k == 1.75
    assert {"median", "minimum"} & set(study.bcv.pair)
    assert study.nested.mta.accuracy == 1
    assert study.nested.mta.fold_k == (1.75,) * 5
    assert study.nested.fixed_k.accuracy < 0.7
    assert not study.warnings


def test_the_curves_equal_those_from_scikit_learn_and_equations_3_to_5():
    k_values = (0.5, 1.5)
    features, classes = random_features(12, 2)
    patients = np.arange(12) % 4
    cases = cases_of(features, np.where(classes, "b", "a"), patients, k_values)
    study = select_k(cases, pair=("Min", "median"), positive="A", prior_mean=0.8, prior_sd=0.5)
    predictions = scikit_learn_predictions(features, classes, patients, CLASSIFIER_COLUMNS)
    np.testing.assert_array_equal(study.mta.correct, (predictions == classes).sum(axis=(0, 2)))
    assert study.mta.trials == 85 * 12

    predicted = predictions[CLASSIFIERS.index(("median", "minimum"))]
    hit_rate = (predicted == classes).mean(axis=1)
    posterior = hit_rate * stats.norm(0.8, 0.5).pdf(k_values)
    np.testing.assert_allclose(study.bcv.hit_rate, hit_rate)
    np.testing.assert_allclose(study.bcv.sensitivity, (predicted[:, classes == 0] == 0).mean(axis=1))
    np.testing.assert_allclose(study.bcv.false_positive_rate, (predicted[:, classes == 1] == 0).mean(axis=1))
    np.testing.assert_allclose(study.bcv.posterior, posterior / posterior.sum())
    assert study.bcv.k == k_values[posterior.argmax()]


def test_a_narrow_prior_far_from_the_grid_picks_its_nearest_end():
    study = select_k(cohort(), prior_mean=40, prior_sd=0.01)
    assert study.bcv.k == 2.5
    assert any("end of the grid" in warning for warning in study.warnings)


def test_on_noise_the_winner_looks_good_but_the_nested_estimate_does_not():
    studies = [select_k(cohort(28, separation=0, seed=seed)) for seed in range(12)]
    assert np.mean([study.bcv.hit_rate.max() for study in studies]) > 0.62
    assert np.mean([study.nested.bcv.accuracy for study in studies]) == pytest.approx(0.5, abs=0.07)
    assert np.mean([study.nested.mta.accuracy for study in studies]) == pytest.approx(0.5, abs=0.07)
    assert sum(any("not clearly above" in text for text in study.warnings) for study in studies) >= 10


def test_repeating_each_patients_lesion_adds_neither_accuracy_nor_certainty():
    cases = [replace(case, patient=case.name) for case in cohort(24, separation=1)]
    once, thrice = select_k(cases), select_k(cases * 3)
    np.testing.assert_allclose(thrice.mta.accuracy, once.mta.accuracy)
    interval = stats.binomtest(round(24 * thrice.nested.mta.accuracy), 24).proportion_ci(method="wilson")
    assert (thrice.nested.mta.low, thrice.nested.mta.high) == pytest.approx(tuple(interval))


def test_the_baseline_is_the_largest_classs_share():
    features, _ = random_features(20, len(K_VALUES))
    assert select_k(cases_of(features, "a" * 14 + "bbb" + "ccc")).nested.majority_baseline == 0.7


def test_equal_scores_go_to_the_k_nearest_1_and_then_the_smaller():
    assert best_k_index(np.array([5, 5, 4, 5, 5]), np.array([0.5, 0.9, 1, 1.1, 2])) == 1


def test_features_that_never_vary_leave_k_at_1():
    study = select_k(cases_of(np.zeros((len(K_VALUES), 9, len(FEATURES))), "aaaaaabbb"))
    assert study.mta.k == study.bcv.k == 1


def test_empty_masks_count_as_wrong_and_are_reported():
    cases = cohort()
    for case in cases[:4]:
        case.features[K_VALUES.index(1.75) :] = np.nan
    study = select_k(cases, pair=("median", "minimum"))
    at_best = K_VALUES.index(1.75)
    assert study.bcv.hit_rate[at_best] == study.bcv.sensitivity[at_best] == 0.9
    assert study.bcv.false_positive_rate[at_best] == 0.1
    assert any(warning.startswith("4 of the lesions") for warning in study.warnings)


@pytest.mark.parametrize("patients", [None, "wxwx", "wxxy"])
def test_the_smallest_study_runs_with_a_warning(patients):
    study = select_k(cases_of(random_features(4, len(K_VALUES))[0], "aabb", patients))
    assert "Class a has only 2 patients" in study.summary()


def test_spellings_of_one_label_are_one_class():
    labels = ["Root cyst", "1", " ROOT  cyst", "1.0", "root cyst", "1,00"]
    study = select_k(cases_of(random_features(6, len(K_VALUES))[0], labels), positive=1.0)
    assert ({case.label for case in study.cases}, study.positive) == ({"Root cyst", "1"}, "1")


@pytest.mark.parametrize(
    ("cases", "options", "cause"),
    [
        ([], {}, "have none"),
        (cohort(8)[::2], {}, "have 1: cyst"),
        (cohort(3), {}, "granuloma has only one patient"),
        (cohort(4) + cohort(4, weights="adaptive"), {}, "same weights"),
        ([*cohort(4), *cases_of(np.zeros((2, 1, 8)), ["cyst"], k_values=(1, 2))], {}, "one grid"),
        (cohort(4), {"pair": ("mean", "mean")}, "two different features"),
        (cohort(4), {"pair": ("mean", "volume")}, "two different features"),
        (cohort(4), {"positive": "abscess"}, "positive class"),
        (cohort(4), {"prior_sd": 0}, "prior's width"),
        (cohort(4), {"prior_mean": 1e300}, "prior's mean"),
    ],
)
def test_an_impossible_study_is_refused_by_name(cases, options, cause):
    with pytest.raises(SegmentationError, match=cause):
        select_k(cases, **options)


def test_progress_can_cancel():
    def cancel(_fraction):
        raise CancelledError("Stopped.")

    with pytest.raises(CancelledError):
        select_k(cohort(), progress=cancel)


def test_a_studys_k_is_applied_with_its_weights_and_beta():
    volume = ball_scan(0, seed=0)
    lesion = select_k(cohort()).threshold("bcv").segment(volume, (0, 0, 0), 2, 9)
    expected = random_walk(volume, (0, 0, 0), 2, 9, weights="published", beta=90).segment(1.75)
    assert lesion.parameters == expected.parameters
    np.testing.assert_array_equal(lesion.to_array(), expected.to_array())


def test_lesions_that_chose_their_own_beta_leave_it_to_new_lesions_too():
    cases = [replace(case, beta=50 + n) for n, case in enumerate(cohort(8))]
    assert select_k(cases).threshold().beta is None


def test_the_presets_are_marked_as_the_papers():
    assert {(preset.k, preset.weights) for preset in PRESETS.values()} == {
        (1.45, "published"),
        (0.75, "published"),
    }
    assert all("paper's 28 dental" in preset.description for preset in PRESETS.values())
