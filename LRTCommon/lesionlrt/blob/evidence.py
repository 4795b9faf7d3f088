"""What either fit hands to the test."""

from dataclasses import dataclass

import numpy as np

from lesionlrt.blob.gaussian import Gaussian
from lesionlrt.blob.likelihood import Likelihoods
from lesionlrt.geometry import Box


@dataclass(frozen=True, eq=False)
class Evidence:
    """A fit and its likelihoods. The arrays cover `box` of the scan, and the fit is in their indices.

    `values` are NaN for padding, and negated for a dark blob. `expected_dice` is the fit's own estimate
    of its overlap with a reader's outline, if it makes one.
    """

    box: Box
    values: np.ndarray
    gaussian: Gaussian
    likelihoods: Likelihoods
    expected_dice: float | None = None
