"""Swaps in a prior that never saw a patient, so that figures on the training sets are cross-validated."""

from unittest import mock

from lesionlrt.walk import prior
from Testing.training.folds import fold_of
from Testing.training.held_out import FOLDER


def walk_held_out(patient):
    """A context in which `random_walk` has not learned from this patient."""
    folds = "01" if fold_of(patient) < 2 else "23"
    return mock.patch.object(prior, "PARAMETERS_FILE", FOLDER / f"walk_without_folds{folds}.npz")
