import numpy as np
import pytest

from lesionlrt.study.criteria import CLASSIFIER_COLUMNS
from lesionlrt.study.lda import NO_CLASS, left_out_predictions
from Testing.study.cohorts import random_features, scikit_learn_predictions

SOME = [(0, 1), (2, 7), (0, 1, 2), (1, 3, 6), tuple(range(8))]


def assert_like_scikit_learn(features, classes, groups=None, feature_sets=SOME):
    groups = np.arange(len(classes)) if groups is None else groups
    np.testing.assert_array_equal(
        left_out_predictions(features, classes, groups, feature_sets),
        scikit_learn_predictions(features, classes, groups, feature_sets),
    )


def test_the_85_classifiers_predict_as_scikit_learn_does():
    assert len(set(CLASSIFIER_COLUMNS)) == 85
    assert_like_scikit_learn(*random_features(28, 1), feature_sets=CLASSIFIER_COLUMNS)


def test_a_patients_lesions_are_left_out_together():
    features, classes = random_features(40, 3, seed=1)
    assert_like_scikit_learn(features, classes, np.random.default_rng(0).integers(0, 15, 40))


def test_three_classes_are_told_apart_as_scikit_learn_does():
    assert_like_scikit_learn(*random_features(30, 2, classes=3))


def test_a_cohort_larger_than_one_batch_predicts_as_scikit_learn_does():
    features, classes = random_features(700, 2)
    assert_like_scikit_learn(features, classes, np.arange(700) % 4)


def test_fewer_cases_than_features_predict_as_scikit_learn_does():
    assert_like_scikit_learn(*random_features(7, 4))


@pytest.mark.parametrize("column", ["constant", "repeated", "constant but for one case"])
def test_a_feature_without_news_is_treated_as_scikit_learn_does(column):
    features, classes = random_features(20, 2)
    features[:, :, 1] = 3 * features[:, :, 0] + 5 if column == "repeated" else -1200.0
    features[:, 3, 1] += 100 * (column == "constant but for one case")
    assert_like_scikit_learn(features, classes)


def test_only_constant_features_give_the_largest_class_and_a_tie_the_first():
    classes = np.array([0, 0, 1, 1, 1])
    predictions = left_out_predictions(np.full((1, 5, 8), 0.1), classes, np.arange(5), SOME)
    assert (predictions == [1, 1, 0, 0, 0]).all()


def test_a_class_that_is_left_out_whole_is_never_predicted():
    features, _ = random_features(12, 2)
    classes = (np.arange(12) == 0).astype(int)
    assert (left_out_predictions(features, classes, np.arange(12), SOME)[:, :, 0] == 0).all()


def test_an_empty_mask_gets_no_class_and_trains_nothing():
    features, classes = random_features(20, 2)
    features[0, -1] = features[1] = np.nan
    predictions = left_out_predictions(features, classes, np.arange(20), SOME)
    without = scikit_learn_predictions(features[:1, :-1], classes[:-1], np.arange(19), SOME)
    np.testing.assert_array_equal(predictions[:, :1, :-1], without)
    assert (predictions[:, 0, -1] == NO_CLASS).all()
    assert (predictions[:, 1] == NO_CLASS).all()
