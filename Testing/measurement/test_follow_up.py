from datetime import date, datetime

import pytest

from lesionlrt import SegmentationError
from lesionlrt.measurement import Measurements
from lesionlrt.measurement.growth import change, days_between
from lesionlrt.measurement.periapical import periapical_index
from Testing.doc_examples import run_python_blocks


def sized(volume_mm3, diameter_mm=6.0):
    return Measurements(volume_mm3=volume_mm3, mean_diameter_mm=diameter_mm, long_diameter_mm=diameter_mm + 1)


def test_four_times_the_volume_is_two_doublings():
    result = change(sized(100), sized(400, 9.5), 200)
    assert (result.volume_change_mm3, result.volume_change_percent) == (300, 300)
    assert result.doubling_time_days == pytest.approx(100)
    assert result.mean_diameter_change_mm == result.long_diameter_change_mm == 3.5


def test_shrinking_gives_a_negative_doubling_time():
    assert change(sized(100), sized(50), 90).doubling_time_days == pytest.approx(-90)


@pytest.mark.parametrize(("later_mm3", "days"), [(100, 90), (0, 90), (200, 0), (200, None)])
def test_no_change_no_lesion_or_no_interval_gives_no_doubling_time(later_mm3, days):
    assert change(sized(100), sized(later_mm3), days).doubling_time_days is None


@pytest.mark.parametrize(
    ("later", "exceeds"), [(sized(124, 7.9), False), (sized(125, 8), True), (sized(75, 4), True)]
)
def test_noise_ends_at_25_percent_and_2_mm(later, exceeds):
    result = change(sized(100), later)
    assert result.volume_exceeds_noise is result.diameter_exceeds_noise is exceeds


@pytest.mark.parametrize(
    ("earlier_mm3", "days", "cause"), [(0, 90, "empty"), (100, -1, "after"), (100, float("nan"), "finite")]
)
def test_an_empty_baseline_or_a_bad_interval_is_refused(earlier_mm3, days, cause):
    with pytest.raises(SegmentationError, match=cause):
        change(sized(earlier_mm3), sized(100), days)


def test_days_are_calendar_days():
    assert days_between(datetime(2024, 2, 28, 23), date(2024, 3, 1)) == 2


def test_the_periapical_index_steps_up_just_past_each_bound():
    assert [periapical_index(mm) for mm in (0, 0.5, 1, 2, 4, 8)] == [0, 0, 1, 2, 3, 4]
    assert [periapical_index(mm + 0.01) for mm in (0.5, 1, 2, 4, 8)] == [1, 2, 3, 4, 5]


def test_the_manuals_examples_run():
    assert run_python_blocks("docs/measurements.md")["growth"].volume_exceeds_noise
