"""What the two Segment Editor effects do. They write through the editor, and so obey its masking."""

from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from lesionlrt.blob import POLARITIES
from lesionlrt.errors import SegmentationError
from lesionlrt.files.segment_tags import TERMINOLOGY, TERMINOLOGY_TAG
from lesionlrt.scene.inputs import BlobInputs, asPoint
from lesionlrt.scene.labelmaps import labelmapOf, patchFor
from lesionlrt.scene.lesions import SceneLesion, tagOf
from lesionlrt.scene.outlining import Outline, Request
from lesionlrt.scene.scan import Scan
from lesionlrt.ui.controls import showValue
from lesionlrt.ui.workspace import sharedWorkspace

# The code of the type that Slicer gives a segment until the user chooses one.
_UNCHOSEN_TYPE = "~SCT^85756007^Tissue~SCT^85756007^Tissue~"


class Tool:
    """The options and actions of one effect in one editor."""

    def __init__(self, effect: Any) -> None:
        self.effect = effect
        self.statusLabel = qt.QLabel()
        self.statusLabel.wordWrap = True
        self.statusLabel.textFormat = qt.Qt.PlainText
        self.addOptions()
        effect.addOptionsWidget(self.statusLabel)

    def addOptions(self) -> None:
        raise NotImplementedError

    def onClick(self, scan: Scan, pointLocal: tuple[float, ...]) -> None:
        raise NotImplementedError

    @property
    def wantsClicks(self) -> bool:
        return True

    def showParameters(self) -> None:
        """The editor's parameter node has changed."""

    def reset(self) -> None:
        self.say("")

    def say(self, message: str) -> None:
        self.statusLabel.text = message

    def clickAt(self, pointWorld: np.ndarray) -> None:
        self.say("")
        try:
            scan = Scan(self.effect.parameterSetNode().GetSourceVolumeNode())
            self.onClick(scan, asPoint(scan.localFromWorld(pointWorld)))
        except SegmentationError as error:
            self.say(str(error))

    def addToSegment(self, outline: Outline) -> bool:
        """One step of the editor's undo. False if there is no segment to add to."""
        editorNode = self.effect.parameterSetNode()
        node, segmentId = editorNode.GetSegmentationNode(), editorNode.GetSelectedSegmentID()
        lesion = SceneLesion(node, segmentId)
        if not (node and segmentId and lesion.segment):
            self.say(_("Add a segment first."))
            return False
        if not self.effect.confirmCurrentSegmentVisible():
            return False
        patch, gridWarnings = patchFor(node, outline.scan, outline.patch)
        before = lesion.patch
        self.effect.saveStateForUndo()
        adding = slicer.qSlicerSegmentEditorAbstractEffect.ModificationModeAdd
        self.effect.modifySelectedSegmentByLabelmap(labelmapOf(patch), adding)
        if lesion.patch.fingerprint == before.fingerprint:
            self.say(_("Nothing was added: the segment holds this already, or masking forbids it."))
            return True
        # A segment that held something else is more than this lesion, and keeps what it says of itself.
        if before.isEmpty:
            lesion.describe(outline, patch, gridWarnings)
            terminology = tagOf(lesion.segment, TERMINOLOGY_TAG)
            if not terminology or _UNCHOSEN_TYPE in terminology:
                lesion.segment.SetTag(TERMINOLOGY_TAG, TERMINOLOGY)
            sharedWorkspace().updating.request()
        self.say("\n".join(f"⚠ {warning}" for warning in (*outline.lesion.warnings, *gridWarnings)))
        return True


class BlobTool(Tool):
    def addOptions(self) -> None:
        self.polaritySelector = qt.QComboBox()
        self.polaritySelector.addItems(
            [_("Brighter than its surroundings"), _("Darker than its surroundings")]
        )
        self.polaritySelector.toolTip = _("Nodules and PET uptake are bright. Cysts and lucencies are dark.")
        self.effect.addLabeledOptionsWidget(_("Lesion is:"), self.polaritySelector)
        self.loosenessSlider = qt.QSlider(qt.Qt.Horizontal)
        self.loosenessSlider.setRange(-100, 100)
        self.loosenessSlider.toolTip = _(
            "Tighter to the left, looser to the right. Applies to the next click."
        )
        self.effect.addLabeledOptionsWidget(_("Looseness:"), self.loosenessSlider)
        self.polaritySelector.connect("currentIndexChanged(int)", lambda n: self._save("Polarity", n))
        self.loosenessSlider.connect("valueChanged(int)", lambda n: self._save("LoosenessPercent", n))

    def _save(self, name: str, value: int) -> None:
        self.effect.setParameter(name, value)

    def _saved(self, name: str) -> int:
        return self.effect.integerParameter(name) if self.effect.parameterDefined(name) else 0

    def showParameters(self) -> None:
        showValue(self.polaritySelector, "currentIndex", self._saved("Polarity"))
        showValue(self.loosenessSlider, "value", self._saved("LoosenessPercent"))

    def onClick(self, scan: Scan, pointLocal: tuple[float, ...]) -> None:
        settings = {
            "polarity": POLARITIES[self._saved("Polarity")],
            "looseness": self._saved("LoosenessPercent") / 100,
        }
        self.addToSegment(Request(scan, BlobInputs(pointLocal, settings)).run())
