"""What the two modules' panels have in common: the scan, the selected lesion, and their life cycle."""

from __future__ import annotations

import os
from typing import Any, ClassVar

import numpy as np
import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.lesion import THICK_SLICE_MM
from lesionlrt.scene import views
from lesionlrt.scene.inputs import Inputs, asPoint
from lesionlrt.scene.lesions import SceneLesion
from lesionlrt.scene.nodes import nodesOfClass
from lesionlrt.scene.outlining import Outline
from lesionlrt.scene.overlays import Calipers
from lesionlrt.scene.readings import scanOf
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.table import Row
from lesionlrt.ui.active_scan import ActiveScan
from lesionlrt.ui.controls import SavedControls, enableUnless, showValue
from lesionlrt.ui.corrections import Corrections
from lesionlrt.ui.details_section import DetailsSection
from lesionlrt.ui.editing import Editing, Target
from lesionlrt.ui.handles import Handles
from lesionlrt.ui.placement import Placement
from lesionlrt.ui.segmentation_section import SegmentationSection
from lesionlrt.ui.summary import measurementsText
from lesionlrt.ui.table_section import TableSection
from lesionlrt.ui.workspace import sharedWorkspace

_PARAMETER_FORMAT = "1"


class LesionPanel:
    """Every change requests one `_show`, which draws the widgets and the overlays from the scene."""

    inputsType: ClassVar[type[Inputs]]
    placesRepeatedly: ClassVar[bool]

    def __init__(self, logic: Any, moduleUiPath: str) -> None:
        self.logic, self.workspace = logic, sharedWorkspace()
        self.widget, self.ui = _loadWidgets(moduleUiPath)
        self.target: Target | None = None
        self._isEntered = False
        self._message = ""
        self._observers = slicer.util.VTKObservationMixin()
        self._activeScan = ActiveScan(self.ui.volumeSelector, self.parameterNode, self.refresh)
        self._calipers = Calipers()
        self.editing = Editing(self.workspace, self)
        self.placement = Placement(self._onClick, self.refresh)
        self.saved = SavedControls(self.parameterNode, self.refresh)
        self.corrections = Corrections(self)
        self._table, self._details = TableSection(self), DetailsSection(self)
        self._segmentations = SegmentationSection(self)
        self._connect()

    def _connect(self) -> None:
        ui = self.ui
        self._placeButtons = {
            "lesion": ui.placeButton,
            "includes": ui.includeButton,
            "excludes": ui.excludeButton,
        }
        for purpose, button in self._placeButtons.items():
            button.connect(
                "toggled(bool)", lambda isOn, purpose=purpose: self._place(purpose if isOn else None)
            )
        ui.clearPointsButton.connect("clicked()", self.corrections.clear)
        ui.undoButton.connect("clicked()", lambda: self._undo(redo=False))
        ui.redoButton.connect("clicked()", lambda: self._undo(redo=True))
        ui.deleteButton.connect("clicked()", self.deleteSelected)
        ui.cancelButton.connect("clicked()", self._onCancel)
        ui.applySettingsButton.connect("clicked()", lambda: self.changeSettings(**self.newSettings()))
        self.saved.bind("ShowCalipers", ui.calipersCheckBox)
        self.showProgress(None)

    # What a method's panel supplies

    def newSettings(self) -> dict[str, Any]:
        """The settings that a new lesion starts with."""
        raise NotImplementedError

    def addLesion(self, scan: Scan, inputs: Inputs) -> None:
        raise NotImplementedError

    def showMethod(self, scan: Scan | None, inputs: Inputs | None, whyNoInputs: str) -> None:
        raise NotImplementedError

    def hideMethod(self) -> None:
        raise NotImplementedError

    def acceptsNew(self, outline: Outline) -> bool:
        return True

    def placingHint(self) -> str:
        raise NotImplementedError

    def focusOf(self, row: Row) -> np.ndarray | None:
        """Where the views go when the selected lesion's row is clicked."""
        return row.reading.focusWorld

    def allHandles(self) -> list[Handles]:
        return list(self.corrections.handles.values())

    # Life cycle

    def enter(self) -> None:
        if self._isEntered:
            return
        self._isEntered = True
        scene = slicer.mrmlScene
        self._observers.addObserver(scene, scene.StartCloseEvent, self._letGo)
        self._observers.addObserver(scene, scene.StartImportEvent, self._letGo)
        self.workspace.listeners.append(self._show)
        self.workspace.update()

    def exit(self) -> None:
        if not self._isEntered:
            return
        self._isEntered = False
        self.workspace.listeners.remove(self._show)
        self._observers.removeObservers()
        self._letGo()

    def cleanup(self) -> None:
        self.exit()

    def _letGo(self, *_eventArguments: object) -> None:
        self.editing.cancel()
        self.placement.stop()
        self.corrections.hide()
        self._calipers.hide()
        self.hideMethod()
        self._activeScan.letGo()
        self._table.forget()
        self.target = None
        self._message = ""

    # State

    def parameterNode(self) -> Any:
        node = self.logic.getParameterNode()
        node.SetParameter("Format", _PARAMETER_FORMAT)
        return node

    @property
    def volumeNode(self) -> Any:
        return self._activeScan.node

    @property
    def scan(self) -> Scan | None:
        return scanOf(self.volumeNode)

    @property
    def selectedRow(self) -> Row | None:
        isPresent = self.target and not self.target.isLost
        return self.workspace.table.rowOf(self.target.lesion) if self.target and isPresent else None

    @property
    def inputs(self) -> Inputs | None:
        """Those of the selected lesion, if this panel can change them."""
        inputs = self.target.inputs if self.target else None
        return inputs if isinstance(inputs, self.inputsType) else None

    @property
    def isBusy(self) -> bool:
        """Whether a click, a drag or a computation has yet to reach the table."""
        inHand = self.placement.isPending or any(handles.isPending for handles in self.allHandles())
        return inHand or self.editing.jobs.isBusy or self.workspace.updating.isPending

    # Actions

    def refresh(self) -> None:
        self.workspace.updating.request()

    def say(self, message: str) -> None:
        self._message = message
        self.refresh()

    def showProgress(self, fraction: float | None) -> None:
        self.ui.progressFrame.visible = fraction is not None
        self.ui.progressBar.value = round(100 * (fraction or 0))

    def select(self, lesion: SceneLesion | None, jump: bool = False) -> None:
        lesion = lesion if lesion and lesion.exists else None
        if not (self.target and lesion and self.target.lesion == lesion):
            self.setTarget(Target(lesion.volumeNode, lesion) if lesion else None)
        if lesion:
            self._activeScan.use(lesion.volumeNode)
        row = self.workspace.table.rowOf(lesion)
        if jump and row and (focus := self.focusOf(row)) is not None:
            views.jumpTo(focus, row.lesion.volumeNode)
        self.refresh()

    def setTarget(self, target: Target | None) -> None:
        self.target = target
        if self.placement.purpose in ("includes", "excludes"):
            self.placement.stop()
        lesion = target.lesion if target else None
        parameters = self.parameterNode()
        parameters.SetNodeReferenceID("SelectedSegmentation", lesion and lesion.segmentationNode.GetID())
        parameters.SetParameter("SelectedSegment", lesion.segmentId if lesion else "")
        self.say("")

    def change(self, inputs: Inputs) -> None:
        if self.target:
            self.editing.change(self.target, inputs)

    def changeSettings(self, **settings: Any) -> None:
        if inputs := self.inputs:
            self.change(inputs.withSettings(**settings))

    def deleteSelected(self) -> None:
        if self.target and self.target.lesion is None:
            self.editing.cancel()
            self.setTarget(None)
        elif row := self.selectedRow:
            self.editing.delete(row.lesion)

    def connectSlider(self, slider: Any, onMoved: Any) -> None:
        slider.connect("sliderPressed()", self.editing.beginGesture)
        slider.connect("valueChanged(int)", onMoved)
        slider.connect("sliderReleased()", self.editing.endGesture)

    def segmentationFor(self, volumeNode: Any) -> Any:
        return self._segmentations.nodeFor(volumeNode)

    def onCreated(self, target: Target, outline: Outline) -> None:
        assert target.lesion is not None
        self._segmentations.onLesionAdded(target.lesion)
        if target.volumeNode is self.volumeNode:
            self.setTarget(target)

    def _place(self, purpose: str | None) -> None:
        self.placement.stop()
        if purpose:
            self.placement.start(purpose, repeat=purpose == "lesion" and self.placesRepeatedly)
        self.say("")

    def _onClick(self, purpose: str, pointWorld: np.ndarray, backgroundId: str) -> None:
        self.say("")
        if purpose == "lesion":
            self._activeScan.use(views.clickedVolume(self.volumeNode, backgroundId))
        try:
            scan = Scan(self.volumeNode)
            if purpose == "lesion":
                self.addLesion(
                    scan, self.inputsType(asPoint(scan.localFromWorld(pointWorld)), self.newSettings())
                )
            else:
                self.corrections.add(purpose, pointWorld)
        except SegmentationError as error:
            self.say(str(error))

    def _undo(self, redo: bool) -> None:
        lesion = self.editing.undo(redo)
        if self.target:
            self.target.draft = None
        self.select(lesion or (self.target.lesion if self.target else None))

    def _onCancel(self) -> None:
        self.editing.cancel()
        if self.target and self.target.lesion:
            self.target.draft = None
        self.say(_("Cancelled. No segment was changed."))

    # Drawing

    def _show(self) -> None:
        with slicer.util.RenderBlocker():
            if self._activeScan.follow():
                self._readyMouse()
            self._restoreTarget()
            self._showLesions()

    def _readyMouse(self) -> None:
        """On a scan that has no lesion yet, the next click outlines one."""
        volumeNode = self.volumeNode
        if self.placement.purpose != "lesion" or self.scan is None:
            self.placement.stop()
        hasLesions = any(row.scan and row.scan.node is volumeNode for row in self.workspace.table.rows)
        isInHand = self.placement.purpose or self.editing.jobs.isBusy
        if self.scan and not (hasLesions or isInHand):
            self.placement.start("lesion", repeat=self.placesRepeatedly)

    def _restoreTarget(self) -> None:
        if self.target is None:
            parameters = self.parameterNode()
            node = parameters.GetNodeReference("SelectedSegmentation")
            lesion = SceneLesion(node, parameters.GetParameter("SelectedSegment"))
            if node and lesion.exists:
                self.target = Target(lesion.volumeNode, lesion)
        target = self.target
        if target and (target.isLost or target.volumeNode not in (None, self.volumeNode)):
            message = self._message
            self.setTarget(None)
            self._message = message

    def _showLesions(self) -> None:
        ui, rows = self.ui, self.workspace.table.rows
        scan, row, inputs = self.scan, self.selectedRow, self.inputs
        self.saved.show()
        self._table.show(rows, row)
        self._details.show(rows, row)
        self._segmentations.show(row)
        ui.measurementsLabel.text = measurementsText(row) if row else ""
        ui.warningsLabel.text = "\n".join(f"⚠ {warning}" for warning in row.warnings) if row else ""
        ui.statusLabel.text = self._message or self._hint()
        showValue(ui.statusLabel, "styleSheet", "font-weight: bold;" if self._message else "")
        ui.measurementsLabel.visible = row is not None
        ui.warningsLabel.visible = bool(row and row.warnings)

        noTarget = "" if self.target else _("Click a lesion, or select one in the table.")
        whyNoInputs = "" if inputs else noTarget or _("This module did not outline it, or its scan is gone.")
        hasPoints = inputs and (inputs.includes or inputs.excludes)
        history = self.workspace.history
        enableUnless("" if scan else _("Choose a volume first."), ui.placeButton)
        enableUnless(whyNoInputs, ui.includeButton, ui.excludeButton, ui.applySettingsButton)
        enableUnless(whyNoInputs or ("" if hasPoints else _("It has no such points.")), ui.clearPointsButton)
        enableUnless(noTarget, ui.deleteButton)
        enableUnless("" if history.nextStep() else _("There is nothing to undo."), ui.undoButton)
        enableUnless("" if history.nextStep(redo=True) else _("There is nothing to redo."), ui.redoButton)
        for purpose, button in self._placeButtons.items():
            showValue(button, "checked", purpose == self.placement.purpose)

        if scan:
            self.corrections.show(scan, rows)
        else:
            self.corrections.hide()
        self._calipers.show(
            row.reading if row and self.saved.get("ShowCalipers") else None, self.caliperNames()
        )
        self.showMethod(scan, inputs, whyNoInputs)

    def caliperNames(self) -> dict[str, str]:
        return {"long_caliper": _("Long diameter"), "short_caliper": _("Short diameter")}

    def _hint(self) -> str:
        if self.volumeNode is None:
            hasVolumes = nodesOfClass("vtkMRMLScalarVolumeNode")
            return _("Choose a volume.") if hasVolumes else _("Load a scan, or a sample from Sample Data.")
        if self.placement.purpose == "lesion":
            scan = self.scan
            thicknessMm = scan.grid.spacing_mm.max() if scan else 0
            thick = _("Its slices are {mm:.2g} mm thick, so volumes will be less precise.").format(
                mm=thicknessMm
            )
            return f"{self.placingHint()} {thick}" if thicknessMm >= THICK_SLICE_MM else self.placingHint()
        if self.placement.purpose == "includes":
            return _("Click tissue that belongs to the lesion.")
        if self.placement.purpose == "excludes":
            return _("Click where the outline has leaked.")
        try:
            Scan(self.volumeNode)
        except SegmentationError as error:
            return str(error)
        if self.inputs:
            return _("Drag a point to move it. To remove one, hover over it and press the Delete key.")
        return _("Press Add lesion, then click in a view.")


def _loadWidgets(moduleUiPath: str) -> tuple[Any, Any]:
    """The shared frame, with the three parts of the module's own form in their places."""
    commonFolder = os.path.dirname(slicer.util.modulePath("LRTCommon"))
    widget = slicer.util.loadUI(os.path.join(commonFolder, "Resources", "UI", "LesionLRTPanel.ui"))
    own = slicer.util.loadUI(moduleUiPath)
    frame, parts = slicer.util.childWidgetVariables(widget), slicer.util.childWidgetVariables(own)
    frame.advancedPlace.layout().addWidget(own)
    frame.clickPlace.layout().addWidget(parts.clickOptions)
    frame.correctionsPlace.layout().addWidget(parts.corrections)
    return widget, slicer.util.childWidgetVariables(widget)
