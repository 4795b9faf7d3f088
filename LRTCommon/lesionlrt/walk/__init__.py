"""Random walks between two spheres, decided by a likelihood ratio test (Rysavy et al., ICPR 2008)."""

from lesionlrt.walk.method import random_walk
from lesionlrt.walk.result import Walk
from lesionlrt.walk.spheres import Spheres
from lesionlrt.walk.suggestion import suggest_spheres

__all__ = ["Spheres", "Walk", "random_walk", "suggest_spheres"]
