"""Outlines a nodule or another round lesion from one click."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

from lesionlrt.ui.module_widget import LesionModuleWidget


class BlobLRTSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Blob LRT Segment")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["LRTCommon"]
        parent.contributors = ["LesionLRT contributors"]
        parent.helpText = _(
            "<p>Choose a volume and click a lesion: it is outlined and measured at once. To correct it, "
            "drag its point, move the slider, or add include and exclude points. "
            "Sample Data has a synthetic lung to try.</p>"
            "<p>Research software, not a medical device. It measures, and never diagnoses.</p>"
        )
        parent.acknowledgementText = _(
            "After Okada, Akdemir and Krishnan, Blob segmentation using joint space-intensity likelihood "
            "ratio test: application to 3D tumor segmentation, CVPR 2005."
        )


class BlobLRTSegmentWidget(LesionModuleWidget):
    def createPanel(self, uiPath: str) -> Any:
        from lesionlrt.ui.blob_panel import BlobPanel

        return BlobPanel(BlobLRTSegmentLogic(), uiPath)


class BlobLRTSegmentLogic(ScriptedLoadableModuleLogic):
    def process(
        self,
        volumeNode: Any,
        fiducialNode: Any,
        segmentationNode: Any,
        *,
        method: str = "robust",
        polarity: str = "bright",
        diameterMm: float | None = None,
        looseness: float = 0.0,
        includeRas: Any = (),
        excludeRas: Any = (),
    ) -> list[str]:
        """Outline the lesion at each placed point, and return the segments' IDs in the points' order.

        The options are those of `lesionlrt.segment_blob`; points are in world coordinates. A repeated
        call reuses its segments, and never replaces a manual edit. A refusal raises
        `lesionlrt.SegmentationError` and changes nothing.
        """
        from lesionlrt.scene.inputs import BlobInputs
        from lesionlrt.scene.process import outlinePoints, placedPoints, storeOutlines

        settings = {"method": method, "polarity": polarity, "diameter_mm": diameterMm, "looseness": looseness}
        indices = placedPoints(fiducialNode)
        outlines = outlinePoints(
            volumeNode, fiducialNode, indices, BlobInputs, settings, includeRas, excludeRas
        )
        return storeOutlines(outlines, segmentationNode)


class BlobLRTSegmentTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_logicOutlinesANodule(self) -> None:
        from lesionlrt.ui import self_checks

        volumeNode, points, segmentationNode, known = self_checks.sampleInputs("Synthetic lung")
        (segmentId,) = BlobLRTSegmentLogic().process(volumeNode, points, segmentationNode)
        self.assertGreater(self_checks.diceOf(segmentationNode, segmentId, volumeNode, known), 0.8)

    def test_panelOutlinesANoduleAndUndoesIt(self) -> None:
        from lesionlrt.ui import self_checks

        self.assertGreater(self_checks.diceOfPanel("BlobLRTSegment", "Synthetic lung"), 0.8)
