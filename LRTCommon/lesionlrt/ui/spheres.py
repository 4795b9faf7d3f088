"""The random walk's two spheres, with a handle on each for every slice view."""

import numpy as np

from lesionlrt.scene.inputs import Inputs
from lesionlrt.scene.overlays import Surface
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.views import sliceRightDirections
from lesionlrt.ui.handles import HandleListener, Handles

_STEPS_A_DECADE = 100
_COLORS = {"inner_radius_mm": (0.3, 1.0, 0.4), "outer_radius_mm": (0.35, 0.7, 1.0)}
_NAMES = {"inner_radius_mm": "LesionLRT inner sphere", "outer_radius_mm": "LesionLRT outer sphere"}


class Spheres:
    """A handle's key is the name of its radius and a number."""

    def __init__(self, listener: HandleListener) -> None:
        self._surfaces = {name: Surface(_NAMES[name], color) for name, color in _COLORS.items()}
        self.handles = {
            name: Handles(f"{_NAMES[name]} handles", color, "Sphere3D", listener)
            for name, color in _COLORS.items()
        }

    def show(self, scan: Scan, inputs: Inputs) -> None:
        center, directions = scan.worldFromLocal(inputs.point), sliceRightDirections()
        # On opposite sides, so that the handles of nearly equal spheres stay apart.
        for side, (name, surface) in zip((-1, 1), self._surfaces.items(), strict=True):
            radiusMm = inputs.settings[name]
            surface.showEllipsoid(center, radiusMm * np.eye(3))
            points = {(name, n): center + side * radiusMm * way for n, way in enumerate(directions)}
            self.handles[name].show(points)

    def hide(self) -> None:
        for part in (*self._surfaces.values(), *self.handles.values()):
            part.hide()  # type: ignore[attr-defined]


def resized(scan: Scan, inputs: Inputs, radiusName: str, handleWorld: np.ndarray) -> Inputs:
    radiusMm = float(np.linalg.norm(handleWorld - scan.worldFromLocal(inputs.point)))
    return inputs.withSettings(**{radiusName: round(radiusMm, 2)})


def kFromStep(step: int) -> float:
    """The k slider is logarithmic, with looser outlines, which have a smaller k, to the right."""
    return float(f"{10 ** (-step / _STEPS_A_DECADE):.3g}")


def stepFromK(k: float) -> int:
    return round(-_STEPS_A_DECADE * float(np.log10(k)))
