"""A labelled lesion's features at every k, from one solve."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from lesionlrt.checks import positive_number
from lesionlrt.errors import InputError, NoLesionError
from lesionlrt.geometry import box_start, shifted_box
from lesionlrt.measurement.intensity import IntensityStatistics, intensity_statistics
from lesionlrt.measurement.surroundings import with_surroundings
from lesionlrt.study.threshold import check_weights
from lesionlrt.volume import Volume
from lesionlrt.walk import Walk

FEATURES: tuple[str, ...] = IntensityStatistics._fields
MAX_K_VALUES = 1000


def k_grid(first: float, last: float, step: float) -> tuple[float, ...]:
    first, last = positive_number(first, "The first k"), positive_number(last, "The last k")
    steps = (last - first) / positive_number(step, "The step of k") + 1e-9
    if not 1 <= steps < MAX_K_VALUES:
        raise InputError(
            f"k from {first:g} to {last:g} by {step:g} must give 2 to {MAX_K_VALUES} values. Change the grid."
        )
    return tuple(float(f"{first + n * step:.12g}") for n in range(int(steps) + 1))


DEFAULT_K_VALUES = k_grid(0.05, 2.5, 0.05)


def checked_k_values(k_values: Iterable[float]) -> tuple[float, ...]:
    values = tuple(positive_number(k, "k") for k in k_values)
    if not 2 <= len(values) <= MAX_K_VALUES or (np.diff(values) <= 0).any():
        raise InputError(f"The grid must be 2 to {MAX_K_VALUES} rising values of k. Make one with k_grid.")
    return values


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledCase:
    """One lesion of a study.

    Attributes
    ----------
    patient : cases that share it are left out together. If empty, the case is a patient of its own.
    weights, beta : those of the walk.
    features : (k values, `FEATURES`) array, NaN where the mask holds no measured voxel.
    """

    name: str
    label: str
    patient: str = ""
    weights: str
    beta: float
    k_values: tuple[float, ...] = field(repr=False)
    features: np.ndarray = field(repr=False)

    def __post_init__(self) -> None:
        for name in ("name", "label", "patient"):
            object.__setattr__(self, name, str(getattr(self, name)).strip())
        if not self.label:
            raise InputError(f"{self.name} has no class label. Give it one.")
        check_weights(self.weights, self.beta)
        if self.features.shape != (len(self.k_values), len(FEATURES)):
            raise InputError(f"{self.name} must have {len(FEATURES)} features for each value of k.")


def labelled_case(
    volume: Volume,
    walk: Walk,
    *,
    name: str,
    label: str,
    patient: str = "",
    k_values: Iterable[float] = DEFAULT_K_VALUES,
) -> LabelledCase:
    """The features of `walk.segment(k)` in `volume`, for every k."""
    if not volume.grid.matches(walk.grid):
        raise InputError("The walk was solved on another volume. Pass the volume that it was solved on.")
    k_values = checked_k_values(k_values)
    box = with_surroundings(walk.box, walk.grid)
    values = volume.intensities(box)
    features = np.full((len(k_values), len(FEATURES)), np.nan)
    with suppress(NoLesionError):  # Every larger k leaves nothing too.
        for row, k in zip(features, k_values, strict=True):
            lesion = walk.segment(k)
            row[:] = intensity_statistics(values[shifted_box(lesion.box, -box_start(box))][lesion.mask])
    return LabelledCase(
        name=name,
        label=label,
        patient=patient,
        weights=walk.weights,
        beta=walk.beta,
        k_values=k_values,
        features=features,
    )
