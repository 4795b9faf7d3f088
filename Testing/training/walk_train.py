"""Trains the walk's prior on the samples of walk_samples.py.

The first run sees no patient, so that every later one, whichever folds it leaves out, can start from it:

python -m Testing.training.walk_train SAMPLES synthetic.npz --hold-out 0 1 2 3 --steps 4500
python -m Testing.training.walk_train SAMPLES prior.npz --start SAMPLES/synthetic.pt [--hold-out FOLD ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from lesionlrt.walk.features import CELL_POSITIONS, CELLS
from lesionlrt.walk.prior import BLOCKS, cell_terms
from Testing.training.folds import fold_of

STATE, HIDDEN = 20, 24
# Of each set, in a batch.
SHARES = {"lidc_cubes": 0.18, "lidc_native_tight": 0.27, "sts_pet": 0.05, "jaws": 0.1, "shapes": 0.4}
BATCH = 8
RATE = 6e-3


def initial_filters():
    """Blurs of several widths, of the cell itself and of cells farther in, farther out and opposite."""
    zooms, widths = [1, 1, 1, 0.7, 1.35, 1, 1, -1], np.geomspace(0.05, 0.3, HIDDEN)
    filters = [
        np.exp(
            -0.5 * np.minimum(((CELL_POSITIONS[:, None] - zooms[n % 8] * CELL_POSITIONS) / width) ** 2, 30)
        )
        for n, width in enumerate(widths)
    ]
    return torch.tensor(np.array([each / each.sum(axis=0) for each in filters]), dtype=torch.float32)


def initial_parameters():
    def normal(*shape, gain=1.0):
        return torch.randn(shape) * gain / shape[-1] ** 0.5

    parameters = {
        "cells": normal(STATE, 8),
        "summary": normal(STATE, 4, gain=0.3),
        "bias": torch.zeros(STATE, 1),
        "terms": normal(6, STATE, gain=0.05),
    }
    for block in range(BLOCKS):
        parameters |= {
            f"filters{block}": torch.zeros(HIDDEN, CELLS, CELLS),
            f"to_filters{block}": normal(HIDDEN, STATE),
            f"to_hidden{block}": normal(HIDDEN, STATE, gain=0.7),
            f"from_mean{block}": normal(HIDDEN, STATE, gain=0.3),
            f"bias{block}": torch.zeros(HIDDEN, 1),
            f"from_hidden{block}": normal(STATE, HIDDEN, gain=0.6),
        }
    return parameters


def assembled(free, base_filters):
    """The network's parameters, with the filters made symmetric."""
    profile = torch.tensor(np.exp(-0.5 * (CELL_POSITIONS / 0.35) ** 2), dtype=torch.float32)
    pool = torch.einsum("a,b,c->abc", profile, profile, profile).reshape(-1, 1)
    filters = {
        name: base_filters + 0.12 * (value + value.flip(1, 2))
        for name, value in free.items()
        if name.startswith("filters")
    }
    return {**free, **filters, "pool": pool / pool.sum(), "terms": 3 * free["terms"]}


def loss_of(parameters, batch):
    # One sample at a time stays in the processor's cache, which is twice as fast as the whole batch.
    inputs = zip(batch["cells"], batch["summary"], strict=True)
    terms = torch.stack([cell_terms(parameters, *each, torch.mm, torch.relu) for each in inputs])
    places = (batch["places"].flip(1).transpose(1, 2) * 2 / (CELLS - 1) - 1)[:, None, None]
    terms = functional.grid_sample(terms, places, align_corners=True, padding_mode="border")[:, :, 0, 0]
    log_odds = terms[:, 0] + (terms[:, 1:] * batch["voxels"]).sum(1)
    truth, weight, chance = batch["truth"], batch["weight"] / log_odds.shape[1], log_odds.sigmoid()
    # Cross-entropy keeps the odds calibrated, so that k means something; Dice is what is scored.
    entropy = (functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none") * weight).sum(1)
    dice = 2 * (chance * truth * weight).sum(1) / ((chance + truth) * weight).sum(1)
    return (torch.log1p(entropy) + 1 - dice).mean()


def load_samples(folder, held_out):
    """All sets as one, and each sample's chance of being drawn."""
    sets, chances = [], []
    for name, share in SHARES.items():
        stored = dict(np.load(folder / f"{name}.npz"))
        kept = np.array(
            [not patient or fold_of(patient) not in held_out for patient in stored.pop("patients")]
        )
        sets.append(stored)
        chances.append(share * kept / max(kept.sum(), 1))
    return {key: np.concatenate([each.pop(key) for each in sets]) for key in list(sets[0])}, np.concatenate(
        chances
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--hold-out", type=int, nargs="*", default=[], help="folds of patients to leave out")
    parser.add_argument("--steps", type=int, default=3500)
    parser.add_argument("--start", type=Path, help="a .pt file of an earlier run to go on from")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    samples, chances = load_samples(options.samples, options.hold_out)
    free = torch.load(options.start) if options.start else initial_parameters()
    free = {name: value.requires_grad_() for name, value in free.items()}
    base_filters = initial_filters()
    optimizer = torch.optim.AdamW(free.values(), RATE, weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=options.steps, pct_start=0.08)
    losses, start = [], time.process_time()
    for picks in np.random.default_rng(0).choice(
        len(chances), (options.steps, BATCH), p=chances / chances.sum()
    ):
        batch = {key: torch.from_numpy(array[picks]).float() for key, array in samples.items()}
        loss = loss_of(assembled(free, base_filters), batch)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(free.values(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if len(losses) % 500 == 0:
            print(
                f"{len(losses)}: loss {np.mean(losses[-500:]):.4f}, {time.process_time() - start:.0f} s",
                flush=True,
            )
    torch.save(free, options.samples / f"{options.output.stem}.pt")
    trained = {name: value.detach().numpy() for name, value in assembled(free, base_filters).items()}
    np.savez_compressed(options.output, **trained)


if __name__ == "__main__":
    main()
