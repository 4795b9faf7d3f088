"""Which class and which patient each case belongs to."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesionlrt.errors import InputError

MAX_CLASSES = 10
# With fewer, leaving a patient out leaves nothing of the class to learn from.
MIN_PATIENTS = 2


@dataclass(frozen=True, eq=False)
class Design:
    """`classes` and `positive` index `labels`. `patients` numbers them as they first appear."""

    labels: tuple[str, ...]
    positive: int
    classes: np.ndarray
    patients: np.ndarray
    patient_counts: tuple[int, ...]


def text_key(text: str) -> str:
    """The same for spellings of one label or patient: any letter case or spacing, and 1.0 for 1."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", words)


def class_names(labels: Sequence[str]) -> tuple[str, ...]:
    """In alphabetical order, each as it was first spelt."""
    spelling = {text_key(label): label for label in reversed(labels)}
    return tuple(spelling[key] for key in sorted(spelling))


def design_of(labels: Sequence[str], patients: Sequence[str], positive: str | None = None) -> Design:
    """A case with no patient is one of its own."""
    names = class_names(labels)
    keys = [text_key(name) for name in names]
    if not 2 <= len(keys) <= MAX_CLASSES:
        found = f"{len(keys)}: {', '.join(names[:3])}{', …' if len(keys) > 3 else ''}" if keys else "none"
        raise InputError(
            f"A study needs 2 to {MAX_CLASSES} classes, but the cases have {found}. Check the labels."
        )
    positive_key = keys[-1] if positive is None else text_key(str(positive))
    if positive_key not in keys:
        raise InputError(f"No case has the positive class {positive!r}. Choose one of {', '.join(names)}.")

    classes = np.array([keys.index(text_key(label)) for label in labels])
    numbers: dict[str | int, int] = {}
    groups = np.array(
        [numbers.setdefault(text_key(name) or n, len(numbers)) for n, name in enumerate(patients)]
    )
    counts = tuple(len(set(groups[classes == number])) for number in range(len(keys)))
    if min(counts) < MIN_PATIENTS:
        raise InputError(
            f"Class {names[np.argmin(counts)]} has only one patient, and at least {MIN_PATIENTS} are needed. "
            "Add cases, or check the spelling of the labels."
        )
    return Design(names, keys.index(positive_key), classes, groups, counts)
