"""Clicks in the views, through Slicer's own place mode."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from lesionlrt.scene.nodes import TemporaryNode, activePlaceNode, setActivePlaceNode
from lesionlrt.ui.deferred import Deferred

_FIDUCIAL = "vtkMRMLMarkupsFiducialNode"


class Placement:
    """`purpose` says what a click is for, and is None while the mouse does its usual job.

    `onClick` gets the purpose, the point, and the ID of the clicked view's background volume.
    """

    def __init__(
        self, onClick: Callable[[str, np.ndarray, str], None], onStopped: Callable[[], None]
    ) -> None:
        self.purpose: str | None = None
        self._onClick, self._onStopped = onClick, onStopped
        self._clicks = TemporaryNode(_FIDUCIAL, "LesionLRT click", _prepare)
        self._observers = slicer.util.VTKObservationMixin()
        self._reading = Deferred(self._read)
        self._seenIds: set[str] = set()
        self._before: tuple[str | None, str | None, int] = (None, None, 0)

    @property
    def isPending(self) -> bool:
        return self._reading.isPending

    def start(self, purpose: str, repeat: bool) -> None:
        self.stop()
        selection, interaction = slicer.app.applicationLogic().GetSelectionNode(), _interaction()
        self._before = (*activePlaceNode(), interaction.GetPlaceModePersistence())
        node = self._clicks.get()
        setActivePlaceNode(_FIDUCIAL, node.GetID())
        # A scene saved now would otherwise open in place mode, with no list to place in.
        interaction.SetSaveWithScene(False)
        interaction.SetPlaceModePersistence(int(repeat))
        interaction.SetCurrentInteractionMode(interaction.Place)
        self.purpose = purpose
        for caller, event in (
            (node, node.PointPositionDefinedEvent),
            (selection, selection.ActivePlaceNodeIDChangedEvent),
            (interaction, interaction.InteractionModeChangedEvent),
            (slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent),
        ):
            self._observers.addObserver(caller, event, self._reading.request)

    def stop(self) -> None:
        if self.purpose is None:
            return
        self.purpose = None
        self._observers.removeObservers()
        self._reading.cancel()
        self._seenIds.clear()
        interaction = _interaction()
        className, nodeId, persistence = self._before
        # If the user has begun to place something else, that goes on.
        if self._isActiveNode() or self._clicks.existing is None:
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)
            setActivePlaceNode(className, nodeId)
        interaction.SetPlaceModePersistence(persistence)
        interaction.SetSaveWithScene(True)
        self._clicks.remove()

    def _isActiveNode(self) -> bool:
        node = self._clicks.existing
        return node is not None and activePlaceNode()[1] == node.GetID()

    def _read(self) -> None:
        node, purpose = self._clicks.existing, self.purpose
        if purpose is None:
            return
        points = []
        for index in range(node.GetNumberOfControlPoints() if node else 0):
            pointId = node.GetNthControlPointID(index)
            isPlaced = node.GetNthControlPointPositionStatus(index) == node.PositionDefined
            if isPlaced and pointId not in self._seenIds:
                self._seenIds.add(pointId)
                # Removing it would shift the index by which Slicer knows the point under the mouse.
                node.SetNthControlPointVisibility(index, False)
                point = np.array(node.GetNthControlPointPositionWorld(index))
                points.append((point, node.GetNthControlPointAssociatedNodeID(index)))
        interaction = _interaction()
        isOver = interaction.GetCurrentInteractionMode() != interaction.Place or not self._isActiveNode()
        if isOver or (points and not interaction.GetPlaceModePersistence()):
            self.stop()
            self._onStopped()
        for point, backgroundId in points:
            self._onClick(purpose, point, backgroundId)


def _interaction() -> Any:
    return slicer.app.applicationLogic().GetInteractionNode()


def _prepare(node: Any) -> None:
    display = node.GetDisplayNode()
    display.SetGlyphType(display.Cross2D)
    display.SetSelectedColor(1.0, 1.0, 0.3)
    display.SetPointLabelsVisibility(False)
