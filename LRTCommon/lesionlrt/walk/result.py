"""A solved walk, which gives a lesion for any k."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionlrt.checks import positive_number
from lesionlrt.geometry import Box, Grid
from lesionlrt.lesion import Lesion, scan_warnings


@dataclass(frozen=True, eq=False, kw_only=True)
class Walk:
    grid: Grid = field(repr=False)
    box: Box
    probability: np.ndarray = field(repr=False)
    k: float
    beta: float
    parameters: Mapping[str, Any]

    def segment(self, k: float | None = None) -> Lesion:
        k = self.k if k is None else positive_number(k, "k")
        mask = self.probability > k / (1 + k)
        return Lesion.from_mask(
            self.grid,
            mask,
            self.box,
            method="walk",
            parameters={**self.parameters, "k": k, "beta": self.beta},
            quality="good",
            warnings=tuple(scan_warnings(self.grid, mask, self.box)),
        )
