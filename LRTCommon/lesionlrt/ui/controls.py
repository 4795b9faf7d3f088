"""Small services for widgets."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer


@contextmanager
def silenced(widget: Any) -> Iterator[Any]:
    wasBlocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(wasBlocked)


def showValue(widget: Any, name: str, value: Any) -> None:
    """Set a property without its signal. An unchanged one is left alone, as is the user's typing in it."""
    if getattr(widget, name) != value:
        with silenced(widget):
            setattr(widget, name, value)


def showNode(selector: Any, node: Any) -> None:
    # Setting even the present node would close the selector's open list.
    if selector.currentNode() is not node:
        with silenced(selector):
            selector.setCurrentNode(node)


def enableUnless(reason: str, *widgets: Any) -> None:
    """Disable widgets if there is a reason, which their tooltips then give."""
    for widget in widgets:
        if widget.property("usualToolTip") is None:
            widget.setProperty("usualToolTip", widget.toolTip)
        widget.enabled = not reason
        widget.toolTip = reason or widget.property("usualToolTip")


def confirm(question: str) -> bool:
    # Names that users typed must not be read as HTML.
    return bool(slicer.util.confirmYesNoDisplay(question, textFormat=qt.Qt.PlainText))


class SavedControls:
    """Keeps widgets' values in a parameter node, and so in the scene."""

    def __init__(self, parameterNode: Callable[[], Any], onChanged: Callable[[], None]) -> None:
        self._parameterNode, self._onChanged = parameterNode, onChanged
        self._bound: dict[str, tuple[Any, str, Any]] = {}

    def bind(self, parameter: str, widget: Any) -> None:
        """The widget's present value is the default."""
        name, signal = {
            "QCheckBox": ("checked", "toggled(bool)"),
            "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
            "QDoubleSpinBox": ("value", "valueChanged(double)"),
        }[widget.className()]
        self._bound[parameter] = widget, name, getattr(widget, name)
        widget.connect(signal, lambda value: self.set(parameter, value))

    def get(self, parameter: str) -> Any:
        widget, name, default = self._bound[parameter]
        try:
            value = type(default)(json.loads(self._parameterNode().GetParameter(parameter)))
        except (TypeError, ValueError):
            return default
        return default if name == "currentIndex" and not 0 <= value < widget.count else value

    def set(self, parameter: str, value: Any) -> None:
        self._parameterNode().SetParameter(parameter, json.dumps(value))
        self._onChanged()

    def show(self) -> None:
        for parameter, (widget, name, _default) in self._bound.items():
            showValue(widget, name, self.get(parameter))
