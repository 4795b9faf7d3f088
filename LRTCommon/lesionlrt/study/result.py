"""A finished study."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from lesionlrt.errors import InputError
from lesionlrt.study.cases import LabelledCase
from lesionlrt.study.criteria import BayesianValidation, TotalAccuracy, pair_name
from lesionlrt.study.nested import Estimate, NestedValidation
from lesionlrt.study.threshold import Threshold

CRITERIA = {"mta": "maximum total accuracy", "bcv": "Bayesian cross validation"}
NOT_A_DIAGNOSIS = "Classes are the labels given to the cases. Nothing here is a diagnosis."


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """
    Attributes
    ----------
    cases : as given, but with a number in place of each patient's identifier.
    positive : the class that sensitivity refers to.
    mta, bcv : each criterion's k and curves. Their peak accuracy is optimistic: quote `nested`.
    software_version : the version of LesionLRT that ran the study.
    """

    positive: str
    mta: TotalAccuracy
    bcv: BayesianValidation
    nested: NestedValidation
    warnings: tuple[str, ...]
    software_version: str
    cases: tuple[LabelledCase, ...] = field(repr=False)

    def __post_init__(self) -> None:
        curves = [
            value for value in (vars(self.mta) | vars(self.bcv)).values() if isinstance(value, np.ndarray)
        ]
        if not (
            self.cases
            and {self.mta.k, self.bcv.k} <= set(self.k_values)
            and all(curve.shape == (len(self.k_values),) for curve in curves)
            and all(estimate.fold_k for estimate in (self.nested.mta, self.nested.bcv, self.nested.fixed_k))
            and self.mta.trials > 0
        ):
            raise InputError("The study's results do not fit its cases. Run the study again.")

    @property
    def k_values(self) -> tuple[float, ...]:
        return self.cases[0].k_values

    def threshold(self, criterion: str = "mta") -> Threshold:
        """The k of ``"mta"`` or ``"bcv"``, for new cases. Beta is fixed only if every case had the same."""
        if criterion not in CRITERIA:
            raise InputError(f"The criterion must be 'mta' or 'bcv', not {criterion!r}.")
        first = self.cases[0]
        return Threshold(
            k=getattr(self, criterion).k,
            weights=first.weights,
            beta=first.beta if all(case.beta == first.beta for case in self.cases) else None,
            description=f"Chosen by {CRITERIA[criterion]} on {len(self.cases)} cases, "
            f"with {first.weights} weights.",
        )

    def summary(self) -> str:
        """The findings, in a few plain lines."""
        counts = sorted(Counter(case.label for case in self.cases).items())
        nested = self.nested
        lines = [
            f"{len(self.cases)} lesions of {len({case.patient for case in self.cases})} patients, "
            f"{self.cases[0].weights} weights. Classes: "
            + ", ".join(f"{label} ({count})" for label, count in counts)
            + f"; positive: {self.positive}.",
            f"Maximum total accuracy: k = {self.mta.k:g}. Over the grid, total accuracy runs from "
            f"{self.mta.accuracy.min():.1%} to {self.mta.accuracy.max():.1%}.",
            f"Bayesian cross validation: k = {self.bcv.k:g}, from {pair_name(self.bcv.pair)}.",
            f"Accuracy on held-out patients (nested, {nested.folds} folds, 95% interval):",
            f"  maximum total accuracy: {_shown(nested.mta)}",
            f"  Bayesian cross validation: {_shown(nested.bcv)}",
            f"  no choice of k: {_shown(nested.fixed_k)}",
            f"  always the largest class: {nested.majority_baseline:.1%}",
            *(f"Warning: {warning}" for warning in self.warnings),
            NOT_A_DIAGNOSIS,
        ]
        return "\n".join(lines)


def _shown(estimate: Estimate) -> str:
    lowest, highest = min(estimate.fold_k), max(estimate.fold_k)
    k = f"k = {lowest:g}" if lowest == highest else f"k from {lowest:g} to {highest:g}"
    return f"{estimate.accuracy:.1%} ({estimate.low:.1%} to {estimate.high:.1%}), {k}"
