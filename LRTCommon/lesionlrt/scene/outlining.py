"""From inputs to an outline, in a form that another thread can run."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from lesionlrt.errors import NoLesionError
from lesionlrt.lesion import Lesion
from lesionlrt.scene.inputs import Inputs, Progress, WalkInputs, asPoint
from lesionlrt.scene.patch import Patch
from lesionlrt.scene.scan import Frame, Scan
from lesionlrt.scene.transforms import applyMatrix

_KEPT_FITS = 4

# The latest fits and solved walks, so that looseness and k cost no new one.
FitCache = OrderedDict[tuple[Any, str], Any]


@dataclass(frozen=True, eq=False)
class Outline:
    """`lesion` and `fit` are in `frame`; `inputs` are local to the scan."""

    scan: Scan
    frame: Frame
    inputs: Inputs
    fit: Any
    lesion: Lesion

    @property
    def patch(self) -> Patch:
        return Patch(self.scan.grid, self.lesion.box, self.lesion.mask)


class Request:
    """Reads the scene when it is made. `run` then touches neither MRML nor Qt."""

    def __init__(self, scan: Scan, inputs: Inputs, cache: FitCache | None = None) -> None:
        scan.grid.index_inside(inputs.point)
        self.scan, self.inputs = scan, inputs
        self.frame = scan.frameAround(inputs.point, inputs.reachMm)
        self.fitKey = (scan.stamp, inputs.fitKey)
        self._cache = FitCache() if cache is None else cache

    def run(self, progress: Progress | None = None) -> Outline:
        inFrame = self.inputs.moved(self.frame.fromLocal)
        fit = self._cache.pop(self.fitKey, None)
        if fit is None:
            fit = inFrame.fit(self.frame.volume, progress)
        self._cache[self.fitKey] = fit
        while len(self._cache) > _KEPT_FITS:
            self._cache.popitem(last=False)
        lesion = inFrame.outline(fit)
        if not lesion.mask.size:
            raise NoLesionError("No voxel passes the test. Loosen the outline.")
        return Outline(self.scan, self.frame, self.inputs, fit, lesion)


def withSuggestedSpheres(frame: Frame, inputs: Inputs) -> WalkInputs:
    """Spheres for the lesion at the inputs' point."""
    from lesionlrt.walk import suggest_spheres

    spheres = suggest_spheres(frame.volume, applyMatrix(frame.fromLocal, inputs.point))
    # Rounded as the panel shows them, so that the same numbers typed in a table give the same mask.
    radii = {name: round(float(getattr(spheres, name)), 2) for name in ("inner_radius_mm", "outer_radius_mm")}
    return WalkInputs(asPoint(applyMatrix(frame.toLocal, spheres.center_ras)), {**inputs.settings, **radii})
