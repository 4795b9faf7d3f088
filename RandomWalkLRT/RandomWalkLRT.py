"""Outlines a lesion that lies between two spheres."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

from lesionlrt.errors import InputError
from lesionlrt.ui.module_widget import LesionModuleWidget


class RandomWalkLRT(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Random Walk LRT")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["LRTCommon", "Plots"]
        parent.contributors = ["LesionLRT contributors"]
        parent.helpText = _(
            "<p>Choose a volume and click the middle of a lesion. Drag the green handle so that the "
            "inner sphere holds only lesion, and the blue one so that the outer sphere holds all of it. "
            "Exclude points stop a leak. Sample Data has a synthetic jaw to try.</p>"
            "<p>Research software, not a medical device. It measures, and never diagnoses.</p>"
        )
        parent.acknowledgementText = _(
            "After Rysavy, Flores, Enciso and Okada, Classifiability criteria for refining of random walks "
            "segmentation, ICPR 2008."
        )


class RandomWalkLRTWidget(LesionModuleWidget):
    def createPanel(self, uiPath: str) -> Any:
        from lesionlrt.ui.walk_panel import WalkPanel

        return WalkPanel(RandomWalkLRTLogic(), uiPath)


class RandomWalkLRTLogic(ScriptedLoadableModuleLogic):
    def process(
        self,
        volumeNode: Any,
        fiducialNode: Any,
        innerRadiusMm: float,
        outerRadiusMm: float,
        segmentationNode: Any,
        k: float | None = None,
        *,
        pointIndex: int | None = None,
        weights: str = "adaptive",
        beta: float | None = None,
        includeRas: Any = (),
        excludeRas: Any = (),
    ) -> str:
        """Outline the lesion between two spheres about a point, and return its segment's ID.

        `pointIndex` picks one of several points. The options are those of `lesionlrt.random_walk`; points
        are in world coordinates. It returns when the solve is done, and never replaces a manual edit. A
        refusal raises `lesionlrt.SegmentationError` and changes nothing.
        """
        from lesionlrt.scene.inputs import WalkInputs
        from lesionlrt.scene.process import outlinePoints, placedPoints, storeOutlines

        placed = placedPoints(fiducialNode)
        indices = placed if pointIndex is None else [index for index in placed if index == pointIndex]
        if len(indices) != 1:
            raise InputError(f"The spheres need one centre. Give pointIndex, as one of {placed}.")
        radii = {"inner_radius_mm": innerRadiusMm, "outer_radius_mm": outerRadiusMm}
        settings = {**radii, "weights": weights, "beta": beta, "k": k}
        outlines = outlinePoints(
            volumeNode, fiducialNode, indices, WalkInputs, settings, includeRas, excludeRas
        )
        return storeOutlines(outlines, segmentationNode)[0]


class RandomWalkLRTTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_logicOutlinesAJawLesion(self) -> None:
        from lesionlrt.ui import self_checks

        volumeNode, points, segmentationNode, known = self_checks.sampleInputs("Synthetic jaw")
        radii = known.inner_radius_mm, known.outer_radius_mm
        segmentId = RandomWalkLRTLogic().process(volumeNode, points, *radii, segmentationNode)
        self.assertGreater(self_checks.diceOf(segmentationNode, segmentId, volumeNode, known), 0.8)

    def test_panelOutlinesAJawLesionAndUndoesIt(self) -> None:
        from lesionlrt.ui import self_checks

        self.assertGreater(self_checks.diceOfPanel("RandomWalkLRT", "Synthetic jaw"), 0.7)
