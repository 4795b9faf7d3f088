"""Points that the user can drag or delete. They show the lesions' records and store nothing themselves."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

import numpy as np
import slicer

from lesionlrt.scene.nodes import TemporaryNode
from lesionlrt.scene.overlays import Color
from lesionlrt.ui.deferred import Deferred

_MOVED_MM = 1e-4


class HandleListener(Protocol):
    def onHandleGrabbed(self, key: Any) -> None: ...

    def onHandleMoved(self, key: Any, pointWorld: np.ndarray) -> None: ...

    def onHandleReleased(self) -> None: ...

    def onHandleDeleted(self, key: Any) -> None: ...


class Handles:
    def __init__(self, name: str, color: Color, glyph: str, listener: HandleListener) -> None:
        self._points = TemporaryNode("vtkMRMLMarkupsFiducialNode", name, self._prepare)
        self._color, self._glyph, self._listener = color, glyph, listener
        self._observers = slicer.util.VTKObservationMixin()
        self._reading = Deferred(self._read)
        self._wanted: Mapping[Any, np.ndarray] = {}
        self._keyOfId: dict[str, Hashable] = {}
        self._shown: dict[Hashable, np.ndarray] = {}
        self._isWriting = False
        self._heldKey: Hashable | None = None
        self._isNewlyHeld = self._isReleased = False

    @property
    def isPending(self) -> bool:
        return self._reading.isPending

    def show(self, pointsWorld: Mapping[Any, np.ndarray]) -> None:
        self._wanted = pointsWorld
        # What the user did must be read before it is overwritten.
        if not self._reading.isPending:
            self._write()

    def hide(self) -> None:
        self._reading.cancel()
        if self._heldKey is not None:
            self._listener.onHandleReleased()
        self._heldKey, self._isNewlyHeld, self._isReleased = None, False, False
        self._wanted, self._keyOfId, self._shown = {}, {}, {}
        self._observers.removeObservers()
        self._points.remove()

    def _prepare(self, node: Any) -> None:
        self._keyOfId, self._shown, self._heldKey = {}, {}, None
        display = node.GetDisplayNode()
        display.SetSelectedColor(*self._color)
        display.SetActiveColor(1.0, 1.0, 1.0)
        display.SetGlyphType(getattr(display, self._glyph))
        display.SetGlyphScale(2.5)
        display.SetPointLabelsVisibility(False)
        self._observers.removeObservers()
        for event in (node.PointModifiedEvent, node.PointRemovedEvent, node.PointPositionDefinedEvent):
            self._observers.addObserver(node, event, self._onPointsChanged)
        self._observers.addObserver(node, node.PointStartInteractionEvent, self._onGrabbed)
        self._observers.addObserver(node, node.PointEndInteractionEvent, self._onReleased)

    def _onPointsChanged(self, _node: Any, _event: str) -> None:
        if not self._isWriting:
            self._reading.request()

    def _onGrabbed(self, node: Any, _event: str) -> None:
        index = node.GetDisplayNode().GetActiveControlPoint()
        self._heldKey = self._keyOfId.get(node.GetNthControlPointID(index)) if index >= 0 else None
        self._isNewlyHeld, self._isReleased = True, False
        self._reading.request()

    def _onReleased(self, _node: Any, _event: str) -> None:
        self._isReleased = True
        self._reading.request()

    def _write(self) -> None:
        if not self._wanted:
            self.hide()
            return
        node = self._points.get()
        self._isWriting = True
        try:
            presentIds = [node.GetNthControlPointID(n) for n in range(node.GetNumberOfControlPoints())]
            if [self._keyOfId.get(pointId) for pointId in presentIds] != list(self._wanted):
                if self._heldKey is not None:
                    return
                with slicer.util.NodeModify(node):
                    node.RemoveAllControlPoints()
                    indices = [node.AddControlPointWorld(*point) for point in self._wanted.values()]
                ids = map(node.GetNthControlPointID, indices)
                self._keyOfId = dict(zip(ids, self._wanted, strict=True))
                self._shown = dict(self._wanted)
            for index, (key, point) in enumerate(self._wanted.items()):
                if key != self._heldKey and np.linalg.norm(point - self._shown[key]) > _MOVED_MM:
                    node.SetNthControlPointPositionWorld(index, *point)
                    self._shown[key] = point
        finally:
            self._isWriting = False

    def _read(self) -> None:
        node = self._points.existing
        if node is None:
            return
        wasGrabbed, self._isNewlyHeld = self._isNewlyHeld, False
        wasReleased, self._isReleased = self._isReleased, False
        moved, deleted = {}, []
        for pointId, key in list(self._keyOfId.items()):
            index = node.GetControlPointIndexByID(pointId)
            if index < 0:
                deleted.append(self._keyOfId.pop(pointId))
                continue
            point = np.array(node.GetNthControlPointPositionWorld(index))
            if np.linalg.norm(point - self._shown[key]) > _MOVED_MM:
                moved[key] = self._shown[key] = point

        if wasGrabbed and self._heldKey is not None:
            self._listener.onHandleGrabbed(self._heldKey)
        for key, point in moved.items():
            self._listener.onHandleMoved(key, point)
        if wasReleased:
            self._heldKey = None
            self._listener.onHandleReleased()
        for key in deleted:
            self._listener.onHandleDeleted(key)
        if not moved:
            self._write()
