"""The voxels about a lesion."""

from lesionlrt.geometry import Box, Grid, widened_box

# Enough to see what the lesion lies in, and to tell padding from the darkest tissue.
SURROUNDINGS_VOXELS = 4


def with_surroundings(box: Box, grid: Grid) -> Box:
    return widened_box(box, SURROUNDINGS_VOXELS, grid.shape)
