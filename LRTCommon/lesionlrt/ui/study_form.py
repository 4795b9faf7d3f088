"""The widgets of the k study's section."""

from collections.abc import Iterable
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from lesionlrt.study.criteria import PAIRS, pair_name


class StudyForm:
    def __init__(self) -> None:
        self.widget = ctk.ctkCollapsibleButton()
        self.widget.text = _("Choose k from labelled cases")
        self.widget.collapsed = True
        self._layout = qt.QFormLayout(self.widget)
        self._addCases()
        self._addStudy()
        self._addThreshold()

    def _addCases(self) -> None:
        self._addText().text = _(
            "Finds the k at which lesions' intensities best tell your classes apart. "
            "A class is never a diagnosis."
        )
        self.labelBox = self._addChoice(
            _("Class:"), _("The class of the current lesion. Type a new one, or pick.")
        )
        self.labelBox.editable = True
        self.labelBox.insertPolicy = qt.QComboBox.NoInsert
        self.patientEdit = qt.QLineEdit()
        self.patientEdit.toolTip = _(
            "Lesions of one patient are left out together. Saved studies omit this text."
        )
        self._layout.addRow(_("Patient:"), self.patientEdit)
        self.addButton, self.loadButton = self._addButtons(
            (_("Add current lesion"), _("Add the selected lesion to the cases, with this class.")),
            (_("Load case table…"), _("Segment and add every labelled row of a CSV table.")),
        )
        self.caseTable = qt.QTableWidget()
        self.caseTable.setColumnCount(3)
        self.caseTable.setHorizontalHeaderLabels([_("Case"), _("Class"), _("Patient")])
        self.caseTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.caseTable.editTriggers = qt.QAbstractItemView.NoEditTriggers
        self.caseTable.selectionBehavior = qt.QAbstractItemView.SelectRows
        self.caseTable.setFixedHeight(150)
        self.caseTable.toolTip = _("The cases are saved with the scene.")
        self._layout.addRow(self.caseTable)
        self.removeButton, self.clearButton = self._addButtons(
            (_("Remove selected"), _("Remove the selected cases from the study. Their segments stay.")),
            (_("Start over"), _("Remove every case and the result from this scene. Segments stay.")),
        )

    def _addStudy(self) -> None:
        self.weightsBox = self._addChoice(
            _("Weights:"), _("The edge weights for a loaded table."), [_("Adaptive"), _("Published")]
        )
        self.pairBox = self._addChoice(
            _("Feature pair:"), _("For Bayesian cross validation."), [_("Best pair"), *map(pair_name, PAIRS)]
        )
        self.positiveBox = self._addChoice(_("Positive class:"), _("The class that sensitivity refers to."))
        self.priorMeanBox = self._addNumber(_("Prior mean:"), _("The k expected before seeing the cases."), 0)
        self.priorSdBox = self._addNumber(
            _("Prior width:"), _("A wider prior leaves more to the cases."), 0.01
        )
        self.runButton, self.saveButton, self.openButton = self._addButtons(
            (_("Run study"), _("Choose k by both criteria, and estimate the accuracy on held-out patients.")),
            (_("Save study…"), _("Write the study, its features and its curves to a folder.")),
            (_("Open study…"), _("Read a study.json, to apply its k or add to its cases.")),
        )
        self.progressBar = qt.QProgressBar()
        self.cancelButton = qt.QPushButton(_("Cancel"))
        self.cancelButton.toolTip = _("Stop, and change nothing.")
        self._layout.addRow(_row([self.progressBar, self.cancelButton]))
        self.statusLabel, self.summaryLabel = self._addText(), self._addText()
        self.plotButtons = self._addButtons(
            (_("Total accuracy"), _("Plot the accuracy of all 85 classifiers against k.")),
            (_("Validation"), _("Plot the pair's hit rate, sensitivity and 1 - specificity against k.")),
            (_("Posterior"), _("Plot the likelihood, the prior and the posterior of k.")),
        )

    def _addThreshold(self) -> None:
        self.thresholdBox = self._addChoice(_("k to apply:"), _("The study's choices, and the paper's."))
        self.thresholdLabel = self._addText()
        (self.applyButton,) = self._addButtons(
            (_("Apply k"), _("Use this k and its weights for the selected lesion and for new ones."))
        )

    def _addText(self) -> Any:
        label = qt.QLabel()
        label.textFormat = qt.Qt.PlainText
        label.wordWrap = True
        label.textInteractionFlags = qt.Qt.TextSelectableByMouse
        self._layout.addRow(label)
        return label

    def _addChoice(self, title: str, toolTip: str, items: Iterable[str] = ()) -> Any:
        box = qt.QComboBox()
        box.toolTip = toolTip
        # A long class name must not widen the whole panel.
        box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        box.addItems(list(items))
        self._layout.addRow(title, box)
        return box

    def _addNumber(self, title: str, toolTip: str, minimum: float) -> Any:
        box = qt.QDoubleSpinBox()
        box.toolTip = toolTip
        box.setRange(minimum, 100)
        box.singleStep = 0.1
        box.value = 1
        self._layout.addRow(title, box)
        return box

    def _addButtons(self, *textsAndToolTips: tuple[str, str]) -> list[Any]:
        buttons = [qt.QPushButton(text) for text, _toolTip in textsAndToolTips]
        for button, (_text, toolTip) in zip(buttons, textsAndToolTips, strict=True):
            button.toolTip = toolTip
        self._layout.addRow(_row(buttons))
        return buttons


def _row(widgets: Iterable[Any]) -> Any:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout
