"""Swaps in weights that never saw a patient, so that figures on the training sets are cross-validated."""

from functools import cache
from pathlib import Path
from unittest import mock

from lesionlrt.blob import robust
from lesionlrt.blob.network import load_weights
from Testing.training.folds import fold_of

FOLDER = Path(__file__).with_name("fold_weights")


@cache
def _blob_weights(fold):
    return load_weights(FOLDER / f"blob_without_fold{fold}.npz")


def blob_weights_without(patient):
    return _blob_weights(fold_of(patient))


def blob_held_out(patient):
    """A context in which `segment_blob` has not learned from this patient."""
    weights = blob_weights_without(patient)
    return mock.patch.object(robust, "shipped_weights", lambda: weights)
