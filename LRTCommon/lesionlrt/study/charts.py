"""What the paper's figures 3–5 show, for whichever library draws them."""

from dataclasses import dataclass

import numpy as np

from lesionlrt.study.criteria import pair_name
from lesionlrt.study.result import Study

CHART_NAMES = ("total-accuracy", "cross-validation", "posterior")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS_RGB = ((0.0, 0.447, 0.698), (0.902, 0.624, 0.0), (0.0, 0.62, 0.451))


@dataclass(frozen=True, eq=False)
class Chart:
    """Curves over the study's values of k, by name. `chosen_k` is to be marked."""

    title: str
    y_label: str
    curves: dict[str, np.ndarray]
    chosen_k: float


def charts(study: Study) -> tuple[Chart, ...]:
    """In the order of `CHART_NAMES`."""
    mta, bcv = study.mta, study.bcv
    return (
        Chart(
            "Maximum total accuracy",
            "Right answers of all 85 classifiers (%)",
            {"Total accuracy": 100 * mta.accuracy},
            mta.k,
        ),
        Chart(
            f"Leave-one-out validation on {pair_name(bcv.pair)}",
            "Rate (%)",
            {
                "Hit rate": 100 * bcv.hit_rate,
                "Sensitivity": 100 * bcv.sensitivity,
                "1 - specificity": 100 * bcv.false_positive_rate,
            },
            bcv.k,
        ),
        Chart(
            "Bayesian cross validation",
            "Probability (%)",
            {"Likelihood": 100 * bcv.likelihood, "Prior": 100 * bcv.prior, "Posterior": 100 * bcv.posterior},
            bcv.k,
        ),
    )
