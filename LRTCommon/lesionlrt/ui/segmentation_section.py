"""Where new lesions go, and the ways from the panel to Slicer's other tools for segmentations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.scene import views
from lesionlrt.scene.labelmaps import requireWritable
from lesionlrt.scene.lesions import SceneLesion, segmentsOf
from lesionlrt.scene.nodes import isSceneBusy
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.table import Row
from lesionlrt.ui.controls import enableUnless, showNode

if TYPE_CHECKING:
    from lesionlrt.ui.panel import LesionPanel

_SURFACE = "Closed surface"


class SegmentationSection:
    def __init__(self, panel: LesionPanel) -> None:
        self._panel, self._ui = panel, panel.ui
        ui = self._ui
        ui.segmentationSelector.setMRMLScene(slicer.mrmlScene)
        ui.segmentationSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._onChosen)
        ui.segmentationSelector.connect("nodeAboutToBeRemoved(vtkMRMLNode*)", self._onAboutToBeRemoved)
        ui.adoptButton.connect("clicked()", self._adopt)
        ui.paintButton.connect("clicked()", self._paint)
        panel.saved.bind("Show3D", ui.show3DCheckBox)
        ui.show3DCheckBox.connect("toggled(bool)", self._show3D)

    def _chosenFor(self, volumeNode: Any) -> Any:
        """A choice holds for the scan that it was made for, so that two scans' lesions never mix unasked."""
        parameters = self._panel.parameterNode()
        isForThisScan = volumeNode and parameters.GetNodeReference("SegmentationVolume") is volumeNode
        return parameters.GetNodeReference("Segmentation") if isForThisScan else None

    def nodeFor(self, volumeNode: Any) -> Any:
        return self._chosenFor(volumeNode) or views.ownSegmentation(volumeNode) or self._new(volumeNode)

    def _new(self, volumeNode: Any) -> Any:
        node = views.newOwnSegmentation(volumeNode)
        views.showOutlinesOnTheirScans()
        return node

    def onLesionAdded(self, lesion: SceneLesion) -> None:
        node = lesion.segmentationNode
        if lesion.volumeNode in views.shownVolumes():
            node.GetDisplayNode().SetVisibility(True)
        # Later segments get a surface if the first has one.
        if node.GetSegmentation().GetNumberOfSegments() == 1 and self._panel.saved.get("Show3D"):
            node.CreateClosedSurfaceRepresentation()

    def show(self, row: Row | None) -> None:
        ui, volumeNode = self._ui, self._panel.volumeNode
        chosen = self._chosenFor(volumeNode)
        showNode(ui.segmentationSelector, chosen)
        noVolume = "" if volumeNode else _("Choose a volume first.")
        enableUnless(noVolume, ui.segmentationSelector)
        enableUnless(noVolume or ("" if chosen else _("Choose a segmentation above.")), ui.adoptButton)
        enableUnless("" if row and row.scan else _("Select a lesion that lies in a scan."), ui.paintButton)

    def _onChosen(self, node: Any) -> None:
        volumeNode = None if isSceneBusy() else self._panel.volumeNode
        if volumeNode is None:
            return
        parameters = self._panel.parameterNode()
        parameters.SetNodeReferenceID("Segmentation", node.GetID() if node else None)
        parameters.SetNodeReferenceID("SegmentationVolume", volumeNode.GetID())
        self._panel.refresh()

    def _onAboutToBeRemoved(self, node: Any) -> None:
        """The selector would move on to a neighbour, which nobody chose."""
        if node is self._ui.segmentationSelector.currentNode():
            self._ui.segmentationSelector.setCurrentNode(None)

    def _adopt(self) -> None:
        panel = self._panel
        node = self._chosenFor(panel.volumeNode)
        try:
            scan = Scan(panel.volumeNode)
            requireWritable(node)
            segments = [
                segment
                for segment in segmentsOf(node)
                if not (segment.exists and segment.record.uid and segment.volumeNode)
                and not segment.patch.isEmpty
            ]
            if segments:
                with panel.workspace.history.action(segments):
                    for segment in segments:
                        segment.adopt(scan)
            panel.say(_("Segments added to the table: {count}.").format(count=len(segments)))
        except SegmentationError as error:
            panel.say(str(error))

    def _show3D(self, isOn: bool) -> None:
        for node in {row.lesion.segmentationNode for row in self._panel.workspace.table.rows}:
            if isOn:
                node.CreateClosedSurfaceRepresentation()
            elif node.GetSegmentation().GetSourceRepresentationName() != _SURFACE:
                node.RemoveClosedSurfaceRepresentation()

    def _paint(self) -> None:
        row = self._panel.selectedRow
        if not (row and row.scan):
            return
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(row.lesion.segmentationNode)
        editor.setSourceVolumeNode(row.scan.node)
        editor.setCurrentSegmentID(row.lesion.segmentId)
        slicer.util.selectModule("SegmentEditor")
