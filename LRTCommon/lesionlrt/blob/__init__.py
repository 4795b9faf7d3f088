"""One click on a blob: a Gaussian fit, then a joint space-intensity likelihood ratio test."""

from lesionlrt.blob.result import BlobLesion
from lesionlrt.blob.segment import METHODS, POLARITIES, segment_blob

__all__ = ["METHODS", "POLARITIES", "BlobLesion", "segment_blob"]
