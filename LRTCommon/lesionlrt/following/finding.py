"""Outlines a lesion where it is expected in a later scan, or finds that it has gone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lesionlrt.errors import NoLesionError
from lesionlrt.following.appearance import Appearance, radius_of
from lesionlrt.following.patches import correlations, cube_about, sampled, smoothed
from lesionlrt.following.registration import CLEAR_LEAD, Placement, Registration, best_shift, share_of
from lesionlrt.lesion import Lesion
from lesionlrt.measurement.overlap import dice
from lesionlrt.outlining import ModelPath, outline
from lesionlrt.prompts import MAX_DIAMETER_MM, Prompts, Settings
from lesionlrt.rating import NO_LESION
from lesionlrt.volume import Volume

# How far a lesion is sought from where it is expected: if its surroundings matched clearly, and if not.
_CLEAR_SEARCH_MM, _UNCLEAR_SEARCH_MM = 3.0, 8.0
# The hint of size is replaced by the outline's own until the two agree this well, so it cannot hide growth.
_HINT_TOLERANCE = 0.15
_MOST_LOOKS = 3
# Shares of the earlier contrast: below the first there is nothing, and from the second it is plainly there.
_LEAST_CONTRAST, _PLAIN_CONTRAST = 0.3, 0.75
# An outline under this share of the earlier volume could as well be a vessel that ran through the lesion.
_REMNANT_SHARE = 0.5
_SURPRISING_GROWTH = 5.0
_ROUND = 0.75
_VESSEL_ELONGATION = 3.5
_SAME_THING_DICE, _REPRODUCED_DICE = 0.4, 0.7
_GENEROSITY_TOLERANCE = 0.15

_CHANGED = "It looks different, or much smaller or larger. Check that it is the lesion, and all of it."
_NOT_REPRODUCED = (
    "Its edge could not be drawn as the earlier one was, so the change may be false. Compare the two."
)
_UNPLACED = "Its surroundings look different in the two scans. Check that it is the same lesion."


class _Candidate(NamedTuple):
    now: Appearance
    prompts: Prompts
    settings: Settings
    is_settled: bool


class Outcome(NamedTuple):
    """Without a lesion, `is_sure` tells whether it would have been found if it were still there."""

    lesion: Lesion | None
    is_sure: bool


def found_again(
    registration: Registration, earlier: Lesion, placement: Placement, model: ModelPath
) -> Outcome:
    given = Appearance(registration.earlier, earlier, registration.gain)
    settings = Settings(diameter_mm=given.diameter_mm, model=model)
    # Grey values say little of a faint or mixed lesion, so the model's outlines of both scans are compared.
    own = given if given.is_distinct else _reproduced(given, settings)
    before, doubts = own or given, [_UNPLACED] if placement.is_unsure else []
    if own is None or dice(own.lesion, earlier) < _REPRODUCED_DICE:
        doubts.append(_NOT_REPRODUCED)

    candidates = []
    for point_ras, diameter_mm in _guesses(registration, given, placement):
        for found in _looks(registration.later, point_ras, replace(settings, diameter_mm=diameter_mm)):
            if is_in_place(before.lesion, placement, found.now.lesion) and _could_be(before, found.now):
                candidates.append(found)
            elif given.is_distinct and found.now.contrast_share(before) < _LEAST_CONTRAST:
                break
        if candidates and candidates[-1].is_settled and _is_plain(before, candidates[-1].now):
            break
    if not candidates:
        return Outcome(None, not doubts and (own is not given or _reproduced(given, settings) is not None))
    best = max(
        candidates,
        key=lambda each: (_is_plain(before, each.now), each.is_settled, each.now.contrast_share(before)),
    )
    # Where a nodule has gone, the vessels that it lay on may still be outlined.
    if NO_LESION in best.now.lesion.warnings and not _is_plain(before, best.now):
        return Outcome(None, False)
    growth = best.now.lesion.volume_mm3 / before.lesion.volume_mm3
    if not (_is_plain(before, best.now) and _REMNANT_SHARE <= growth <= _SURPRISING_GROWTH):
        doubts.append(_CHANGED)

    # A tight outline followed by a loose one would read as growth, so both are made equally generous.
    factor = earlier.volume_mm3 / before.lesion.volume_mm3
    if before.has_one_contrast and best.now.has_one_contrast:
        factor *= before.generosity / best.now.generosity
    wanted_mm3 = factor * best.now.lesion.volume_mm3
    lesion = _loosened_to(wanted_mm3, best)
    if abs(lesion.volume_mm3 / wanted_mm3 - 1) > _GENEROSITY_TOLERANCE and _NOT_REPRODUCED not in doubts:
        doubts.append(_NOT_REPRODUCED)
    return Outcome(doubted(lesion, *doubts) if doubts else lesion, True)


def doubted(lesion: Lesion, *doubts: str) -> Lesion:
    return replace(lesion, quality="doubtful", warnings=(*doubts, *lesion.warnings))


def is_in_place(earlier: Lesion, placement: Placement, later: Lesion) -> bool:
    away_mm = np.linalg.norm(later.centroid_ras - placement.carried(earlier.centroid_ras))
    slack_mm = 1.0 if placement.lead >= CLEAR_LEAD else _UNCLEAR_SEARCH_MM / 2
    return bool(away_mm <= max(radius_of(earlier), radius_of(later)) + slack_mm)


def _guesses(
    registration: Registration, before: Appearance, placement: Placement
) -> Iterator[tuple[np.ndarray, float]]:
    """A point and a diameter: as the lesion was, then a remnant of it, and then grown beyond recognition."""
    center_ras, diameter_mm = before.lesion.centroid_ras, before.diameter_mm
    cell_mm = max(diameter_mm / 10, registration.voxel_mm)
    reach = round(diameter_mm / 2 / cell_mm) + 3
    search = max(
        round((_CLEAR_SEARCH_MM if placement.lead >= CLEAR_LEAD else _UNCLEAR_SEARCH_MM) / cell_mm), 3
    )
    cells, wider = (cube_about(center_ras, cell_mm, each) for each in (reach, reach + search))
    share, field = share_of(before.lesion, cells), sampled(registration.later, placement.carried_grid(wider))
    scores = correlations(sampled(registration.earlier, cells), ndimage.maximum_filter(share, 7), field, 0.5)
    yield best_shift(placement, scores, cell_mm).carried(before.middle_ras), diameter_mm

    spots = (smoothed(field, 1) - smoothed(field, 2.5)) * np.sign(before.contrast)
    spots[np.isnan(spots) | (np.pad(share, search) < 0.5)] = -np.inf
    if np.isfinite(spots).any():
        spot_ras = wider.ras_from_index(np.unravel_index(spots.argmax(), spots.shape))
        yield placement.carried(spot_ras), max(diameter_mm / 3, 3 * registration.voxel_mm)
    yield placement.carried(before.middle_ras), min(2.5 * diameter_mm, MAX_DIAMETER_MM)


def _looks(scan: Volume, point_ras: np.ndarray, settings: Settings) -> Iterator[_Candidate]:
    """Outlines at a point, each with the last one's middle and diameter, until that changes no more."""
    for _ in range(_MOST_LOOKS):
        index = scan.grid.index_from_ras(point_ras).clip(0, np.array(scan.grid.shape) - 1)
        prompts = Prompts(scan.grid.ras_from_index(index))
        try:
            now = Appearance(scan, outline(scan, prompts, settings))
        except NoLesionError:
            return
        is_settled = abs(np.log(now.diameter_mm / (settings.diameter_mm or 1))) < _HINT_TOLERANCE
        yield _Candidate(now, prompts, settings, is_settled)
        if is_settled:
            return
        point_ras, settings = now.middle_ras, replace(settings, diameter_mm=now.diameter_mm)


def _reproduced(given: Appearance, settings: Settings) -> Appearance | None:
    """The model's own outline of a lesion on its own scan; None if that is of something else."""
    looks = [each.now.lesion for each in _looks(given.volume, given.middle_ras, settings)]
    alike = [each for each in looks if dice(each, given.lesion) >= _SAME_THING_DICE]
    return Appearance(given.volume, alike[-1], given.gain) if alike else None


def _is_remnant(before: Appearance, now: Appearance) -> bool:
    return now.lesion.volume_mm3 < _REMNANT_SHARE * before.lesion.volume_mm3


def _is_plain(before: Appearance, now: Appearance) -> bool:
    # A part-solid nodule and its core differ in generosity, as do a remnant and an outline of the old size.
    fills_alike = 0.6 * before.generosity <= now.generosity <= 1.7 * before.generosity
    return now.contrast_share(before) >= _PLAIN_CONTRAST and fills_alike


def _could_be(before: Appearance, now: Appearance) -> bool:
    """False for plain tissue, and for a vessel that ran through a lesion which has gone."""
    contrast = now.contrast_share(before)
    if now.elongation > max(_VESSEL_ELONGATION, 2 * before.elongation):
        return False
    if _is_remnant(before, now):
        return 0.5 <= contrast <= 1.3 and now.roundness >= min(_ROUND, before.roundness)
    least_share = 0.4 if contrast >= _PLAIN_CONTRAST else _ROUND
    return contrast >= _LEAST_CONTRAST and (
        before.roundness < 0.5 or now.roundness >= least_share * min(before.roundness, 1)
    )


def _loosened_to(wanted_mm3: float, found: _Candidate) -> Lesion:
    """As near to a volume as the looseness brings it, in a few steps of the secant method."""
    later, best = found.now.volume, found.now.lesion
    errors = {0.0: np.log(best.volume_mm3 / wanted_mm3)}
    looseness = -3 * errors[0.0]
    with suppress(NoLesionError):
        for _ in range(3):
            looseness = round(float(np.clip(looseness, -1, 1)), 2)
            nearest = min(errors, key=lambda each: abs(errors[each]))
            if abs(errors[nearest]) < 0.01 or looseness in errors:
                break
            tried = outline(later, found.prompts, replace(found.settings, looseness=looseness), reuse=best)
            error = errors[looseness] = np.log(tried.volume_mm3 / wanted_mm3)
            best = tried if abs(error) < abs(errors[nearest]) else best
            looseness -= error / max((error - errors[nearest]) / (looseness - nearest), 0.05)
    return best
