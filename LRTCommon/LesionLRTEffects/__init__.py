"""The classes that Slicer's Segment Editor instantiates.

Slicer looks for an effect in the module named after its file's folder, under its file's name, and
replaces that module if it finds none there. Hence this package, with a name no other extension has.
"""

from LesionLRTEffects.BlobLRTEffect import BlobLRTEffect
from LesionLRTEffects.RandomWalkLRTEffect import RandomWalkLRTEffect

__all__ = ["BlobLRTEffect", "RandomWalkLRTEffect"]
