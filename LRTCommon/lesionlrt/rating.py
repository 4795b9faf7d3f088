"""Judges a final mask, whatever drew or adjusted it. Every doubt says what to do next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lesionlrt.lesion import Lesion
from lesionlrt.model.belief import SURE, Belief
from lesionlrt.model.inputs import CLICK, SEARCH_CELLS
from lesionlrt.model.search import Finding
from lesionlrt.model.window import Window
from lesionlrt.prompts import Prompts
from lesionlrt.regions import dice_of_masks

_LEAST_PRESENCE, _LEAST_AGREEMENT = 0.7, 0.8
# From a logistic fit on the patients that were learned from, set to doubt about a fifth of sound outlines.
_PER_GOODNESS, _PER_SCORE, _USUAL_SCORE, _LEAST_CONFIDENCE = 0.25, 0.3, 0.45, 1.04
_THICK_SLICE_MM = 3.0
# In outer radii. Loosely drawn spheres put the farthest voxel at about 0.6.
_NEAR_OUTER = 0.92

NO_LESION = "This may be a vessel or other normal tissue. Check that it is a lesion, or undo it."
_UNSURE = "The edge is uncertain. Check it in all three planes, and put a point wherever it is wrong."
_AMBIGUOUS = "This may be a part of the lesion, or normal tissue. Try another outline, or draw a line."
_TOO_LOOSE = "The outline seems to take in too much. Tighten it, or put an exclude point in the excess."
_TOO_TIGHT = "The lesion seems larger than the outline. Loosen it, or put an include point in the rest."
_AT_OUTER = "The outline reaches the outer sphere. Make that larger, or put an exclude point in any leak."
_AT_INNER = "The inner sphere reaches the outline, so it may hold mixed tissue. Make it smaller, or move it."


def rated(lesion: Lesion, prompts: Prompts, finding: Finding | None, doubts: Sequence[str] = ()) -> Lesion:
    """The lesion with its quality and warnings. Without a `finding`, no learned model is asked.

    `doubts` are the method's own.
    """
    doubts = [
        *doubts,
        *_sphere_doubts(lesion, prompts),
        *(_model_doubts(lesion, prompts, finding) if finding else ()),
    ]
    return replace(
        lesion, quality="doubtful" if doubts else "good", warnings=(*doubts, *_scan_warnings(lesion))
    )


def _sphere_doubts(lesion: Lesion, prompts: Prompts) -> list[str]:
    if not prompts.radii_mm:
        return []
    (inner_mm, outer_mm), grid, voxel_mm = prompts.radii_mm, lesion.grid, lesion.grid.typical_spacing_mm
    reach2_mm2 = grid.cropped(lesion.box).squared_distance_mm2(prompts.point_ras)[lesion.mask].max(initial=0)
    box = grid.box_around(prompts.point_ras, inner_mm + voxel_mm)
    distance2_mm2 = grid.cropped(box).squared_distance_mm2(prompts.point_ras)
    skin = lesion.mask_in(box)[(distance2_mm2 > inner_mm**2) & (distance2_mm2 <= (inner_mm + voxel_mm) ** 2)]
    failed = {
        _AT_OUTER: reach2_mm2 >= min(_NEAR_OUTER * outer_mm, outer_mm - grid.spacing_mm.min() / 2) ** 2,
        # Around a sphere of a few voxels, even a right outline comes this near.
        _AT_INNER: inner_mm > 4 * voxel_mm and np.count_nonzero(skin) < 0.75 * skin.size,
    }
    return [doubt for doubt, holds in failed.items() if holds]


class Opinion(NamedTuple):
    """The model's second look at a mask.

    Attributes
    ----------
    presence, good : the chances of a lesion there, and of a good outline.
    dice : the overlap with the truth that it expects.
    agreement, relative_size, sharpness : of the outline that it would draw next.
    """

    presence: float
    good: float
    dice: float
    agreement: float
    relative_size: float
    sharpness: float


def opinion(lesion: Lesion, prompts: Prompts, finding: Finding) -> Opinion:
    grid, sides = lesion.grid, np.array([(side.start, side.stop - 1) for side in lesion.box])
    tight = Window(
        grid, sides.mean(axis=1), float(((np.ptp(sides, axis=1) + 2) * grid.spacing_mm).max() / 2), 16
    )
    rough = Belief(tight, 2 * SURE * (tight.share_filled(lesion.mask, lesion.box) - 0.5))
    window = replace(rough.window_about(), cells=SEARCH_CELLS)
    share = window.share_filled(lesion.mask, lesion.box)
    includes, excludes = finding.question.points_of(prompts)
    view = finding.question.view(window, share, [*includes, *excludes], acting=False)
    own = view.beliefs[0]
    agreement, relative_size = dice_of_masks(own.inside, share > 0.5), own.inside.sum() / max(share.sum(), 1)
    inside, shell = view.quartiles(own.inside | (share > 0.5))
    # In noise, or in even tissue, the network draws a ball of the size that the prompts suggest.
    stands_out = np.abs(inside - shell).max() > 0.5 * min(np.ptp(inside), np.ptp(shell))
    return Opinion(
        view.presence * stands_out,
        view.previous_good,
        view.previous_dice,
        agreement,
        relative_size,
        own.sharpness,
    )


def _model_doubts(lesion: Lesion, prompts: Prompts, finding: Finding) -> list[str]:
    seen = opinion(lesion, prompts, finding)
    if seen.presence < _LEAST_PRESENCE:
        return [NO_LESION]
    if seen.agreement < _LEAST_AGREEMENT:
        return [
            _TOO_TIGHT if seen.relative_size > 1.2 else _TOO_LOOSE if seen.relative_size < 0.8 else _UNSURE
        ]
    confidence = seen.sharpness + _PER_GOODNESS * seen.good
    if confidence < _LEAST_CONFIDENCE:
        return [_UNSURE]
    if finding.question.kind == CLICK and not prompts.include_ras + prompts.exclude_ras:
        score, rival = finding.guesses.best_scores((6 / np.pi * lesion.volume_mm3) ** (1 / 3))
        if confidence + _PER_SCORE * (score - _USUAL_SCORE - 0.6 * rival) < _LEAST_CONFIDENCE:
            return [_AMBIGUOUS]
    return []


def _scan_warnings(lesion: Lesion) -> list[str]:
    """What the scan itself limits."""
    grid, warnings = lesion.grid, []
    stacked = [(side, size) for side, size in zip(lesion.box, grid.shape, strict=True) if size > 1]
    if any(side.start == 0 or side.stop == size for side, size in stacked):
        warnings.append("The lesion is cut off by the image border, so it may be larger than measured.")
    thickest = int(grid.spacing_mm.argmax())
    thickness_mm = grid.spacing_mm[thickest]
    if len(stacked) < 3:
        warnings.append("The image is a single slice, so the volume is that of one slice.")
    # PET's voxels are large in every direction, and a lesion of many slices loses little to their thickness.
    elif (
        thickness_mm >= max(_THICK_SLICE_MM - 1e-3, 1.5 * grid.typical_spacing_mm)
        and lesion.mask.shape[thickest] < 10
    ):
        warnings.append(f"Thick slices ({thickness_mm:.2g} mm) make the volume less precise.")
    return warnings
