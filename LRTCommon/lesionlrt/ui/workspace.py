"""What both panels share: the lesion table, which follows the scene, and the undo history."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import slicer

from lesionlrt.scene.history import History
from lesionlrt.scene.lesions import segmentationNodes
from lesionlrt.scene.nodes import isSceneBusy
from lesionlrt.scene.outlining import FitCache
from lesionlrt.scene.table import LesionTable
from lesionlrt.ui.deferred import Deferred

_SEGMENT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved", "SegmentModified")


class Workspace:
    """Keeps watching after a panel is left, so that the table follows painting in the Segment Editor."""

    def __init__(self) -> None:
        self.table, self.history, self.fits = LesionTable(), History(), FitCache()
        self.listeners: list[Callable[[], None]] = []
        self.updating = Deferred(self.update)
        self._sceneObservers = slicer.util.VTKObservationMixin()
        self._nodeObservers = slicer.util.VTKObservationMixin()
        self._watched: set[Any] = set()
        scene = slicer.mrmlScene
        self._sceneObservers.addObserver(scene, scene.StartCloseEvent, self._forget)
        for event in (
            scene.NodeAddedEvent,
            scene.NodeRemovedEvent,
            scene.EndBatchProcessEvent,
        ):
            self._sceneObservers.addObserver(scene, event, self.updating.request)
        slicer.app.connect("aboutToQuit()", self._close)

    def update(self) -> None:
        if isSceneBusy():
            return
        self.table.update()
        self._watch({*segmentationNodes(), *(row.scan.node for row in self.table.rows if row.scan)})
        for listener in self.listeners:
            listener()
        self.updating.cancel()

    def _close(self) -> None:
        self._sceneObservers.removeObservers()
        self._forget()

    def _forget(self, *_eventArguments: object) -> None:
        self.updating.cancel()
        self.table, self.fits = LesionTable(), FitCache()
        self.history.clear()
        self._watch(set())

    def _watch(self, nodes: set[Any]) -> None:
        if nodes == self._watched:
            return
        self._watched = nodes
        self._nodeObservers.removeObservers()
        for node in nodes:
            if node.IsA("vtkMRMLSegmentationNode"):
                events = [getattr(slicer.vtkSegmentation, name) for name in _SEGMENT_EVENTS]
            else:
                events = [node.ImageDataModifiedEvent]
            for event in (*events, node.TransformModifiedEvent, "ModifiedEvent"):
                self._nodeObservers.addObserver(node, event, self.updating.request)


@cache
def sharedWorkspace() -> Workspace:
    return Workspace()
