"""A value of k, with the edge weights that it belongs to."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

from lesionlrt.checks import positive_number
from lesionlrt.errors import InputError
from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume
from lesionlrt.walk import random_walk

Weights = Literal["adaptive", "published"]


@dataclass(frozen=True)
class Threshold:
    """The same k cuts elsewhere under other weights, so the three settings travel together.

    A `beta` of None lets each lesion choose its own.
    """

    k: float
    weights: Weights
    beta: float | None
    description: str

    def __post_init__(self) -> None:
        positive_number(self.k, "k")
        if self.beta is not None:
            positive_number(self.beta, "beta")
        if self.weights not in get_args(Weights):
            raise InputError(f"The weights must be 'adaptive' or 'published', not {self.weights!r}.")

    def segment(
        self,
        volume: Volume,
        center_ras: ArrayLike,
        inner_radius_mm: float,
        outer_radius_mm: float,
        **options: Any,
    ) -> Lesion:
        """Segment a new case as the study's were. Further `options` go to `random_walk`."""
        walk = random_walk(
            volume,
            center_ras,
            inner_radius_mm,
            outer_radius_mm,
            weights=self.weights,
            beta=self.beta,
            **options,
        )
        return walk.segment(self.k)


_PAPER = "It belongs to the paper's 28 dental cone-beam lesions and its plain weights, not to your data."

PRESETS = {
    "paper-mta": Threshold(1.45, "published", None, f"The paper's k by maximum total accuracy. {_PAPER}"),
    "paper-bcv": Threshold(0.75, "published", None, f"The paper's k by Bayesian cross validation. {_PAPER}"),
}
