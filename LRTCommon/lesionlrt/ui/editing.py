"""Making and correcting lesions: computes off the main thread, writes one undo step an action."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.scene.inputs import Inputs
from lesionlrt.scene.lesions import SceneLesion
from lesionlrt.scene.outlining import Outline, Request
from lesionlrt.scene.readings import scanOf
from lesionlrt.scene.scan import Scan
from lesionlrt.ui.controls import confirm
from lesionlrt.ui.jobs import Job, JobRunner
from lesionlrt.ui.workspace import Workspace


@dataclass(eq=False)
class Target:
    """A lesion being worked on. `draft` holds inputs that are shown but have no stored outline yet."""

    volumeNode: Any
    lesion: SceneLesion | None = None
    draft: Inputs | None = None
    # The edited outline that the user has agreed to give up.
    expendable: str = ""

    @property
    def isLost(self) -> bool:
        hasScan = self.volumeNode is None or bool(self.volumeNode.GetScene())
        return not hasScan or (self.lesion is not None and not self.lesion.exists)

    @property
    def scan(self) -> Scan | None:
        return scanOf(self.volumeNode)

    @property
    def inputs(self) -> Inputs | None:
        scan = self.scan
        if scan is None or self.isLost:
            return None
        return self.draft or (self.lesion.inputs(scan) if self.lesion else None)

    @property
    def hasEditsToKeep(self) -> bool:
        lesion = self.lesion
        return lesion is not None and lesion.isEdited and lesion.patch.fingerprint != self.expendable


class EditingListener(Protocol):
    def say(self, message: str) -> None: ...

    def showProgress(self, fraction: float | None) -> None: ...

    def segmentationFor(self, volumeNode: Any) -> Any: ...

    def acceptsNew(self, outline: Outline) -> bool: ...

    def onCreated(self, target: Target, outline: Outline) -> None: ...


class Editing:
    def __init__(self, workspace: Workspace, listener: EditingListener) -> None:
        self._workspace, self._listener = workspace, listener
        self.jobs = JobRunner(listener.showProgress)
        self._gesture: object = None
        self._dragged: Target | None = None
        self._isAsking = False

    def beginGesture(self) -> None:
        """Until it ends, all changes make one undo step, and no question interrupts the drag."""
        self._gesture, self._dragged = object(), None

    def endGesture(self) -> None:
        target, self._dragged = self._dragged, None
        if target and target.draft and not target.isLost:
            self._submit(target, target.draft, isFinal=True)
        self._gesture = None
        self._workspace.updating.request()

    def cancel(self) -> None:
        self.jobs.cancel()
        self._gesture = self._dragged = None

    def change(self, target: Target, inputs: Inputs) -> None:
        # A slider's groove that is held down keeps stepping behind the question.
        if self._isAsking:
            return
        if self._gesture:
            self._dragged = target
        self._submit(target, inputs, isFinal=not self._gesture)

    def _submit(self, target: Target, inputs: Inputs, isFinal: bool) -> None:
        self._listener.say("")
        target.draft = inputs
        if target.lesion and target.hasEditsToKeep:
            if not isFinal:
                return
            question = _("{name} has been edited by hand. Outline it again, and replace those edits?")
            self._isAsking = True
            try:
                isAgreed = confirm(question.format(name=target.lesion.name))
            finally:
                self._isAsking = False
            if not isAgreed or target.isLost:
                target.draft = None
                return
            target.expendable = target.lesion.patch.fingerprint
        gesture = self._gesture

        def failed(message: str) -> None:
            if isFinal and target.lesion and target.draft is inputs:
                target.draft = None
            self._listener.say(message)

        try:
            request = Request(Scan(target.volumeNode), inputs, self._workspace.fits)
        except SegmentationError as error:
            failed(str(error))
            return
        self.jobs.submit(
            Job(
                request.run,
                lambda outline: self._store(target, outline, gesture),
                failed,
                target,
                request.fitKey,
            )
        )

    def _store(self, target: Target, outline: Outline, gesture: object) -> None:
        scan = target.scan
        if target.isLost or scan is None:
            return
        if target.draft is outline.inputs:
            target.draft = None
        if target.hasEditsToKeep or scan.stamp != outline.scan.stamp:
            self._listener.say(_("The scan or the segment changed meanwhile, so the result was not written."))
            return
        isNew = target.lesion is None
        if isNew and not self._listener.acceptsNew(outline):
            return
        with slicer.util.RenderBlocker():
            lesion = target.lesion or SceneLesion.new(self._listener.segmentationFor(target.volumeNode))
            with self._workspace.history.action([lesion], gesture):
                lesion.store(outline)
            target.lesion, target.expendable = lesion, ""
            if isNew:
                self._listener.onCreated(target, outline)
            self._workspace.update()

    def amend(self, lesion: SceneLesion, amendment: Callable[[], None]) -> None:
        """Change something other than the outline, as one undo step."""
        with self._workspace.history.action([lesion]):
            amendment()
        self._workspace.update()

    def delete(self, lesion: SceneLesion) -> None:
        question = _("{name} was drawn or edited by hand. Delete it?").format(name=lesion.name)
        if (lesion.isEdited or lesion.record.method == "manual") and not confirm(question):
            return
        segmentation = lesion.segmentationNode.GetSegmentation()
        self.amend(lesion, lambda: segmentation.RemoveSegment(lesion.segmentId))

    def undo(self, redo: bool) -> SceneLesion | None:
        """Returns a lesion that it changed. If an action is still being computed, only that is undone."""
        wasBusy = self.jobs.isBusy
        self.cancel()
        step = self._workspace.history.nextStep(redo)
        if step is None or wasBusy:
            return None
        if names := ", ".join(lesion.name for lesion in step.paintedSince):
            question = _("{name} has been edited since. Go on, and set those edits aside as well?")
            if not confirm(question.format(name=names)):
                return None
        self._workspace.history.take(redo)
        return step.lesions[0]
