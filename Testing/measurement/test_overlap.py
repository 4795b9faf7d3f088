import math

import numpy as np
import pytest

from lesionlrt import Lesion, SegmentationError
from lesionlrt.geometry import Grid
from lesionlrt.measurement.overlap import Overlap, compare, dice
from Testing.measurement.shapes import STEPS, ellipsoid, grid_about_origin

GRID = grid_about_origin(STEPS["isotropic"], 11)


def ball(diameter_mm, grid=GRID, center_ras=(0, 0, 0)):
    return Lesion.from_mask(grid, ellipsoid(grid, (diameter_mm,) * 3, center_ras=center_ras))


@pytest.mark.parametrize("name", ["isotropic", "oblique", "sheared"])
def test_concentric_balls_have_their_known_scores(name):
    grid = grid_about_origin(STEPS[name], 11)
    result = compare(ball(14, grid), ball(20, grid))
    assert result.dice == pytest.approx(2 * 14**3 / (14**3 + 20**3), abs=0.005)
    assert result.volume_error_percent == pytest.approx(100 * (0.7**3 - 1), abs=0.5)
    assert result.mean_surface_distance_mm == pytest.approx(3, abs=0.3)
    assert result.hausdorff95_mm == pytest.approx(3, abs=0.3)


def test_a_lesion_agrees_with_itself():
    assert compare(ball(8), ball(8)) == Overlap(1, 0, 0, 0)


def test_lesions_apart_share_nothing():
    assert dice(ball(4, center_ras=(-6, 0, 0)), ball(4, center_ras=(6, 0, 0))) == 0


def test_arrays_score_as_lesions_do():
    assert dice(ball(8).to_array(), ball(10).to_array() * 7) == dice(ball(8), ball(10))


def test_an_empty_result_scores_zero_and_has_no_distance():
    result = compare(ball(0.01), ball(8))
    assert (result.dice, result.volume_error_percent) == (0, -100)
    assert math.isnan(result.mean_surface_distance_mm)
    assert math.isnan(compare(ball(8), ball(0.01)).volume_error_percent)


def test_distances_in_a_single_slice_are_between_the_outlines():
    radius = np.linalg.norm(np.indices((1, 50, 50))[1:] - 24.5, axis=0)
    small, large = (Lesion.from_mask(Grid((1, 50, 50), np.eye(4)), radius < r) for r in (15, 20))
    assert compare(small, large).mean_surface_distance_mm == pytest.approx(5, abs=0.3)


def test_different_grids_are_refused():
    with pytest.raises(SegmentationError, match="different grids"):
        compare(ball(8), ball(8, grid_about_origin(STEPS["oblique"], 11)))
