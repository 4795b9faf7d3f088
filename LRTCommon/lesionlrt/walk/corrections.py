"""Include and exclude points: extra seeds, and what each says about the prior around it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from lesionlrt.errors import InputError
from lesionlrt.walk.region import Region

# In outer radii. A ball this large holds all the working voxels around the point on the finest scan.
_SEED_RADIUS = 0.05
_SURE = 5.0
# Shades further apart than this are different tissues.
_TISSUE_SHADE = 0.3


def with_point_seeds(region: Region, includes: np.ndarray, excludes: np.ndarray) -> Region:
    """The region with a small ball of seeds at each point. A point overrules the spheres."""
    if not len(includes) + len(excludes):
        return region
    center, _, outer_mm = region.spheres
    if (np.linalg.norm(includes - center, axis=1) >= outer_mm).any():
        raise InputError("An include point is beyond the outer sphere. Make the outer radius larger.")
    to_include, to_exclude = (_distance2_to_nearest(region, points) for points in (includes, excludes))
    included = _seed_balls(region, includes) & (to_include < to_exclude) & ~region.unmeasured
    excluded = _seed_balls(region, excludes) & (to_exclude < to_include)
    if {_voxel(region, point) for point in includes} & {_voxel(region, point) for point in excludes}:
        raise InputError("An include point and an exclude point are in the same voxel. Remove one of them.")
    inside = (region.inside | included) & ~excluded
    if not inside.any():
        raise InputError("An exclude point covers the inner sphere. Move the point or the centre.")
    return replace(region, inside=inside, outside=(region.outside | excluded) & ~inside)


def corrected_log_odds(
    region: Region, log_odds: np.ndarray, shade: np.ndarray, includes: np.ndarray, excludes: np.ndarray
) -> np.ndarray:
    """A lone seed would move only its neighbours, so each point also claims the lobe that it lies in."""
    grid = region.grid
    step_mm = float(grid.spacing_mm.min())
    for point in includes:
        distance2 = grid.squared_distance_mm2(point)
        gap_mm = float(
            np.sqrt(distance2[(log_odds > 0) | (region.distance2_mm2 == region.distance2_mm2.min())].min())
        )
        reach_mm = 1.5 * gap_mm + step_mm
        unlike = (shade - shade[_voxel(region, point)]) / _TISSUE_SHADE
        log_odds = np.maximum(log_odds, _SURE * (1 - (distance2 / reach_mm**2) ** 2 - unlike**2))

    mask = log_odds > 0
    leaks = [point for point in excludes if mask[_voxel(region, point)]]
    if leaks:
        depth_mm = ndimage.distance_transform_edt(mask, grid.spacing_mm).astype(np.float32)

        def beyond_ball_mm(point: np.ndarray) -> np.ndarray:
            """The distance from the largest ball about a point that the outline holds."""
            return np.sqrt(grid.squared_distance_mm2(point)) - max(depth_mm[_voxel(region, point)], step_mm)

        # Halfway between two such balls is the neck of the leak.
        from_kept = np.min(
            [beyond_ball_mm(point) for point in (region.spheres.center_ras, *includes)], axis=0
        )
        from_leak = np.min([beyond_ball_mm(point) for point in leaks], axis=0)
        log_odds = np.minimum(log_odds, (from_leak - from_kept) * (_SURE / 2 / step_mm))
    return log_odds


def _voxel(region: Region, point_ras: np.ndarray) -> tuple[int, ...]:
    return region.grid.nearest_voxel(region.grid.index_from_ras(point_ras))


def _distance2_to_nearest(region: Region, points_ras: np.ndarray) -> np.ndarray:
    nearest = np.full(region.grid.shape, np.inf, np.float32)
    for point in points_ras:
        np.minimum(nearest, region.grid.squared_distance_mm2(point), out=nearest)
    return nearest


def _seed_balls(region: Region, points_ras: np.ndarray) -> np.ndarray:
    balls = _distance2_to_nearest(region, points_ras) <= (_SEED_RADIUS * region.spheres.outer_radius_mm) ** 2
    for point in points_ras:
        balls[_voxel(region, point)] = True
    return balls
