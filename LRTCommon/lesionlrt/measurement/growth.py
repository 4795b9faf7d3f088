"""How a lesion changed between two scans."""

import math
from dataclasses import asdict, dataclass
from datetime import date

from lesionlrt.checks import finite_number
from lesionlrt.errors import InputError
from lesionlrt.measurement.measurements import Measurements

# What a lung nodule must change by before guidelines call it more than measurement noise: the British
# Thoracic Society's and NELSON's volume, and the Fleischner Society's diameter, as given in
# doi:10.1007/s00330-021-08302-0.
VOLUME_NOISE_PERCENT = 25.0
DIAMETER_NOISE_MM = 2.0


@dataclass(frozen=True, kw_only=True)
class Change:
    """Later minus earlier.

    Attributes
    ----------
    doubling_time_days : negative for a halving time; None without an interval, or without any change.
    volume_exceeds_noise, diameter_exceeds_noise : whether the volume changed by 25% or more, and the
        mean diameter by 2 mm or more, either way. Both limits were set for lung nodules on CT.
    """

    interval_days: float | None
    volume_change_mm3: float
    volume_change_percent: float
    long_diameter_change_mm: float
    mean_diameter_change_mm: float
    doubling_time_days: float | None
    volume_exceeds_noise: bool
    diameter_exceeds_noise: bool

    def as_row(self) -> dict[str, float | bool | None]:
        return asdict(self)


def days_between(earlier: date, later: date) -> int:
    """Calendar days; negative if the dates are the wrong way round."""
    return later.toordinal() - earlier.toordinal()


def change(earlier: Measurements, later: Measurements, interval_days: float | None = None) -> Change:
    """Compare a lesion with its earlier self. Without an interval there is no doubling time."""
    if not earlier.volume_mm3:
        raise InputError("The earlier lesion is empty, so no change can be measured. Outline it first.")
    if interval_days is not None and (interval_days := finite_number(interval_days, "The interval")) < 0:
        raise InputError(
            "The earlier scan's date is after the later one's. Check the dates, or swap the scans."
        )
    ratio = later.volume_mm3 / earlier.volume_mm3
    percent = 100 * (ratio - 1)
    mean_change_mm = later.mean_diameter_mm - earlier.mean_diameter_mm
    has_rate = ratio > 0 and not math.isclose(ratio, 1, rel_tol=1e-6)
    return Change(
        interval_days=interval_days,
        volume_change_mm3=later.volume_mm3 - earlier.volume_mm3,
        volume_change_percent=percent,
        long_diameter_change_mm=later.long_diameter_mm - earlier.long_diameter_mm,
        mean_diameter_change_mm=mean_change_mm,
        doubling_time_days=interval_days / math.log2(ratio) if interval_days and has_rate else None,
        volume_exceeds_noise=round(abs(percent), 6) >= VOLUME_NOISE_PERCENT,
        diameter_exceeds_noise=round(abs(mean_change_mm), 6) >= DIAMETER_NOISE_MM,
    )
