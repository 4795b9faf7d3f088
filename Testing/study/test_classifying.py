from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from lesionlrt import Lesion, SegmentationError, Volume, measure, random_walk, segment_blob
from lesionlrt.quantity import Quantity
from lesionlrt.study import CLASSIFICATION_COLUMNS, FEATURES, PRESETS, labelled_case, select_k
from lesionlrt.study.features import features_of, normalised, reference_of
from lesionlrt.study.lda import fitted, left_out_predictions
from Testing.study.cohorts import K_VALUES, ball_scan, jaw_scan, random_features, rescaled

SPHERES = (0, 0, 0), 2, 7
DENSITY_HU = {"cyst": 0, "granuloma": 120}


def restated(volume, modality):
    return Volume(volume.array, volume.grid.ijk_to_ras, modality=modality)


def case_in(volume, label, name="lesion"):
    return labelled_case(volume, random_walk(volume, *SPHERES), name=name, label=label, k_values=K_VALUES)


@pytest.fixture(scope="module")
def scans():
    """The classes overlap a little."""
    spread_hu = np.random.default_rng(0).normal(0, 35, 60)
    labels = list(DENSITY_HU) * 30
    return [(jaw_scan(DENSITY_HU[label] + spread_hu[n], n), label) for n, label in enumerate(labels)]


@pytest.fixture(scope="module")
def cases(scans):
    return [case_in(volume, label) for volume, label in scans]


@pytest.fixture(scope="module")
def study(cases):
    return select_k(cases)


def classified(study, volume, criterion="mta"):
    return study.classify(volume, study.threshold(criterion).segment(volume, *SPHERES), criterion)


def test_another_gain_and_offset_on_each_scan_leaves_the_accuracy_and_the_difference_in_density(
    scans, cases, study
):
    moved = [case_in(rescaled(volume, n), label) for n, (volume, label) in enumerate(scans)]
    after, calibrated = select_k(moved), select_k(cases, normalise=False)
    assert after.scale == study.scale == "normalised"
    for criterion in ("mta", "bcv"):
        before = getattr(study.nested, criterion).accuracy
        # Rounding the grey values can tip the choice of k, and with it two lesions of the sixty.
        assert getattr(after.nested, criterion).accuracy == pytest.approx(before, abs=0.04)
        assert before > max(0.85, getattr(calibrated.nested, criterion).accuracy - 0.06)
    assert select_k(moved, normalise=False).mta.accuracy.max() < study.mta.accuracy.max() - 0.15


def test_normalised_features_are_those_of_the_normalised_scan():
    volume = jaw_scan(60, seed=1)
    lesion = random_walk(volume, *SPHERES).segment()
    level, span = reference = reference_of(volume, lesion)
    assert (level, level + span) == pytest.approx((40, 1300), rel=0.1, abs=30)  # soft tissue and cortex
    scaled = Volume((volume.array - level) / span, volume.grid.ijk_to_ras)
    assert normalised(features_of(volume, lesion), reference) == pytest.approx(
        features_of(scaled, lesion), rel=0.01
    )


def test_the_reference_owes_nothing_to_the_lesion_or_to_padding():
    volume = jaw_scan(60, seed=1)
    lesion = random_walk(volume, *SPHERES).segment()
    denser = Volume(volume.array + 5000 * lesion.to_array(), volume.grid.ijk_to_ras)
    assert reference_of(denser, lesion) == pytest.approx(reference_of(volume, lesion))
    padded = Volume(volume.array.copy(), volume.grid.ijk_to_ras)
    padded.array[..., :11] = -3024
    assert reference_of(padded, lesion) == pytest.approx(reference_of(volume, lesion), rel=0.02, abs=5)


def test_a_lesions_blurred_rim_does_not_pass_for_reference_tissue():
    faint, dense = (ball_scan(level, seed=0) for level in (-400, 400))
    lesion = Lesion.from_mask(faint.grid, faint.grid.squared_distance_mm2((0, 0, 0)) <= 5**2)
    assert reference_of(dense, lesion) == pytest.approx(reference_of(faint, lesion), rel=0.05)


def test_the_features_are_the_lesion_tables():
    volume = jaw_scan(60, seed=1)
    walk = random_walk(volume, *SPHERES)
    case = labelled_case(volume, walk, name="a", label="b", k_values=(0.5, 2))
    row = measure(volume, walk.segment(2)).as_row()
    names = ("mean", "median", "max", "min", "sd", "skewness", "kurtosis", "entropy")
    assert case.features[1].tolist() == [row[f"intensity_{name}"] for name in names]


def test_pet_is_studied_in_suv_whatever_the_dose():
    volume = jaw_scan(60, seed=1)
    pet = Volume(volume.array, volume.grid.ijk_to_ras, quantity=Quantity("pet", "Bq/mL", 0.002))
    raw, suv = (
        labelled_case(each, random_walk(volume, *SPHERES), name="a", label="b") for each in (volume, pet)
    )
    assert (raw.unit, suv.unit) == ("", "SUV")
    np.testing.assert_allclose(suv.features[:, :5], 0.002 * raw.features[:, :5], rtol=1e-5)


@pytest.mark.parametrize(
    ("units", "normalise", "scale"),
    [
        (("HU", "HU"), None, "HU"),
        (("SUV", "SUV"), None, "SUV"),
        (("HU", ""), None, "normalised"),
        (("HU", "SUV"), None, "normalised"),
        (("HU", "HU"), True, "normalised"),
        (("", ""), False, "as stored"),
    ],
)
def test_scans_are_normalised_unless_all_share_a_known_unit(cases, units, normalise, scale):
    stated = [replace(case, unit=units[n > 0]) for n, case in enumerate(cases[:8])]
    assert select_k(stated, normalise=normalise).scale == scale


def test_only_stated_hu_count_as_hu():
    volume = jaw_scan(60, seed=1)
    assert [case_in(restated(volume, each), "a").unit for each in (None, "cbct", "ct")] == ["", "", "HU"]


def test_lesions_with_nothing_about_them_are_not_normalised_by_guesswork(cases):
    volume = jaw_scan(60, seed=1)
    lesion = random_walk(volume, *SPHERES).segment()
    cut_out = Volume(volume.array * lesion.to_array(), volume.grid.ijk_to_ras)
    assert np.isnan(reference_of(cut_out, lesion)).all()
    bare = [replace(case, references=case.references * np.nan) for case in cases[:12]]
    with pytest.raises(SegmentationError, match="no varied tissue"):
        select_k(bare)
    assert "1 of the lesions lack" in select_k([bare[0], *cases[1:12]]).summary()


@pytest.mark.parametrize("criterion", ["mta", "bcv"])
@pytest.mark.parametrize(("label", "density_hu"), [("cyst", -20), ("granuloma", 140)])
def test_a_new_lesion_from_another_scanner_gets_its_class(study, criterion, label, density_hu):
    result = classified(study, rescaled(jaw_scan(density_hu, seed=100), 100), criterion)
    estimate = getattr(study.nested, criterion)
    assert (result.label, result.estimate) == (label, estimate)
    assert 0.9 < result.posterior == result.posteriors[label]
    assert result.summary().startswith(f'Resembles the class "{label}" of your study')
    assert f"right {estimate.accuracy:.0%}" in result.summary()
    assert result.summary().endswith("It is not a diagnosis.")
    cells = label, result.posterior, estimate.accuracy, estimate.low, estimate.high, result.summary()
    assert result.as_row() == dict(zip(CLASSIFICATION_COLUMNS, cells, strict=True))


def test_the_kept_classifier_is_scikit_learns_on_the_best_features_at_the_chosen_k(study, scans):
    at_k, columns = K_VALUES.index(study.mta.k), [FEATURES.index(name) for name in study.mta.best_features]
    table = np.array([normalised(case.features, case.references)[at_k, columns] for case in study.cases])
    model = LinearDiscriminantAnalysis().fit(table, [label for _, label in scans])
    for (volume, _), expected in zip(scans[:6], model.predict_proba(table), strict=False):
        assert list(classified(study, volume).posteriors.values()) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("column", ["varied", "constant", "repeated"])
def test_a_kept_classifier_decides_as_the_validated_ones_did(column):
    features, classes = random_features(45, 1, classes=3)
    if column != "varied":
        features[0, :, 1] = 0.1 if column == "constant" else 3 * features[0, :, 0] + 5
    features[0, 0] = np.nan
    is_new = np.arange(45) >= 25
    kept = fitted(features[0, ~is_new], classes[~is_new].astype(str), FEATURES)
    answers = [max(shares, key=shares.get) for shares, _ in map(kept.posteriors, features[0, is_new])]
    validated = left_out_predictions(features, classes, is_new.astype(int), [tuple(range(8))])
    assert answers == validated[0, 0, is_new].astype(str).tolist()


def test_a_walk_at_any_k_is_classified_at_the_studys(study):
    volume = jaw_scan(60, seed=100)
    walk = random_walk(volume, *SPHERES)
    assert (
        study.classify(volume, walk) == study.classify(volume, walk.segment(19)) == classified(study, volume)
    )


def test_a_stored_outline_is_classified_as_it_stands_if_it_has_the_studys_k(study):
    volume = jaw_scan(60, seed=100)
    fresh = study.threshold().segment(volume, *SPHERES)
    stored = Lesion.from_mask(volume.grid, fresh.to_array(), method="walk", parameters=fresh.parameters)
    assert study.classify(volume, stored) == study.classify(volume, fresh)
    other_k = study.classify(volume, replace(stored, parameters={**stored.parameters, "k": 19}))
    assert (other_k.label, other_k.as_row()["study_accuracy"]) == (None, None)
    assert f"k = {study.mta.k:g}" in other_k.summary()
    erased = replace(stored, mask=np.zeros_like(stored.mask))
    assert "no measured voxel" in study.classify(volume, erased).summary()


def test_an_outline_of_another_kind_is_not_classified(study):
    volume = jaw_scan(60, seed=100)
    blob = segment_blob(volume, (0, 0, 0), polarity="dark")
    for lesion in (blob, random_walk(volume, *SPHERES, weights="published")):
        assert (
            "Not classified. The study's cases are random walks" in study.classify(volume, lesion).summary()
        )
    with pytest.raises(SegmentationError, match="another grid"):
        study.classify(Volume(volume.array, np.eye(4)), blob)


def test_a_study_in_hu_classifies_only_scans_in_hu(cases):
    study, volume = select_k(replace(case, unit="HU") for case in cases), jaw_scan(-20, seed=100)
    assert classified(study, restated(volume, "ct")).label == "cyst"
    assert "Not classified. The study is in HU" in classified(study, volume).summary()


def test_a_lesion_far_from_every_class_is_not_said_to_resemble_one(study, scans):
    assert classified(study, jaw_scan(-900, seed=100)).headline.startswith("Unlike any case of your study")
    assert all(classified(study, volume).headline.startswith("Resembles") for volume, _ in scans[:10])


def test_a_study_that_learned_nothing_says_so_beside_its_answer(cases):
    shuffled = select_k(replace(case, label="ab"[n // 2 % 2]) for n, case in enumerate(cases[:20]))
    assert "not clearly better than guessing" in classified(shuffled, jaw_scan(60, seed=100)).summary()


def test_the_model_that_drew_the_outlines_is_recorded_and_another_is_named(cases):
    volume = jaw_scan(60, seed=100)
    walk = random_walk(volume, *SPHERES)
    mine, other = (
        replace(walk, parameters={**walk.parameters, "model": {"name": "x.npz", "sha256": digit * 16}})
        for digit in "12"
    )
    assert labelled_case(volume, mine, name="a", label="b").model == "1" * 16
    study = select_k(replace(case, model="1" * 16) for case in cases[:12])
    assert "1" * 16 in study.summary()
    assert "Another learned model" not in study.classify(volume, mine).summary()
    assert "Another learned model" in study.classify(volume, other).summary()
    mixed = select_k([replace(study.cases[0], model="2" * 16), *study.cases[1:]])
    assert "different learned models" in mixed.summary()


def test_the_papers_presets_have_no_classes(study):
    assert study.threshold().classifies
    assert not any(preset.classifies for preset in PRESETS.values())
