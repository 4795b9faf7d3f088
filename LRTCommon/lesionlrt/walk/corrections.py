"""Include and exclude points. A lone seed would move only its neighbours, so each also claims its lobe."""

from dataclasses import replace

import numpy as np

from lesionlrt.errors import InputError
from lesionlrt.geometry import box_of
from lesionlrt.walk.progress import Progress
from lesionlrt.walk.region import Region
from lesionlrt.walk.spheres import depth_mm

# In outer radii. A ball this large holds all the working voxels around the point on the finest scan.
_SEED_RADIUS = 0.05
# In outer radii too: it stops an include point in open tissue from taking all of it.
_WIDEST_LOBE = 0.25
_SURE_LOG_ODDS = 5.0
# Shades further apart than this are different tissues.
_TISSUE_SHADE = 0.4


def corrected(
    region: Region,
    log_odds: np.ndarray,
    shade: np.ndarray,
    includes: np.ndarray,
    excludes: np.ndarray,
    progress: Progress,
) -> tuple[Region, np.ndarray]:
    """The region with more seeds, and the prior's log-odds changed to suit. A point overrules the spheres."""
    if not len(includes) + len(excludes):
        return region, log_odds
    center, _, outer_mm = region.spheres
    if (np.linalg.norm(includes - center, axis=1) >= outer_mm).any():
        raise InputError("An include point is beyond the outer sphere. Make the outer radius larger.")
    excludes = excludes[np.linalg.norm(excludes - center, axis=1) < outer_mm]
    include_voxels, exclude_voxels = (
        [_voxel(region, point) for point in each] for each in (includes, excludes)
    )
    if set(include_voxels) & set(exclude_voxels):
        raise InputError("An include point and an exclude point are in the same voxel. Remove one of them.")

    to_include = _distance_to_balls_mm(region, includes, np.zeros(len(includes)), progress.stage(0, 0.2))
    to_exclude = _distance_to_balls_mm(region, excludes, np.zeros(len(excludes)), progress.stage(0.2, 0.4))
    near = np.minimum(to_include, to_exclude) <= _SEED_RADIUS * outer_mm
    included, excluded = near & (to_include < to_exclude), near & (to_include >= to_exclude)
    for voxels, is_included in ((include_voxels, True), (exclude_voxels, False)):
        for voxel in voxels:
            included[voxel], excluded[voxel] = is_included, not is_included
    inside = (region.inside | included) & ~excluded & ~region.unmeasured
    if not inside.any():
        raise InputError("An exclude point covers the inner sphere. Move the point or the centre.")

    for point in progress.stage(0.4, 0.6).over(list(includes)):
        log_odds = np.maximum(log_odds, _lobe_log_odds(region, log_odds > 0, shade, point))
    leaks = excludes[[log_odds[voxel] > 0 for voxel in exclude_voxels]]
    if len(leaks):
        kept = np.vstack([center, includes])
        against_leaks = _log_odds_against_leaks(region, log_odds > 0, kept, leaks, progress.stage(0.6, 1))
        log_odds = np.minimum(log_odds, against_leaks)
        excluded |= against_leaks < -_SURE_LOG_ODDS
    return replace(region, inside=inside, outside=(region.outside | excluded) & ~inside), log_odds


def _lobe_log_odds(
    region: Region, outline: np.ndarray, shade: np.ndarray, point_ras: np.ndarray
) -> np.ndarray:
    """In favour of tissue like the point's, as far around it as the outline or other tissue is away."""
    distance2 = region.grid.squared_distance_mm2(point_ras)
    unlike = (shade - shade[_voxel(region, point_ras)]) / _TISSUE_SHADE
    gap2 = distance2[outline | region.inside].min()
    widest2 = (_WIDEST_LOBE * region.spheres.outer_radius_mm) ** 2
    clearance2 = distance2[np.abs(unlike) > 1].min(initial=widest2)
    reach_mm = 1.5 * float(max(gap2, clearance2, 0)) ** 0.5 + region.grid.typical_spacing_mm
    return _SURE_LOG_ODDS * (1 - (distance2 / reach_mm**2) ** 2 - unlike**2)


def _log_odds_against_leaks(
    region: Region, outline: np.ndarray, kept_ras: np.ndarray, leaks_ras: np.ndarray, progress: Progress
) -> np.ndarray:
    """Each point has a largest ball within the outline. Halfway between two such balls is a leak's neck."""
    step_mm = region.grid.typical_spacing_mm
    box = box_of(outline)
    depths = np.zeros(outline.shape, np.float32)
    depths[box] = depth_mm(outline[box], region.grid)
    from_kept, from_leaks = (
        _distance_to_balls_mm(
            region, points, np.array([max(depths[_voxel(region, p)], step_mm) for p in points]), stage
        )
        for points, stage in ((kept_ras, progress.stage(0, 0.5)), (leaks_ras, progress.stage(0.5, 1)))
    )
    return (from_leaks - from_kept) * (_SURE_LOG_ODDS / 2 / step_mm)


def _distance_to_balls_mm(
    region: Region, centers_ras: np.ndarray, radii_mm: np.ndarray, progress: Progress
) -> np.ndarray:
    nearest = np.full(region.grid.shape, np.inf, np.float32)
    for center, radius_mm in progress.over(list(zip(centers_ras, radii_mm.tolist(), strict=True))):
        np.minimum(
            nearest, np.sqrt(region.grid.squared_distance_mm2(center).clip(0)) - radius_mm, out=nearest
        )
    return nearest


def _voxel(region: Region, point_ras: np.ndarray) -> tuple[int, ...]:
    return region.grid.nearest_voxel(region.grid.index_from_ras(point_ras))
