"""What the image readers share."""

import numpy as np
import SimpleITK as sitk

from lesionlrt.errors import InputError

# 1290³: a whole-head cone-beam scan at 0.2 mm is about 1200 × 1200 × 1000.
MAX_VOXELS = 2**31


class NotEnoughMemoryError(InputError):
    """An image that may be sound does not fit in the memory."""


def require_readable_size(voxel_count: int) -> None:
    if voxel_count > MAX_VOXELS:
        raise InputError(f"The image has {voxel_count:,} voxels, over the limit of {MAX_VOXELS:,}. Crop it.")


def damaged(source: object, error: Exception | None = None) -> InputError:
    """The refusal for voxels that could not be read."""
    if isinstance(error, MemoryError) or "allocat" in str(error):
        return NotEnoughMemoryError(
            f"There is not enough memory to read {source}. Crop it, or close other programs."
        )
    return InputError(f"Cannot read {source}: it is truncated or damaged. Copy or export it again.")


class _Owner:
    """Keeps an image alive for as long as an array uses its memory."""

    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], False)}


def array_of(image: sitk.Image) -> np.ndarray:
    """The voxels of an image that nothing else uses, without the copy that would double the memory."""
    return np.asarray(_Owner(image))
