"""The scan that a click outlines. It is always one that the user can see."""

from collections.abc import Callable
from typing import Any

import slicer

from lesionlrt.scene import views
from lesionlrt.scene.nodes import isSceneBusy, nodesOfClass
from lesionlrt.ui.controls import showNode


class ActiveScan:
    """Keeps the selector, the parameter node and the slice views in step, from `follow` until `letGo`."""

    def __init__(
        self, selector: Any, parameterNode: Callable[[], Any], onChanged: Callable[[], None]
    ) -> None:
        self._selector, self._parameterNode, self._onChanged = selector, parameterNode, onChanged
        self._observers = slicer.util.VTKObservationMixin()
        self._viewNodes: list[Any] = []
        self._arrangement: views.Arrangement | None = None
        self._followed: Any = None
        selector.setMRMLScene(slicer.mrmlScene)
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self._onChosen)

    @property
    def node(self) -> Any:
        return self._parameterNode().GetNodeReference("Volume")

    def use(self, volumeNode: Any) -> None:
        if volumeNode:
            self._parameterNode().SetNodeReferenceID("Volume", volumeNode.GetID())
            views.showVolume(volumeNode)

    def follow(self) -> bool:
        """Whether the scan is another one than at the last call."""
        self._watch([*nodesOfClass("vtkMRMLSliceCompositeNode"), *nodesOfClass("vtkMRMLSliceNode")])
        volumeNode, shown = self.node, views.shownVolumes()
        if shown and volumeNode not in shown:
            volumeNode = shown[0]
        self.use(volumeNode)
        showNode(self._selector, volumeNode)
        previous, self._arrangement = self._arrangement, views.arrangement()
        if previous is None or previous.scans != self._arrangement.scans:
            views.showOutlinesOnTheirScans()
        hasChanged, self._followed = volumeNode is not self._followed, volumeNode
        return hasChanged

    def letGo(self) -> None:
        self._watch([])
        self._arrangement = self._followed = None

    def _watch(self, nodes: list[Any]) -> None:
        if nodes != self._viewNodes:
            self._viewNodes = nodes
            self._observers.removeObservers()
            for node in nodes:
                self._observers.addObserver(node, "ModifiedEvent", self._onViewModified)

    def _onViewModified(self, _node: Any, _event: str) -> None:
        # Scrolling through the slices must cost nothing.
        if views.arrangement() != self._arrangement:
            self._onChanged()

    def _onChosen(self, volumeNode: Any) -> None:
        if self._arrangement and not isSceneBusy():
            self.use(volumeNode)
            self._onChanged()
