"""Bad input gets one line that names the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lesionlrt import SegmentationError, Volume, random_walk
from lesionlrt.errors import InputError, NoLesionError
from lesionlrt.walk import region
from Testing.walk.helpers import ORIGIN, ball, centered_grid, scan_of

GRID = centered_grid((31, 31, 31))
VOLUME = scan_of(GRID, ball(GRID, 5))
SOUND = {"volume": VOLUME, "center_ras": ORIGIN, "inner_radius_mm": 3, "outer_radius_mm": 10}


def holding(array):
    return {"volume": Volume(array, GRID.ijk_to_ras)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"center_ras": [99, 0, 0]}, "outside the volume"),
        ({"center_ras": [np.nan, 0, 0]}, "finite"),
        ({"inner_radius_mm": 10}, "must be less than the outer"),
        ({"inner_radius_mm": 0}, "inner radius must be greater than 0"),
        ({"inner_radius_mm": 0.1}, "smaller than a voxel"),
        ({"inner_radius_mm": 0.5, "outer_radius_mm": 0.9}, "No voxel lies between"),
        ({"outer_radius_mm": np.inf}, "outer radius must be a finite"),
        ({"outer_radius_mm": 1e6}, "larger than the scan"),
        ({"outer_radius_mm": 30, "weights": "published"}, "holds the whole scan"),
        ({"beta": -1}, "beta must be greater than 0"),
        ({"weights": "plain"}, "'adaptive' or 'published'"),
        ({"include_ras": [[0, 0, 12]]}, "beyond the outer sphere"),
        ({"exclude_ras": [[0, 0, 99]]}, "exclude point .* outside the volume"),
        ({"include_ras": [[0, 0, 6]], "exclude_ras": [[0, 0, 6.1]]}, "same voxel"),
        ({"inner_radius_mm": 0.5, "exclude_ras": [ORIGIN]}, "covers the inner sphere"),
        (holding(np.full(GRID.shape, 7)), "constant"),
        (holding(np.where(ball(GRID, 11), 7, VOLUME.array)), "constant"),
        (holding(np.full(GRID.shape, np.nan)), "only padding or NaN"),
        (holding(np.where(ball(GRID, 4), np.nan, VOLUME.array)), "inner sphere holds only"),
        ({"volume": Volume(np.ones((1, 1, 1)), np.eye(4))}, "single voxel"),
    ],
)
def test_bad_input_is_refused_by_name(change, words):
    with pytest.raises(SegmentationError, match=words) as refusal:
        random_walk(**SOUND | change)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("k", [0, -1, np.nan, np.inf, "high"])
def test_a_bad_k_is_refused(k):
    with pytest.raises(SegmentationError, match=r"^k must be"):
        random_walk(**SOUND).segment(k)


def test_a_constant_fine_scan_is_refused_too(monkeypatch):
    monkeypatch.setattr(region, "MAX_STEPS_PER_RADIUS", 6)
    with pytest.raises(SegmentationError, match="constant"):
        random_walk(**SOUND | holding(np.full(GRID.shape, 1234.567)))


def test_a_sphere_past_the_size_limit_is_refused_before_any_voxel_is_read():
    grid = centered_grid((2000, 2000, 2000), (0.08, 0.08, 0.08))
    with pytest.raises(SegmentationError, match="limit is 220 million"):
        random_walk(Volume(np.broadcast_to(np.int16(0), grid.shape), grid.ijk_to_ras), ORIGIN, 5, 60)


@settings(max_examples=150)
@pytest.mark.filterwarnings("error")
@given(
    st.tuples(*[st.integers(1, 9)] * 3),
    st.tuples(*[st.sampled_from([0.05, 0.7, 1.0, 5.0])] * 3),
    st.tuples(st.floats(0.05, 0.9), st.floats(0.3, 9)),
    st.sampled_from(["adaptive", "published"]),
    st.sampled_from([0, 0.5]),
    st.integers(0, 2),
)
def test_any_tiny_scan_gives_sound_probabilities_or_a_refusal(
    shape, spacing_mm, radii, weights, gaps, points
):
    rng = np.random.default_rng(sum(shape))
    grid = centered_grid(shape, spacing_mm)
    volume = Volume(np.where(rng.random(shape) < gaps, np.nan, rng.integers(0, 3, shape)), grid.ijk_to_ras)
    center, *others = grid.ras_from_index(rng.random((1 + points, 3)) * shape - 0.5)
    try:
        walk = random_walk(
            volume,
            center,
            radii[0] * radii[1],
            radii[1],
            weights=weights,
            exclude_ras=others[:1],
            include_ras=others[1:],
        )
    except (InputError, NoLesionError):
        return
    assert 0 <= walk.probability.min() <= walk.probability.max() <= 1
    assert walk.segment().mask.any()
