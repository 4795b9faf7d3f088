"""The methods to compare with. Each takes arrays in [k, j, i] order or a Volume, and gives a mask."""

import warnings

import numpy as np

from lesionlrt import Lesion
from lesionlrt.geometry import box_start
from lesionlrt.regions import regions_at

INSIDE, OUTSIDE = 1, 2
# For intensities scaled to [0, 1]. The best of 130, 1000, 4000 and 16000 over nodules and jaws.
WALKER_BETA = 1000


def sphere_seeds(grid, center_ras, inner_mm, outer_mm=None):
    """INSIDE within the inner sphere; OUTSIDE beyond the outer one or, with none, on the grid's faces."""
    distance2 = grid.squared_distance_mm2(center_ras)
    if outer_mm is None:
        seeds = np.full(grid.shape, OUTSIDE, np.uint8)
        seeds[1:-1, 1:-1, 1:-1] = 0
    else:
        seeds = np.where(distance2 >= outer_mm**2, OUTSIDE, 0).astype(np.uint8)
    seeds[distance2 <= max(inner_mm**2, distance2.min())] = INSIDE
    return seeds


def growcut(values, seeds, spacing_mm):
    """ITK's FastGrowCut, the algorithm of Slicer's Grow from seeds."""
    import itk

    # It grows from no voxel on the image's faces, so a face that cuts through the spheres is repeated.
    margins = [(int((seeds.take([0, -1], axis) != OUTSIDE).any()),) * 2 for axis in range(3)]
    original = tuple(
        slice(margin, margin + size) for (margin, _), size in zip(margins, seeds.shape, strict=True)
    )
    values, seeds = (np.pad(array, margins, "edge") for array in (values, seeds))
    image, seed_image = itk.image_from_array(values.astype(np.float32)), itk.image_from_array(seeds)
    for each in (image, seed_image):
        each.SetSpacing(spacing_mm[::-1].tolist())
    grower = itk.FastGrowCut[type(image), type(seed_image)].New()
    grower.SetInput(image)
    grower.SetSeedImage(seed_image)
    grower.Update()
    return itk.array_from_image(grower.GetOutput())[original] == INSIDE


def skimage_walker(values, seeds, spacing_mm, beta=WALKER_BETA, mode="cg_j"):
    from skimage.segmentation import random_walker

    scaled = (values.astype(float) - values.min()) / np.ptp(values.astype(float))
    with warnings.catch_warnings(action="ignore"):
        return random_walker(scaled, seeds, beta=beta, mode=mode, spacing=spacing_mm) == INSIDE


def from_spheres(peer, volume, center_ras, inner_mm, outer_mm):
    """The lesion that `growcut` or `skimage_walker` finds between two spheres."""
    box = volume.grid.box_around(center_ras, outer_mm, margin=1)
    seeds = sphere_seeds(volume.grid.cropped(box), center_ras, inner_mm, outer_mm)
    return Lesion.from_mask(volume.grid, peer(volume.array[box], seeds, volume.grid.spacing_mm), box)


def threshold_at_click(volume, click_ras, threshold_of, radius_mm):
    """The region at the click above `threshold_of(values, distance2_mm2)`, within a window."""
    box = volume.grid.box_around(click_ras, radius_mm)
    values, distance2 = volume.intensities(box), volume.grid.cropped(box).squared_distance_mm2(click_ras)
    voxel = tuple(volume.grid.nearest_voxel(volume.grid.index_from_ras(click_ras)) - box_start(box))
    return Lesion.from_mask(volume.grid, regions_at(values >= threshold_of(values, distance2), [voxel]), box)


def half_maximum(volume, click_ras):
    """Halfway from a 33 mm window's 10th percentile to the maximum within 2 mm of the click."""

    def threshold(values, distance2):
        return (np.nanpercentile(values, 10) + np.nanmax(values[distance2 <= max(4, distance2.min())])) / 2

    return threshold_at_click(volume, click_ras, threshold, radius_mm=16)


def forty_percent_of_maximum(volume, reference):
    """PET's usual threshold. It is told the lesion's true maximum and where that is, which favours it."""
    values = np.where(reference.to_array(), volume.array, -np.inf)
    hottest = np.unravel_index(values.argmax(), values.shape)
    return Lesion.from_mask(volume.grid, regions_at(volume.array >= 0.4 * values.max(), [hottest]))
