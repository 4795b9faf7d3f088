"""Hands the editor's calls to a tool, whose code is loaded only when the effect is first chosen."""

import os
from typing import Any

import qt
import vtk
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect

_FOLDER = os.path.dirname(__file__)


class ClickEffect(AbstractScriptedSegmentEditorEffect):
    tool: Any = None

    @classmethod
    def instantiate(cls) -> Any:
        """The C++ effect that holds a new instance of this class."""
        import qSlicerSegmentationsEditorEffectsPythonQt as effects

        effect = effects.qSlicerSegmentEditorScriptedEffect(None)
        effect.setPythonSource(os.path.join(_FOLDER, f"{cls.__name__}.py").replace("\\", "/"))
        return effect

    def createTool(self) -> Any:
        raise NotImplementedError

    def clone(self) -> Any:
        return self.instantiate()

    def icon(self) -> Any:
        return qt.QIcon(os.path.join(_FOLDER, f"{type(self).__name__}.png"))

    def activate(self) -> None:
        if self.tool is None:
            self.tool = self.createTool()
        self.tool.showParameters()

    def updateGUIFromMRML(self) -> None:
        if self.tool and self.scriptedEffect.parameterSetNode():
            self.tool.showParameters()

    def deactivate(self) -> None:
        if self.tool:
            self.tool.reset()

    def sourceVolumeNodeChanged(self) -> None:
        self.deactivate()

    def cleanup(self) -> None:
        self.deactivate()

    def processInteractionEvents(self, callerInteractor: Any, eventId: int, viewWidget: Any) -> bool:
        isClick = (
            eventId == vtk.vtkCommand.LeftButtonPressEvent and viewWidget.className() == "qMRMLSliceWidget"
        )
        if not (isClick and self.tool and self.tool.wantsClicks):
            return False
        # With a modifier key, a drag pans or zooms the view.
        if callerInteractor.GetShiftKey() or callerInteractor.GetControlKey() or callerInteractor.GetAltKey():
            return False
        x, y = callerInteractor.GetEventPosition()
        self.tool.clickAt(viewWidget.mrmlSliceNode().GetXYToRAS().MultiplyDoublePoint((x, y, 0, 1))[:3])
        return True
