"""The training loop, for the shipped weights and for a user's alike."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lesionlrt.learning.examples import Example, Library, Tissue
from lesionlrt.learning.generator import generated_lesions, normal_tissue
from lesionlrt.learning.practice import losses
from lesionlrt.learning.scenes import Scenes
from lesionlrt.model.network import LAYERS, Answer, Operations, forward

_CHECKPOINT_SECONDS = 120
_BATCHES_IN_TURN = 5
# These layers get one example a window, not one a cell. At the full rate, half of their units die.
_ONCE_A_WINDOW = "context", "from_context", "summary", "rating"
# The result is the mean of the weights over about this share of the steps so far.
_AVERAGED_SHARE = 0.07


@dataclass(frozen=True)
class Plan:
    """How long and how hard to train, and how many scenes of each source go into a batch.

    It ends after `seconds` or after `steps`. Only steps give one result on a fast machine and a slow one.
    `zoom` is the spread of the logarithm of the factor by which real lesions are resized. For `twins`,
    see `practice.losses`.
    """

    seconds: float
    learning_rate: float
    real: int
    in_real_tissue: int = 0
    in_generated_tissue: int = 0
    normal: int = 0
    steps: float = math.inf
    zoom: float = 0.25
    twins: float = 0.0


def train(
    examples: Sequence[Example],
    tissues: Sequence[Tissue],
    plan: Plan,
    start: Mapping[str, np.ndarray] | None = None,
    checkpoint: Path | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> dict[str, np.ndarray]:
    """Weights learned from `start`, or from nothing, on a GPU if there is one.

    A run goes on from its `checkpoint` if that exists. `progress` gets the fraction done and the loss.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    lesions = Library(examples, device)
    tissue = Library(tissues, device) if tissues else None
    seconds_done = 0.0
    if checkpoint and checkpoint.exists():
        with np.load(checkpoint) as stored:
            start, seconds_done = dict(stored), float(stored["seconds_done"])
    torch.manual_seed(int(seconds_done))
    learner = _Learner(start or _first_weights(), device)
    began, saved = time.monotonic() - seconds_done, time.monotonic()

    def looks() -> Iterator[Tensor]:
        while True:
            with torch.no_grad():
                parts = [lesions.lesions(plan.real, plan.zoom)]
                for source, count in ((tissue, plan.in_real_tissue), (None, plan.in_generated_tissue)):
                    parts += [generated_lesions(source, count, device)] if count else []
                parts += [normal_tissue(tissue, plan.normal)] if tissue else []
                decoys = [normal_tissue(tissue, 3 * plan.normal, finest_mm=1.8)] if tissue else []
            yield from losses(Scenes.joined(parts), decoys, learner.answer, plan.twins)

    # Successive steps on one batch would learn its scenes by heart, so several batches take turns.
    turns = itertools.cycle([looks() for _ in range(_BATCHES_IN_TURN)])
    while (done := max((time.monotonic() - began) / plan.seconds, learner.steps / plan.steps)) < 1:
        loss = learner.step(next(next(turns)), plan.learning_rate * min(1, 1.6 * (1 - done) + 0.01))
        if progress:
            progress(done, float(loss))
        if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
            saved, partial = time.monotonic(), checkpoint.with_suffix(".partial.npz")
            np.savez(partial, seconds_done=saved - began, **learner.arrays())
            partial.replace(checkpoint)
    return learner.arrays()


def _first_weights() -> dict[str, np.ndarray]:
    rng, weights = np.random.default_rng(0), {}
    for name, shape in LAYERS.items():
        # Layers that add to a running sum start small, so that no normalisation is needed.
        adds = name.endswith(("2", "_in", "_out")) or name.startswith(("hint_", "from_", "cell", "rating"))
        weights[name] = rng.normal(0, (0.3 if adds else 1.2) / math.sqrt(shape[0]), shape)
        weights[f"{name}.bias"] = np.full(shape[1], -2.0 if name == "cell" else 0.0)
    return weights


def _convolve(x: Tensor, matrix: Tensor) -> Tensor:
    kernel = matrix.view(3, 3, 3, x.shape[-1], -1).permute(4, 3, 0, 1, 2)
    return torch.nn.functional.conv3d(x.movedim(4, 1), kernel, padding=1).movedim(1, 4)


def _plus(x: Tensor, offsets: Tensor) -> Tensor:
    return x + (offsets if offsets.ndim in (1, x.ndim) else offsets[:, None, None, None]).to(x.dtype)


OPERATIONS = Operations(torch, torch.matmul, _convolve, _plus, torch.relu, lambda x: x.detach().float())


class _Muon(torch.optim.Optimizer):
    """Momentum, with each update made nearly orthogonal.

    PyTorch's own Muon works in bfloat16, and takes a second a step on a processor that lacks it.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9)
            # Five Newton-Schulz steps, on the small Gram matrix in place of the tall update.
            gram = update.T.double() @ update.double()
            norm2 = gram.trace() + 1e-20
            gram, whitening = gram / norm2, norm2.rsqrt() * torch.eye(len(gram), device=gram.device).double()
            for _ in range(5):
                factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                factor.diagonal().add_(3.4445)
                gram, whitening = factor @ gram @ factor, whitening @ factor
            weight.mul_(1 - 0.05 * rate).sub_(
                update @ whitening.float(), alpha=0.2 * len(weight) ** 0.5 * rate
            )


class _Learner:
    """The weights and their optimisers: Muon for the large matrices, which learn much faster with it."""

    def __init__(self, start: Mapping[str, np.ndarray], device: torch.device) -> None:
        names = [*LAYERS, *(f"{name}.bias" for name in LAYERS)]
        self.weights = {
            name: torch.tensor(start[name], dtype=torch.float32, device=device, requires_grad=True)
            for name in names
        }
        self.averages = {name: weight.detach().clone() for name, weight in self.weights.items()}
        self.device, self.steps, self.margin_mm = device, 0, float(np.sum(start.get("margin_mm", 0)))
        # Processors that lack bfloat16 imitate it, very slowly.
        self.halved = device.type == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        rest = dict(self.weights)
        slow = [rest.pop(name) for name in _ONCE_A_WINDOW]
        large = [rest.pop(name) for name, (rows, _) in LAYERS.items() if name in rest and rows >= 192]
        groups: list[dict] = [{"params": list(rest.values())}, {"params": slow, "pace": 0.25}]
        self.optimisers: list[torch.optim.Optimizer] = [
            _Muon(large, {"lr": 0.0}),
            torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        ]

    def answer(self, channels: Tensor, hints: Tensor) -> Answer:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved, cache_enabled=False):
            answer = forward(self.weights, channels, hints, self.margin_mm, OPERATIONS)
        return Answer(*(x.float() for x in answer))

    def step(self, loss: Tensor, rate: float) -> Tensor:
        loss.backward()
        for weight in self.weights.values():
            weight.grad.nan_to_num_(0, 0, 0)  # type: ignore[union-attr,unused-ignore]
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self.steps += 1
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * min(1, self.steps / 40) * group.get("pace", 1)
            optimiser.step()
            optimiser.zero_grad()
        for name, average in self.averages.items():
            average.lerp_(self.weights[name].detach(), 1 / (1 + _AVERAGED_SHARE * self.steps))
        return loss.detach()

    def arrays(self) -> dict[str, Any]:
        arrays = {name: average.cpu().numpy() for name, average in self.averages.items()}
        return {**arrays, "margin_mm": self.margin_mm}
