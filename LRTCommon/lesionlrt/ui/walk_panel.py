"""RandomWalkLRT's panel."""

import math
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.scene import views
from lesionlrt.scene.dicom import firstScanOfPatient
from lesionlrt.scene.inputs import Inputs, WalkInputs
from lesionlrt.scene.outlining import Request, withSuggestedSpheres
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.table import Row
from lesionlrt.study import Threshold
from lesionlrt.ui.controls import enableUnless, showValue
from lesionlrt.ui.editing import Target
from lesionlrt.ui.handles import Handles
from lesionlrt.ui.jobs import Job
from lesionlrt.ui.panel import LesionPanel
from lesionlrt.ui.spheres import Spheres, kFromStep, stepFromK
from lesionlrt.ui.study_section import CurrentWalk, StudySection

_WEIGHTS = ("adaptive", "published")


class WalkPanel(LesionPanel):
    inputsType = WalkInputs
    placesRepeatedly = False

    def __init__(self, logic: Any, moduleUiPath: str) -> None:
        super().__init__(logic, moduleUiPath)
        self._spheres = Spheres(self.corrections)
        ui = self.ui
        self.saved.bind("Weights", ui.weightsSelector)
        self.saved.bind("Beta", ui.betaSpinBox)
        self.saved.bind("K", ui.newKSpinBox)
        ui.innerSpinBox.connect("valueChanged(double)", lambda mm: self.changeSettings(inner_radius_mm=mm))
        ui.outerSpinBox.connect("valueChanged(double)", lambda mm: self.changeSettings(outer_radius_mm=mm))
        self.connectSlider(ui.kSlider, lambda step: self.changeSettings(k=kFromStep(step)))
        ui.kSpinBox.connect("valueChanged(double)", lambda k: self.changeSettings(k=k))
        ui.automaticKCheckBox.connect("toggled(bool)", self._onAutomaticK)
        ui.outlineButton.connect("clicked()", lambda: self.changeSettings())
        self.study = StudySection(self._currentWalk, self._applyThreshold)
        ui.studyPlace.layout().addWidget(self.study.widget)

    def cleanup(self) -> None:
        super().cleanup()
        self.study.cleanup()

    def newSettings(self) -> dict[str, Any]:
        return {
            "weights": _WEIGHTS[self.saved.get("Weights")],
            "beta": self.saved.get("Beta") or None,
            "k": self.saved.get("K") or None,
        }

    def placingHint(self) -> str:
        return _("Click the middle of the lesion in a slice view.")

    def caliperNames(self) -> dict[str, str]:
        return {**super().caliperNames(), "extent_caliper": _("Largest extent")}

    def focusOf(self, row: Row) -> np.ndarray | None:
        # Only the slices through the centre show the spheres' handles.
        inputs = self.inputs
        return row.scan.worldFromLocal(inputs.point) if inputs and row.scan else super().focusOf(row)

    def allHandles(self) -> list[Handles]:
        return [*super().allHandles(), *self._spheres.handles.values()]

    def addLesion(self, scan: Scan, inputs: Inputs) -> None:
        scan.grid.index_inside(inputs.point)
        frame = scan.frameAround(inputs.point, inputs.reachMm)
        target = Target(scan.node)

        def place(placed: Inputs) -> bool:
            if target.isLost or scan.node is not self.volumeNode:
                return False
            target.draft = placed
            self.setTarget(target)
            views.jumpTo(scan.worldFromLocal(placed.point), scan.node)
            return True

        def suggested(placed: Inputs) -> None:
            if place(placed):
                self.change(placed)

        def unsuggested(_reason: str) -> None:
            if place(inputs):
                self.say(_("No lesion stands out here. Drag the spheres to fit it, or press Delete."))

        self.editing.jobs.submit(
            Job(lambda _progress: withSuggestedSpheres(frame, inputs), suggested, unsuggested)
        )

    def showMethod(self, scan: Scan | None, inputs: Inputs | None, whyNoInputs: str) -> None:
        ui, row = self.ui, self.selectedRow
        self.study.refresh()
        enableUnless(
            whyNoInputs, ui.innerSpinBox, ui.outerSpinBox, ui.kSlider, ui.kSpinBox, ui.automaticKCheckBox
        )
        ui.outlineButton.visible = bool(inputs and not row and not self.editing.jobs.isBusy)
        if not (scan and inputs):
            self.hideMethod()
            return
        self._spheres.show(scan, inputs)
        settings = inputs.settings
        showValue(ui.innerSpinBox, "value", settings["inner_radius_mm"])
        showValue(ui.outerSpinBox, "value", settings["outer_radius_mm"])
        showValue(ui.automaticKCheckBox, "checked", settings["k"] is None)
        k = settings["k"] or self._usedK()
        if not math.isclose(ui.kSpinBox.value, k, abs_tol=1e-4):
            showValue(ui.kSpinBox, "value", k)
        if not ui.kSlider.sliderDown:
            showValue(ui.kSlider, "value", stepFromK(k))

    def hideMethod(self) -> None:
        self._spheres.hide()

    def _currentWalk(self) -> CurrentWalk | None:
        row, inputs = self.selectedRow, self.inputs
        if not (row and row.scan and inputs):
            return None
        try:
            # The study has a thread of its own, and so its own copy of the cache.
            request = Request(row.scan, inputs.withSettings(k=None), self.workspace.fits.copy())
        except SegmentationError:
            return None
        scans = [other.scan.node for other in self.workspace.table.rows if other.scan]
        patient = firstScanOfPatient(row.scan.node, scans).GetName()
        return CurrentWalk(
            row.name, patient, lambda progress: (request.frame.volume, request.run(progress).fit)
        )

    def _applyThreshold(self, threshold: Threshold) -> None:
        self.saved.set("Weights", _WEIGHTS.index(threshold.weights))
        self.saved.set("Beta", threshold.beta or 0.0)
        self.saved.set("K", threshold.k)
        self.changeSettings(**self.newSettings())

    def _usedK(self) -> float:
        row = self.selectedRow
        return (row and row.record.parameters.get("k")) or 1.0

    def _onAutomaticK(self, isOn: bool) -> None:
        self.changeSettings(k=None if isOn else self._usedK())
