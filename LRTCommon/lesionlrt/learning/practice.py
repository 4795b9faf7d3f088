"""A simulated user who prompts the model, looks at its outline, and corrects it where it is most wrong.

The windows follow the model's own answers, as they do in use, so it learns to mend its own errors.
"""

from collections.abc import Callable, Generator, Iterator

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from lesionlrt.learning.scenes import (
    MIDDLE,
    SIZE,
    Draws,
    Scenes,
    blurred,
    mean,
    peak_of,
    resampled,
    value_at,
    with_other_kernel,
)
from lesionlrt.model.inputs import (
    CLICK,
    DRAWN_LINE,
    EXCLUDE,
    INCLUDE,
    LINE,
    LINE_MARKS,
    NEWEST,
    OUTLINE_CELLS,
    ROUGH_DIAMETER,
    SEARCH_CELLS,
    SPHERES,
    Marks,
    averaging_rows,
    half_width_mm,
    network_inputs,
)
from lesionlrt.model.network import Answer

Network = Callable[[Tensor, Tensor], Answer]

# A click's windows have about these half-widths, in the lesion's radii.
_SEARCH_REACHES = 0.65, 1.4, 2.6, 5.5
_MOST_CORRECTIONS = 5
_VOLUME_WEIGHT = 0.4
_AXES = (-3, -2, -1)


def losses(scenes: Scenes, decoys: list[Scenes], network: Network, twins: float) -> Iterator[Tensor]:
    """A loss for each look at a batch. The weights may change between looks.

    `decoys` are only searched: most windows that a click tries show normal tissue, and must be rated low.
    A share of the looks, `twins`, is repeated under another kernel, and must give the same volume.
    """
    practice = _Practice(scenes, network, twins)
    outline = yield from (
        _Practice(Scenes.joined([scenes, *decoys]), network, twins / 2) if decoys else practice
    ).search()
    yield from practice.refine(outline[: len(scenes.values)])


class _Practice:
    """One round on a batch of scenes. Points and lengths are in the scenes' voxels."""

    def __init__(self, scenes: Scenes, network: Network, twins: float) -> None:
        self.scenes, self.network, self.twins = scenes, network, twins
        self.draws = draws = Draws(len(scenes.values), scenes.values.device)
        self.truth = (scenes.lesion > 0.5).float()
        self.volume = scenes.lesion.sum(_AXES)
        self.present = self.truth.sum(_AXES) > 0
        _, self.radius = self._moments(self.truth)
        self.radius = torch.where(self.present, self.radius, draws.log_uniform(3, 16).flatten())

        depth = blurred(self.truth, 0.35 * self.volume ** (1 / 3) * 0.62 + 0.5) * self.truth
        self.deepest = torch.where(self.present[:, None], peak_of(depth), MIDDLE)
        inner_part = depth > depth.amax(_AXES, keepdim=True) * draws.uniform(0.6, 0.95)
        click = torch.where(self.present[:, None], peak_of(inner_part * torch.rand_like(depth)), MIDDLE)
        self.click = click + (draws.vector() * 0.3).clamp(-0.5, 0.5)

        # A user who states the polarity has the picture turned so that the lesion is bright.
        values = scenes.values - mean(scenes.values, depth)
        shell = blurred(self.truth, 0.2 * self.radius + 1) * (1 - self.truth) * scenes.valid
        self.bright = draws.chance(0.1)
        values = torch.where(self.bright & (mean(values, shell) > 0), -values, values)
        self.layers = torch.stack([values * scenes.valid, scenes.valid, scenes.lesion], 1)
        self.values = values

    def search(self) -> Generator[Tensor, None, Tensor]:
        """Windows of several sizes about a click. Returns the outline that was rated best."""
        draws = self.draws
        marks = self._marks(torch.full_like(self.present, CLICK, dtype=torch.long))
        nothing = torch.zeros_like(self.truth)
        best, outline, voxel_mm = torch.full_like(self.radius, -99), nothing, self.scenes.voxel_mm
        # Each scene meets every scale, in an order of its own.
        scales = torch.tensor(_SEARCH_REACHES, device=draws.device)
        for rung in torch.rand(len(scales), draws.count, device=draws.device).argsort(0):
            reach = self.radius * scales[rung] * draws.log_uniform(0.7, 1.43).flatten()
            # Windows far wider than the scene would let its border give away the lesion's size.
            widest = torch.minimum(draws.uniform(24, 56).flatten(), 160 / voxel_mm)
            reach = reach.clamp(min=draws.uniform(5, 8).flatten(), max=widest)
            loss, answer, chance = self._look(marks, self.click, reach, SEARCH_CELLS, nothing, searching=True)
            merit = answer.dice[:, 0].detach() + 0.4 * draws.normal().flatten()
            outline = torch.where((merit > best).view(-1, 1, 1, 1), chance > 0.5, outline)
            best = torch.maximum(best, merit)
            yield loss
        return outline

    def refine(self, outline: Tensor) -> Iterator[Tensor]:
        """Any prompt's outline, a second look at it, and corrections. A click starts from `outline`."""
        draws, voxel_mm = self.draws, self.scenes.voxel_mm
        shares = torch.tensor([0.46, 0.1, 0.22, 0.22])
        marks = self._marks(torch.multinomial(shares, draws.count, replacement=True).to(draws.device))
        outline = outline * (marks.kind == CLICK).view(-1, 1, 1, 1)
        reach = marks.outer_radius * torch.where(marks.kind == ROUGH_DIAMETER, 1.25, 1)
        reach = half_width_mm(torch.where(marks.kind == SPHERES, 0.6 * reach, reach) * voxel_mm, voxel_mm)
        center, reach = self._window(outline, marks.center, reach / voxel_mm)
        loss, _, chance = self._look(marks, center, reach, self._cells(), outline)
        yield loss

        # The next look also learns to rate outlines that are too tight or too loose.
        spoiled = blurred(chance, draws.uniform(0.05, 0.6).flatten() * self.radius)
        spoiled = spoiled + 0.15 * draws.field(0.4 * self.radius + 1) * (spoiled > 0.02)
        spoiled = spoiled > draws.uniform(0.05, 0.85) * spoiled.amax(_AXES, keepdim=True)
        outline = torch.where(draws.chance(0.25), spoiled, chance > 0.5) * self.scenes.valid
        center, reach = self._window(outline, center, reach)
        loss, _, chance = self._look(marks, center, reach, self._cells(), outline)
        yield loss

        outline = (chance > 0.5).float()
        for number in range((1, 2, 2, 4, _MOST_CORRECTIONS)[int(torch.randint(5, ()))]):
            point, missed = self._worst_error(outline)
            marks = self._with_point(marks, 1 + LINE_MARKS + number, point, missed)
            center, reach = self._window(outline, center, reach, point)
            loss, _, chance = self._look(marks, center, reach, self._cells(), outline)
            yield loss
            new = (chance > 0.5).float()
            one_way = torch.where(missed.view(-1, 1, 1, 1), torch.maximum(new, outline), new * outline)
            outline = torch.where(draws.chance(0.7), one_way, new)
        if torch.rand(()) < 0.4:
            # A corrected outline is rated too, with no point left to act on.
            marks = marks._replace(weights=marks.weights * (torch.arange(4, device=draws.device) != NEWEST))
            yield self._look(marks, *self._window(outline, center, reach), SEARCH_CELLS, outline)[0]

    def _cells(self) -> int:
        return OUTLINE_CELLS if torch.rand(()) < 0.45 else SEARCH_CELLS

    def _look(
        self,
        marks: Marks,
        center: Tensor,
        reach: Tensor,
        cells: int,
        previous: Tensor,
        searching: bool = False,
    ) -> tuple[Tensor, Answer, Tensor]:
        """The loss of one window a scene, the answer, and its first mask as chances on the scene's voxels."""
        cell, step = torch.arange(cells, device=center.device).float(), 2 * reach / cells
        origin = center - step[:, None] * (cells - 1) / 2
        targets, width = origin[..., None] + step[:, None, None] * cell, step.clamp(min=1).view(-1, 1, 1, 1)
        rows = averaging_rows(targets, self.draws.at, width) / width
        values, coverage, truth = resampled(self.layers, rows).unbind(1)
        share = 1 / coverage.clamp(min=1e-3)
        valid, truth, before = (2 * coverage).clamp(max=1), truth * share, resampled(previous, rows) * share
        in_cells = marks._replace(
            points=(marks.points - origin[:, None]) / step[:, None, None],
            center=(marks.center - origin) / step[:, None],
            inner_radius=marks.inner_radius / step,
            outer_radius=marks.outer_radius / step,
        )
        cell_mm = step * self.scenes.voxel_mm
        seen = coverage.clamp(max=1)

        def asked(values: Tensor) -> tuple[Answer, Tensor]:
            answer = self.network(
                *network_inputs(torch, cell, values * share, valid, before, in_cells, cell_mm)
            )
            return answer, self._mask_loss(answer, truth, seen, self.volume / step**3, searching)

        answer, loss = asked(values)
        is_correction = bool(marks.weights[..., NEWEST].any())
        if not is_correction and torch.rand(()) < self.twins:
            other = with_other_kernel(self.draws, self.values, self.radius)
            twin, twin_loss = asked(resampled(other * self.scenes.valid, rows))
            sizes = [
                (((2 * each.masks[:, 0]).sigmoid() * seen).sum(_AXES) + 5).log() for each in (answer, twin)
            ]
            change = torch.tanh(2 * (sizes[0] - sizes[1]).abs()) * self.present
            loss = (loss + twin_loss) / 2 + _VOLUME_WEIGHT * change.mean()
        # A point leaves little to gain, so what is gained counts for more.
        loss = loss * (1 + is_correction)
        loss = loss + 0.2 * cross_entropy(answer.presence, self.present.float())
        if not searching:
            previous_dice = (
                2 * (previous * self.truth).sum(_AXES) / ((previous + self.truth).sum(_AXES) + 1e-3)
            )
            rated = (previous.sum(_AXES) > 0).float()
            loss = loss + 0.5 * cross_entropy(answer.previous_dice, previous_dice, rated)
            loss = loss + 0.2 * cross_entropy(
                answer.previous_good, ((previous_dice - 0.55) / 0.2).clamp(0, 1), rated
            )
        back = averaging_rows((self.draws.at - origin[..., None]) / step[:, None, None], cell, 1)
        return loss, answer, resampled(answer.masks[:, 0].detach().sigmoid(), back) * self.scenes.valid

    def _mask_loss(
        self, answer: Answer, truth: Tensor, seen: Tensor, volume: Tensor, searching: bool
    ) -> Tensor:
        logits = answer.masks if searching else answer.masks[:, :1]
        sharp, seen = (2 * truth - 0.5).clamp(0, 1)[:, None], seen[:, None]
        size = (sharp * seen).sum(_AXES)
        chance = logits.sigmoid() * seen
        soft_dice = (2 * (chance * sharp).sum(_AXES) + 1) / (
            (chance * chance).sum(_AXES) + (sharp**2 * seen).sum(_AXES) + 1
        )
        errors = (cross_entropy(logits, sharp.expand_as(logits), reduction="none") * seen).sum(_AXES)
        each = 1 - soft_dice + 0.5 * errors / (size + 400)
        # The first mask always learns. Of all three only the best learns more, so the others come to differ.
        loss = each[:, 0] + (0.7 * each.amin(1) + 0.02 * each.mean(1) if searching else 0)
        with torch.no_grad():
            drawn = (logits > 0) * seen
            unseen = (volume[:, None] - (truth[:, None] * seen).sum(_AXES)).clamp(min=0)
            whole = torch.maximum(size + unseen, 0.85 * volume[:, None])
            dice = 2 * (drawn * sharp).sum(_AXES) / (drawn.sum(_AXES) + whole + 1)
        return (loss * self.present).mean() + cross_entropy(answer.dice[:, : dice.shape[1]], dice.clamp(0, 1))

    def _marks(self, kind: Tensor) -> Marks:
        draws, each = self.draws, self.draws.uniform
        center = self.deepest + draws.vector() * (draws.chance(0.4) * 0.1).view(-1, 1) * self.radius[:, None]
        distance = draws.distance(center)
        farthest = torch.where(self.present, (distance * self.truth).amax(_AXES), self.radius)
        nearest = torch.where(self.present, (distance + 99 * self.truth).amin(_AXES), 0.6 * self.radius)
        inner = nearest * (each(0.3, 0.85) + draws.chance(0.05) * each(0, 0.6)).flatten()
        looseness = torch.where(draws.chance(0.85), each(1.05, 1.75), each(0.9, 2.8)).flatten()
        outer = farthest * looseness + each(0, 2).flatten() / self.scenes.voxel_mm.clamp(min=0.5) + 0.5

        start, end = self._diameter()
        by_hand = draws.chance(0.4).view(-1, 1)
        slip = by_hand * 0.03 * (end - start).norm(dim=1, keepdim=True)
        overshoot = by_hand * each(-0.04, 0.08).view(-1, 1) * (end - start)
        start, end = start - overshoot + slip * draws.vector(), end + overshoot + slip * draws.vector()
        length = (end - start).norm(dim=1).clamp(min=1)
        rough = (
            torch.maximum(length, 2 * self.radius * each(0, 1).flatten())
            * (0.13 * draws.normal().flatten()).exp()
        )

        is_line, is_spheres = kind == DRAWN_LINE, kind == SPHERES
        center = torch.where(
            is_line[:, None], (start + end) / 2, torch.where(is_spheres[:, None], center, self.click)
        )
        along = torch.linspace(0, 1, LINE_MARKS, device=draws.device)[:, None]
        line = torch.lerp(start[:, None], end[:, None], along)
        points = torch.cat([center[:, None], line, center[:, None].expand(-1, _MOST_CORRECTIONS, -1)], 1)
        weights = torch.zeros(*points.shape[:2], 4, device=draws.device)
        weights[:, 0, INCLUDE] = ~is_line
        weights[:, 1 : 1 + LINE_MARKS, LINE] = 0.4 * is_line[:, None]
        outer = torch.where(is_spheres, outer, torch.where(is_line, length, rough) / 2)
        return Marks(points, weights, kind, center, inner, outer, self.bright.flatten().float())

    def _diameter(self) -> tuple[Tensor, Tensor]:
        """The longest line across the lesion within one slice, now and then within another plane."""
        turned = bool(torch.rand(()) < 0.12)
        truth, at = self.truth.transpose(1, 2) if turned else self.truth, self.draws.at
        right, left = (truth * (at + 1)).amax(3) - 1, SIZE - (truth * (SIZE - at)).amax(3)
        crossed = right >= 0
        lengths2 = (right[..., None] - left[:, :, None]) ** 2 + (at[:, None] - at) ** 2 + 0.1
        k, j_end, j_start = peak_of(lengths2 * (crossed[..., None] & crossed[:, :, None])).unbind(1)
        scene = torch.arange(len(truth), device=truth.device)
        ends = []
        for j, side in ((j_start, left), (j_end, right)):
            i = side[scene, k.long(), j.long()]
            ends.append(torch.stack([j, k, i] if turned else [k, j, i], 1))
        blind = self.draws.direction() * self.radius[:, None]
        present = self.present[:, None]
        return torch.where(present, ends[0], MIDDLE - blind), torch.where(present, ends[1], MIDDLE + blind)

    def _moments(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The centre, and the longest reach along an axis of the solid ellipsoid with the same moments."""
        slices = mask.sum(3)
        profiles = torch.stack([slices.sum(2), slices.sum(1), mask.sum((1, 2))], 1)
        profiles = profiles / (profiles.sum(2, keepdim=True) + 1e-9)
        center = (profiles * self.draws.at).sum(2)
        variance = (profiles * (self.draws.at - center[..., None]) ** 2).sum(2) + 1 / 12
        return center, (5 * variance.amax(1)).sqrt()

    def _window(
        self, outline: Tensor, center: Tensor, reach: Tensor, point: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """A window about an outline and a correcting point. With no outline, the one given."""
        middle, radius = self._moments(outline)
        voxel_mm = self.scenes.voxel_mm
        fitted = half_width_mm(radius * voxel_mm, voxel_mm) / voxel_mm
        fitted = fitted * self.draws.uniform(0.88, 1.25).flatten()
        drawn = outline.sum(_AXES) > 0
        center, reach = torch.where(drawn[:, None], middle, center), torch.where(drawn, fitted, reach)
        if point is not None:
            reach = torch.maximum(reach, 1.6 * (point - center).abs().amax(1))
        return center + 0.03 * reach[:, None] * self.draws.vector(), reach

    def _worst_error(self, outline: Tensor) -> tuple[Tensor, Tensor]:
        """A point deep in the error, and whether the lesion was missed there."""
        error = self.truth - outline
        depth = blurred(error, 0.8 + 0.1 * self.radius) * error
        # Thin errors all look alike to a user, so a point in one says little about the rest of the edge.
        thin = (
            self.draws.chance(0.7) * self.draws.uniform(0.3, 0.55) * (1 + 0.02 * self.draws.sign(0.7) * error)
        )
        depth = torch.maximum(depth, thin * error.abs())
        careless = torch.where(self.draws.chance(0.25), 0.5, 0.01) * torch.rand_like(depth)
        point = peak_of(depth * (1 + careless) + 1e-3 * self.truth)
        return point, value_at(self.truth, point) > 0

    def _with_point(self, marks: Marks, slot: int, point: Tensor, missed: Tensor) -> Marks:
        points, weights = marks.points.clone(), marks.weights.clone()
        points[:, slot] = point
        weights[..., NEWEST] = 0
        # Normal tissue gets both kinds of point, or an include point would give away that there is a lesion.
        missed = missed | (~self.present & self.draws.chance(0.5).flatten())
        weights[:, slot, INCLUDE], weights[:, slot, EXCLUDE] = missed, ~missed
        weights[:, slot, NEWEST] = 2.0 * missed - 1
        return marks._replace(points=points, weights=weights)
