"""The Widget class that both modules derive theirs from. Slicer imports it at start-up, so it is light."""

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget


class LesionModuleWidget(ScriptedLoadableModuleWidget):
    panel: Any = None

    def createPanel(self, uiPath: str) -> Any:
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        # Modules added while Slicer runs get no start-up signal.
        slicer.modules.LRTCommonInstance.register()
        self.panel = self.createPanel(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.logic, self.ui = self.panel.logic, self.panel.ui
        self.layout.addWidget(self.panel.widget)
        # After Reload in developer mode, the module is on screen already.
        if getattr(self.parent, "isEntered", False):
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        if self.panel:
            self.panel.cleanup()
