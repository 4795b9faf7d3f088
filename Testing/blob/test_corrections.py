import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lesionlrt import Lesion, Volume, segment_blob
from lesionlrt.measurement.overlap import dice
from lesionlrt.phantoms.lung import ball_phantom, centered_grid, ellipsoid_occupancy, scanned
from lesionlrt.prompts import METHODS

GRID = centered_grid(np.full(3, 50.0), np.array([0.7, 0.7, 1.0]))


def two_balls(second_center_ras, second_radius_mm, second_contrast=1):
    """A 12 mm ball at the origin and another, with the mask of each."""
    first = ellipsoid_occupancy(GRID, np.zeros(3), 6 * np.eye(3))
    second = ellipsoid_occupancy(GRID, np.array(second_center_ras), second_radius_mm * np.eye(3))
    hu = scanned(
        -850 + 890 * np.maximum(first, second_contrast * second), GRID, 0.5, 20, np.random.default_rng(0)
    )
    return Volume(hu, GRID.ijk_to_ras), first > 0.5, (second > 0.5) & (first <= 0.5)


def test_looser_outlines_hold_tighter_ones_and_reuse_the_fit(lung):
    lesion = segment_blob(lung.volume, lung.lesions[2].center_ras)
    outlines = [lesion.adjusted(looseness) for looseness in (-1, -0.4, 0, 0.4, 1)]
    for tighter, looser in itertools.pairwise(outlines):
        assert looser.volume_mm3 > tighter.volume_mm3
        assert looser.mask_in(tighter.box)[tighter.mask].all()
        assert looser.fit is lesion.fit
    assert outlines[-1].volume_mm3 > 1.03**4 * outlines[0].volume_mm3
    assert dice(outlines[0].adjusted(0), lesion) == 1


def test_an_exclude_point_removes_a_swallowed_neighbour():
    volume, first, second = two_balls((7.5, 0, 0), 5)
    merged = segment_blob(volume, (0, 0, 0), diameter_mm=19)
    assert merged.to_array()[second].mean() > 0.7
    corrected = merged.adjusted(exclude_ras=[(8.5, 0, 0)]).to_array()
    assert corrected[second].mean() < 0.15
    assert corrected[first].mean() > 0.85


def test_an_include_point_adds_a_missed_part_and_no_lung():
    volume, first, second = two_balls((10.5, 0, 0), 4.5, second_contrast=0.3)
    lesion = segment_blob(volume, (0, 0, 0), diameter_mm=11)
    assert lesion.to_array()[second].mean() < 0.2
    corrected = lesion.adjusted(include_ras=[(11, 0, 0)])
    assert corrected.to_array()[second].mean() > 0.8
    assert dice(corrected.to_array(), first | second) > 0.88


def test_a_faint_lesion_beside_a_solid_one_is_not_mistaken_for_it():
    volume, solid, faint = two_balls((15, 0, 0), 7, second_contrast=0.15)
    lesion = segment_blob(volume, (13, 0, 0)).to_array()
    assert dice(lesion, faint) > 0.8
    assert not lesion[solid].any()


def test_points_that_already_agree_change_nothing(lung):
    center_ras = lung.lesions[0].center_ras
    lesion = segment_blob(lung.volume, center_ras)
    assert (
        dice(
            lesion.adjusted(include_ras=[center_ras + 1], exclude_ras=[center_ras + 12, (40, -35, 20)]),
            lesion,
        )
        == 1
    )


@pytest.mark.parametrize(("diameter_mm", "both"), [(12, False), (20, True)])
def test_a_rough_diameter_chooses_between_a_part_and_the_whole(diameter_mm, both):
    volume, first, second = two_balls((8.5, 0, 0), 5.5)
    expected = Lesion.from_mask(GRID, first | (second & both))
    assert dice(segment_blob(volume, (0, 0, 0), diameter_mm=diameter_mm), expected) > 0.85


def test_a_rough_diameter_that_is_too_small_cuts_no_piece_out_of_a_round_lesion():
    phantom = ball_phantom(20)
    known = phantom.lesions[0]
    assert dice(segment_blob(phantom.volume, known.center_ras + 1, diameter_mm=12), known.truth) > 0.9


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.booleans(), *[st.integers(-6, 6)] * 3), max_size=6, unique_by=lambda each: each[1:])
)
@pytest.mark.parametrize("method", METHODS)
def test_every_point_holds_even_against_the_image(lung, method, marks):
    center_ras = lung.lesions[0].center_ras
    includes, excludes = (
        [center_ras + 2.5 * np.array(steps) for included, *steps in marks if included == side and any(steps)]
        for side in (True, False)
    )
    lesion = segment_blob(lung.volume, center_ras, method=method, include_ras=includes, exclude_ras=excludes)
    mask = lesion.to_array()
    assert all(mask[lesion.grid.voxel_at(point)] for point in includes)
    assert not any(mask[lesion.grid.voxel_at(point)] for point in excludes)


def test_a_point_leaves_the_far_side_alone():
    volume, _, _ = two_balls((10.5, 0, 0), 4.5, second_contrast=0.3)
    lesion = segment_blob(volume, (0, 0, 0), diameter_mm=11)
    far = GRID.squared_distance_mm2((11, 0, 0)) > 12**2
    assert dice(lesion.adjusted(include_ras=[(11, 0, 0)]).to_array() & far, lesion.to_array() & far) > 0.97
