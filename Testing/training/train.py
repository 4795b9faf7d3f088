"""Train the blob fit's learned correction: `python -m Testing.training.train [--fold N] -o FILE`.

With no fold it learns from every patient, and writes the weights that ship.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from lesionlrt.blob.network import WEIGHTS_FILE, Operations, forward
from lesionlrt.blob.window import LARGE_OUTLINE_CELLS, OUTLINE_CELLS, SEARCH_CELLS
from Testing.benchmarks.datasets import add_data_option
from Testing.training.folds import FOLDS, fold_of
from Testing.training.sources import all_sources
from Testing.training.windows import WindowSampler

FINE, MEDIUM, COARSE, CONTEXT, SCALE, LAST = 16, 32, 32, 48, 16, 8
LAYER_SHAPES = {
    "scale": (5, SCALE),
    "fine_in": (27 * 3, FINE),
    "to_medium": (8 * FINE, MEDIUM),
    "scale_medium": (SCALE, MEDIUM),
    "medium_in": (27 * MEDIUM, MEDIUM),
    "to_coarse": (8 * MEDIUM, COARSE),
    "coarse_in": (27 * COARSE, COARSE),
    "whole": (COARSE, CONTEXT),
    "center": (COARSE, CONTEXT),
    "scale_context": (SCALE, CONTEXT),
    "coarse_out": (27 * COARSE, COARSE),
    "from_context": (CONTEXT, COARSE),
    "from_coarse": (COARSE, MEDIUM),
    "medium_out": (27 * MEDIUM, MEDIUM),
    "from_medium": (MEDIUM, FINE),
    "fine_out": (27 * FINE, LAST),
    "cell": (LAST, 1),
    "rate_whole": (MEDIUM, CONTEXT),
    "rate_center": (MEDIUM, CONTEXT),
    "rating": (CONTEXT, 2),
}
STEPS = 9000


def convolve(x, matrix, bias):
    kernel = matrix.reshape(3, 3, 3, x.shape[-1], -1).permute(4, 3, 0, 1, 2)
    return functional.conv3d(x.permute(0, 4, 1, 2, 3), kernel, bias, padding=1).permute(0, 2, 3, 4, 1)


def doubled(x):
    return functional.interpolate(x.permute(0, 4, 1, 2, 3), scale_factor=2).permute(0, 2, 3, 4, 1)


def loss_of(weights, batch):
    channels, scales, target, weight, size, generosity = map(torch.from_numpy, batch)
    # bfloat16 halves the time on processors that have it.
    halves = {name: value.bfloat16() for name, value in weights.items()}
    outputs = forward(
        halves, channels.bfloat16(), scales.bfloat16(), Operations(convolve, torch.relu, doubled)
    )
    logits, rating = (output.float() for output in outputs)

    def total(cells):
        return (cells * weight).sum((1, 2, 3))

    entropy = functional.binary_cross_entropy_with_logits
    chosen = (logits.detach() > 0).float()
    logits = logits - generosity[:, None, None, None]
    present, probability, visible = (size > 0).float(), logits.sigmoid(), total(target)
    # Cross-entropy is taken relative to the lesion's size, so that small ones count as much as large.
    cell_loss = total(entropy(logits, target, reduction="none")) / (visible + 0.02 * total(1) + 1)
    soft_dice = 2 * total(probability * target) / (total(probability**2) + total(target**2) + 0.1)
    drawn = (target > 0.45).float()
    dice = 2 * total(chosen * drawn) / (total(chosen) + total(drawn) + (size - visible).clamp(min=0) + 0.1)
    rating_loss = entropy(rating, torch.stack([present, dice], 1), reduction="none")
    return (cell_loss + present * (1 - soft_dice) + rating_loss @ torch.tensor([0.3, 0.7])).mean()


def train(sampler, steps, seed=0):
    torch.manual_seed(seed)
    weights = {name: torch.randn(shape) * (1.2 / shape[0]) ** 0.5 for name, shape in LAYER_SHAPES.items()}
    hidden = [weights[name] for name in LAYER_SHAPES if name not in ("scale", "cell", "rating")]
    weights |= {f"{name}.bias": torch.zeros(shape[1]) for name, shape in LAYER_SHAPES.items()}
    weights["cell.bias"] -= 3
    rest = [value for value in weights.values() if not any(value is matrix for matrix in hidden)]
    for value in weights.values():
        value.requires_grad_()
    optimizers = [
        torch.optim.Muon(hidden, lr=2.5e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, lr=3e-3, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 50, 1, 1.4 * (1 - step / steps))
        )
        for optimizer in optimizers
    ]
    losses = []
    for step in range(1, steps + 1):
        batches = [(SEARCH_CELLS, 8), (OUTLINE_CELLS, 8) if step % 3 else (LARGE_OUTLINE_CELLS, 4)]
        parts = [loss_of(weights, sampler.batch(cells, size)) for cells, size in batches]
        sum(parts).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 5)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        losses.append([part.item() for part in parts])
        if step % 250 == 0:
            print(
                f"step {step}: search and outline losses {np.mean(losses[-250:], axis=0).round(3)}",
                flush=True,
            )
    return {name: value.detach().numpy() for name, value in weights.items()}


def save(weights, path):
    stored = {}
    for name in LAYER_SHAPES:
        scale = np.abs(weights[name]).max(axis=0).clip(min=1e-8) / 127
        stored[name] = np.rint(weights[name] / scale).astype(np.int8)
        stored |= {f"{name}.scale": scale, f"{name}.bias": weights[f"{name}.bias"]}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **stored)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--fold", type=int, choices=range(FOLDS), help="leave out this fold's patients")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS_FILE)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sampler = WindowSampler(
        *all_sources(arguments.data), lambda patient: patient and fold_of(patient) == arguments.fold, seed=0
    )
    save(train(sampler, arguments.steps), arguments.output)


if __name__ == "__main__":
    main()
