"""The random walk as a Segment Editor effect: spheres, a live preview, then Apply."""

from dataclasses import replace
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.scene import views
from lesionlrt.scene.inputs import Inputs, WalkInputs, asPoint
from lesionlrt.scene.outlining import FitCache, Outline, Request, withSuggestedSpheres
from lesionlrt.scene.overlays import Surface
from lesionlrt.scene.scan import Scan
from lesionlrt.ui.controls import enableUnless, showValue
from lesionlrt.ui.deferred import Deferred
from lesionlrt.ui.effects import Tool
from lesionlrt.ui.handles import Handles
from lesionlrt.ui.jobs import Job, JobRunner
from lesionlrt.ui.spheres import Spheres, kFromStep, resized, stepFromK


class WalkTool(Tool):
    def __init__(self, effect: Any) -> None:
        self.jobs = JobRunner(self._showProgress)
        self._spheres = Spheres(self)
        self._center = Handles("LesionLRT centre", (1.0, 1.0, 0.3), "Cross2D", self)
        self._preview = Surface("LesionLRT preview", (1.0, 0.6, 0.1))
        self._fits = FitCache()
        self._showing = Deferred(self._show)
        self._sceneObservers = slicer.util.VTKObservationMixin()
        self._scan: Scan | None = None
        self._inputs: Inputs | None = None
        self._outline: Outline | None = None
        super().__init__(effect)
        self._show()

    def addOptions(self) -> None:
        self.kSlider = qt.QSlider(qt.Qt.Horizontal)
        self.kSlider.setRange(stepFromK(100), stepFromK(0.01))
        self.kSlider.toolTip = _("Tighter to the left, looser to the right. It needs no new solve.")
        self.effect.addLabeledOptionsWidget(_("Threshold k:"), self.kSlider)
        self.progressBar = qt.QProgressBar()
        self.effect.addOptionsWidget(self.progressBar)
        self._showProgress(None)
        self.cancelButton, self.applyButton = qt.QPushButton(_("Cancel")), qt.QPushButton(_("Apply"))
        self.cancelButton.toolTip = _("Remove the spheres and the preview.")
        self.applyButton.toolTip = _("Add the preview to the selected segment.")
        buttons = qt.QHBoxLayout()
        buttons.addWidget(self.cancelButton)
        buttons.addWidget(self.applyButton)
        self.effect.addOptionsWidget(buttons)
        self.kSlider.connect("valueChanged(int)", self._onKMoved)
        self.cancelButton.connect("clicked()", self.reset)
        self.applyButton.connect("clicked()", self.apply)

    @property
    def wantsClicks(self) -> bool:
        """Once there are spheres, clicks belong to their handles."""
        return self._scan is None

    @property
    def isBusy(self) -> bool:
        handles = (self._center, *self._spheres.handles.values())
        return self.jobs.isBusy or self._showing.isPending or any(h.isPending for h in handles)

    def onClick(self, scan: Scan, pointLocal: tuple[float, ...]) -> None:
        inputs = WalkInputs(pointLocal)
        frame = Request(scan, inputs).frame
        self._scan = scan
        scene = slicer.mrmlScene
        self._sceneObservers.removeObservers()
        self._sceneObservers.addObserver(scene, scene.StartCloseEvent, lambda _scene, _event: self.reset())

        def suggested(placed: Inputs) -> None:
            self._change(placed)
            self._showCenter()

        def unsuggested(_reason: str) -> None:
            self._inputs = inputs
            self.say(_("No lesion stands out here. Drag the spheres to fit it, or press Cancel."))
            self._showing.request()

        self.jobs.submit(Job(lambda _progress: withSuggestedSpheres(frame, inputs), suggested, unsuggested))

    def reset(self) -> None:
        super().reset()
        self.jobs.cancel()
        self._sceneObservers.removeObservers()
        self._scan = self._inputs = self._outline = None
        self._fits = FitCache()
        self._show()

    def apply(self) -> None:
        outline = self._outline
        try:
            if outline and self.addToSegment(outline):
                message = self.statusLabel.text
                self.reset()
                self.say(message)
        except SegmentationError as error:
            self.say(str(error))

    def _change(self, inputs: Inputs) -> None:
        assert self._scan is not None
        self._inputs, self._outline = inputs, None
        self._showing.request()
        try:
            request = Request(Scan(self._scan.node), inputs, self._fits)
        except SegmentationError as error:
            self._onRefused(str(error))
            return
        self.jobs.submit(Job(request.run, self._onOutlined, self._onRefused, self, request.fitKey))

    def _onOutlined(self, outline: Outline) -> None:
        self._preview.showMask(outline.patch, outline.scan.parent)
        # Apply waits for the outline of the spheres as they now are.
        self._outline = outline if outline.inputs is self._inputs else None
        self.say("\n".join(f"⚠ {warning}" for warning in outline.lesion.warnings))
        self._show()

    def _onRefused(self, message: str) -> None:
        self._preview.hide()
        self.say(message)

    def _onKMoved(self, step: int) -> None:
        if self._inputs:
            self._change(self._inputs.withSettings(k=kFromStep(step)))

    def _showProgress(self, fraction: float | None) -> None:
        self.progressBar.visible = fraction is not None
        self.progressBar.value = round(100 * (fraction or 0))

    def _show(self) -> None:
        scan, inputs, outline = self._scan, self._inputs, self._outline
        noSpheres = "" if inputs else _("Click the middle of a lesion first.")
        enableUnless(noSpheres, self.kSlider, self.cancelButton)
        enableUnless(noSpheres or ("" if outline else _("There is no preview yet.")), self.applyButton)
        if outline and not self.kSlider.sliderDown:
            showValue(self.kSlider, "value", stepFromK(outline.lesion.parameters["k"]))
        if scan and inputs:
            self._spheres.show(scan, inputs)
            self._center.show({("point", None): scan.worldFromLocal(inputs.point)})
        else:
            self._spheres.hide()
            self._center.hide()
            self._preview.hide()

    def onHandleGrabbed(self, key: Any) -> None:
        pass

    def onHandleMoved(self, key: Any, pointWorld: np.ndarray) -> None:
        scan, inputs = self._scan, self._inputs
        if not (scan and inputs):
            return
        try:
            if key[0] == "point":
                self._change(replace(inputs, point=asPoint(scan.localFromWorld(pointWorld))))
            else:
                self._change(resized(scan, inputs, key[0], pointWorld))
        except SegmentationError as error:
            self.say(str(error))

    def _showCenter(self) -> None:
        """Only the slices through the centre show the spheres' handles."""
        if self._scan and self._inputs:
            views.jumpTo(self._scan.worldFromLocal(self._inputs.point), self._scan.node)

    def onHandleReleased(self) -> None:
        self._showCenter()
        self._showing.request()

    def onHandleDeleted(self, key: Any) -> None:
        self._showing.request()
