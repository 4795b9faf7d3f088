"""The voxels about a lesion."""

import numpy as np
from numpy.typing import ArrayLike

from lesionlrt.geometry import Box, Grid, clipped_box

# Enough to see what the lesion lies in, and to tell padding from the darkest tissue.
SURROUNDINGS_VOXELS = 4


def with_surroundings(box: Box, grid: Grid, margin: ArrayLike = SURROUNDINGS_VOXELS) -> Box:
    first, last = np.array([(side.start, side.stop - 1) for side in box]).T
    return clipped_box(first - margin, last + margin, grid.shape)
