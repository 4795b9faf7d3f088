"""Choosing k from labelled cases (Rysavy et al., ICPR 2008, sections 2.4 and 3).

A class is whatever label the cases were given, never a diagnosis. Only `select_k` needs scikit-learn.
"""

from lesionlrt.study.cases import DEFAULT_K_VALUES, FEATURES, LabelledCase, k_grid, labelled_case
from lesionlrt.study.result import Study
from lesionlrt.study.selection import select_k
from lesionlrt.study.storage import read_study, threshold_from, write_study
from lesionlrt.study.threshold import PRESETS, Threshold

__all__ = [
    "DEFAULT_K_VALUES",
    "FEATURES",
    "PRESETS",
    "LabelledCase",
    "Study",
    "Threshold",
    "k_grid",
    "labelled_case",
    "read_study",
    "select_k",
    "threshold_from",
    "write_study",
]
