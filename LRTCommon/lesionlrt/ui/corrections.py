"""The points that steer a lesion: its own, and those that include or exclude tissue."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lesionlrt.errors import InputError
from lesionlrt.scene import views
from lesionlrt.scene.inputs import Inputs, asPoint
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.table import Row
from lesionlrt.ui.handles import Handles
from lesionlrt.ui.spheres import resized

if TYPE_CHECKING:
    from lesionlrt.ui.panel import LesionPanel


class Corrections:
    """A handle's key is its kind, which is a field of Inputs or a radius, and what tells it from others."""

    def __init__(self, panel: LesionPanel) -> None:
        self._panel = panel
        self._isPointHeld = False
        self.handles = {
            "point": Handles("LesionLRT lesions", (1.0, 1.0, 0.3), "Cross2D", self),
            "includes": Handles("LesionLRT include points", (0.3, 1.0, 0.4), "Sphere3D", self),
            "excludes": Handles("LesionLRT exclude points", (1.0, 0.25, 0.25), "Sphere3D", self),
        }

    def show(self, scan: Scan, rows: list[Row]) -> None:
        panel, selected = self._panel, self._panel.inputs
        inputsOf: dict[Any, Inputs | None] = {
            row.lesion: row.lesion.inputs(scan) for row in rows if row.scan and row.scan.node is scan.node
        }
        if selected and panel.target:
            inputsOf[panel.target.lesion] = selected
        self.handles["point"].show(
            {
                ("point", lesion): scan.worldFromLocal(inputs.point)
                for lesion, inputs in inputsOf.items()
                if isinstance(inputs, panel.inputsType)
            }
        )
        for kind in ("includes", "excludes"):
            points = getattr(selected, kind) if selected else ()
            self.handles[kind].show({(kind, n): scan.worldFromLocal(p) for n, p in enumerate(points)})

    def hide(self) -> None:
        self._isPointHeld = False
        for handles in self.handles.values():
            handles.hide()

    def add(self, kind: str, pointWorld: np.ndarray) -> None:
        inputs, scan = self._panel.inputs, self._panel.scan
        if inputs and scan:
            point = asPoint(scan.localFromWorld(pointWorld))
            self._panel.change(replace(inputs, **{kind: (*getattr(inputs, kind), point)}))  # type: ignore[arg-type]

    def clear(self) -> None:
        if inputs := self._panel.inputs:
            self._panel.change(replace(inputs, includes=(), excludes=()))

    def onHandleGrabbed(self, key: Any) -> None:
        self._selectOwner(key)
        self._isPointHeld = key[0] == "point"
        self._panel.editing.beginGesture()

    def onHandleMoved(self, key: Any, pointWorld: np.ndarray) -> None:
        self._selectOwner(key)
        inputs, scan = self._panel.inputs, self._panel.scan
        if not (inputs and scan):
            return
        kind, which = key
        try:
            if kind not in self.handles:
                inputs = resized(scan, inputs, kind, pointWorld)
            elif kind == "point":
                inputs = replace(inputs, point=asPoint(scan.localFromWorld(pointWorld)))
            else:
                points = list(getattr(inputs, kind))
                points[which : which + 1] = [asPoint(scan.localFromWorld(pointWorld))]
                inputs = replace(inputs, **{kind: tuple(points)})  # type: ignore[arg-type]
        except InputError as error:
            self._panel.say(str(error))
            return
        self._panel.change(inputs)

    def onHandleReleased(self) -> None:
        panel = self._panel
        panel.editing.endGesture()
        if self._isPointHeld and (inputs := panel.inputs) and (scan := panel.scan):
            views.jumpTo(scan.worldFromLocal(inputs.point), scan.node)

    def onHandleDeleted(self, key: Any) -> None:
        self._selectOwner(key)
        kind, which = key
        inputs = self._panel.inputs
        if kind == "point":
            self._panel.deleteSelected()
        elif inputs and kind in self.handles:
            points = getattr(inputs, kind)
            self._panel.change(replace(inputs, **{kind: points[:which] + points[which + 1 :]}))
        self._panel.refresh()

    def _selectOwner(self, key: Any) -> None:
        kind, lesion = key
        if kind == "point" and lesion is not None:
            self._panel.select(lesion)
