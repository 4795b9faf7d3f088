"""BlobLRTSegment's panel."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from lesionlrt.blob import METHODS, POLARITIES
from lesionlrt.errors import SegmentationError
from lesionlrt.scene import views
from lesionlrt.scene.inputs import BlobInputs, Inputs
from lesionlrt.scene.lesions import SceneLesion
from lesionlrt.scene.outlining import Outline, Request
from lesionlrt.scene.overlays import MapOverlay, Surface
from lesionlrt.scene.process import outlinePoints, placedPoints, storeOutlines
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.transforms import applyMatrix
from lesionlrt.ui.controls import enableUnless, showValue
from lesionlrt.ui.editing import Target
from lesionlrt.ui.jobs import Job
from lesionlrt.ui.panel import LesionPanel

SLIDER_STEPS = 100


class BlobPanel(LesionPanel):
    inputsType = BlobInputs
    placesRepeatedly = True

    def __init__(self, logic: Any, moduleUiPath: str) -> None:
        super().__init__(logic, moduleUiPath)
        self._ellipsoid = Surface("LesionLRT fitted ellipsoid", (0.35, 0.7, 1.0))
        self._map = MapOverlay("LesionLRT likelihood")
        self._fitShown: Any = None
        ui = self.ui
        self.saved.bind("Polarity", ui.polaritySelector)
        self.saved.bind("Method", ui.methodSelector)
        self.saved.bind("DiameterMm", ui.diameterSpinBox)
        self.saved.bind("ShowEllipsoid", ui.ellipsoidCheckBox)
        self.connectSlider(
            ui.loosenessSlider, lambda step: self.changeSettings(looseness=step / SLIDER_STEPS)
        )
        self.saved.bind("LikelihoodMap", ui.mapSelector)
        ui.pointsSelector.setMRMLScene(slicer.mrmlScene)
        ui.pointsSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.refresh)
        ui.segmentPointsButton.connect("clicked()", self._segmentPoints)

    def newSettings(self) -> dict[str, Any]:
        method = METHODS[self.saved.get("Method")]
        return {
            "polarity": POLARITIES[self.saved.get("Polarity")],
            "method": method,
            "diameter_mm": None if method == "published" else self.saved.get("DiameterMm") or None,
        }

    def placingHint(self) -> str:
        return _("Click each lesion in a slice view. Right-click when you have finished.")

    def addLesion(self, scan: Scan, inputs: Inputs) -> None:
        self.editing.change(Target(scan.node), inputs)

    def acceptsNew(self, outline: Outline) -> bool:
        """A click in a lesion that is outlined already, as the second of a double click is, selects it."""
        scan, inputs = outline.scan, outline.inputs
        voxel = tuple(slice(n, n + 1) for n in scan.grid.nearest_voxel(scan.grid.index_inside(inputs.point)))
        for row in self.workspace.table.rows:
            isComparable = row.scan and row.scan.node is scan.node and row.record.method == inputs.method
            if isComparable and row.reading.mask and row.reading.mask.mask_in(voxel).any():
                self.placement.stop()
                self.select(row.lesion)
                message = _("That is inside {name}, now selected. Drag its point, or correct it below.")
                self.say(message.format(name=row.name))
                return False
        return True

    def onCreated(self, target: Target, outline: Outline) -> None:
        super().onCreated(target, outline)
        if target is self.target:
            views.jumpTo(outline.scan.worldFromLocal(outline.inputs.point), outline.scan.node)

    def showMethod(self, scan: Scan | None, inputs: Inputs | None, whyNoInputs: str) -> None:
        ui = self.ui
        showValue(
            ui.loosenessSlider, "value", round(SLIDER_STEPS * inputs.settings["looseness"]) if inputs else 0
        )
        enableUnless(whyNoInputs, ui.loosenessSlider, ui.mapSelector)
        isPublished = self.newSettings()["method"] == "published"
        enableUnless(_("The published method has fixed scales.") if isPublished else "", ui.diameterSpinBox)
        noList = "" if ui.pointsSelector.currentNode() else _("Choose a point list above.")
        enableUnless(noList or ("" if scan else _("Choose a volume first.")), ui.segmentPointsButton)

        wanted = self.saved.get("ShowEllipsoid"), self.saved.get("LikelihoodMap")
        if not (scan and inputs and any(wanted)):
            self.hideMethod()
        elif self.target and not self.target.draft and self._fitShown != (scan.stamp, inputs, wanted):
            self._fitShown = scan.stamp, inputs, wanted
            try:
                request = Request(scan, inputs, self.workspace.fits)
            except SegmentationError:
                return
            self.editing.jobs.submit(Job(request.run, self._showFit, self.say, subject=self._ellipsoid))

    def hideMethod(self) -> None:
        self._fitShown = None
        self._ellipsoid.hide()
        self._map.hide()

    def _showFit(self, outline: Outline) -> None:
        if self._fitShown is None or not outline.scan.node.GetScene():
            return
        toLocal, parent, fit = outline.frame.toLocal, outline.scan.parent, outline.fit
        if self.saved.get("ShowEllipsoid"):
            axes = np.dot(toLocal[:3, :3], fit.ellipsoid_axes_ras)
            self._ellipsoid.showEllipsoid(applyMatrix(toLocal, fit.center_ras), axes, parent)
        else:
            self._ellipsoid.hide()
        maps = list(fit.likelihood_maps().values())
        if index := self.saved.get("LikelihoodMap"):
            self._map.show(maps[index - 1], toLocal, outline.scan)
        else:
            self._map.hide()

    def _segmentPoints(self) -> None:
        volumeNode, points = self.volumeNode, self.ui.pointsSelector.currentNode()
        try:
            with slicer.util.WaitCursor():
                outlines = outlinePoints(
                    volumeNode, points, placedPoints(points), BlobInputs, self.newSettings()
                )
                node = self.segmentationFor(volumeNode)
                segmentIds = storeOutlines(outlines, node, self.workspace.history)
        except SegmentationError as error:
            self.say(str(error))
            return
        self.placement.stop()
        self.workspace.update()
        self.select(SceneLesion(node, segmentIds[-1]), jump=True)
