"""A value of k, with the edge weights that it belongs to."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from lesionlrt.checks import positive_number, require_one_of
from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume
from lesionlrt.walk import random_walk
from lesionlrt.walk.method import WEIGHTS


def check_weights(weights: str, beta: float | None) -> None:
    require_one_of(weights, WEIGHTS, "The weights")
    if beta is not None:
        positive_number(beta, "beta")


@dataclass(frozen=True)
class Threshold:
    """The same k cuts elsewhere under other weights, so the three settings travel together.

    A `beta` of None lets each lesion choose its own.
    """

    k: float
    weights: str
    beta: float | None
    description: str

    def __post_init__(self) -> None:
        positive_number(self.k, "k")
        check_weights(self.weights, self.beta)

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
