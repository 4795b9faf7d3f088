"""What the user writes about the selected lesion: its name, a note, and its earlier self with the dates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from lesionlrt.errors import InputError
from lesionlrt.scene.dicom import scanDate, setScanDate
from lesionlrt.scene.table import Row
from lesionlrt.ui.controls import enableUnless, showValue, silenced
from lesionlrt.ui.summary import changeText

if TYPE_CHECKING:
    from lesionlrt.ui.panel import LesionPanel


class DetailsSection:
    def __init__(self, panel: LesionPanel) -> None:
        self._panel, self._ui = panel, panel.ui
        self._choices: list[tuple[str, str]] = []
        self._filled: dict[str, tuple[Any, str]] = {}
        ui = self._ui
        ui.nameEdit.connect("editingFinished()", self._onNameTyped)
        ui.noteEdit.connect("editingFinished()", self._onNoteTyped)
        ui.earlierSelector.connect("currentIndexChanged(int)", self._onEarlierChosen)
        ui.dateEdit.connect("editingFinished()", lambda: self._onDateTyped(ui.dateEdit, earlier=False))
        ui.earlierDateEdit.connect("editingFinished()", lambda: self._onDateTyped(ui.earlierDateEdit, True))

    def show(self, rows: list[Row], row: Row | None) -> None:
        ui = self._ui
        earlier = row.earlier if row else None
        subject = row.lesion.segmentId if row else None
        self._fill(ui.nameEdit, subject, row.name if row else "")
        self._fill(ui.noteEdit, subject, row.record.note if row else "")
        self._fill(ui.dateEdit, subject, _dateText(row))
        self._fill(ui.earlierDateEdit, subject, _dateText(earlier))

        others = [other for other in rows if row and other.scan is not row.scan and other.record.uid]
        choices = [(_("None"), ""), *((f"{o.name} ({o.scanName})", o.record.uid) for o in others)]
        if choices != self._choices:
            self._choices = choices
            with silenced(ui.earlierSelector) as selector:
                selector.clear()
                selector.addItems([text for text, _uid in choices])
        uids = [uid for _text, uid in choices]
        earlierUid = earlier.record.uid if earlier else ""
        showValue(ui.earlierSelector, "currentIndex", uids.index(earlierUid) if earlierUid in uids else 0)
        ui.changeLabel.text = changeText(row) if row else ""

        noRow = "" if row else _("Select a lesion in the table.")
        noScan = _("Its scan is not in the scene.")
        enableUnless(noRow, ui.nameEdit, ui.noteEdit)
        enableUnless(
            noRow or ("" if others else _("Outline it on the earlier scan too.")), ui.earlierSelector
        )
        enableUnless(noRow or ("" if row and row.scan else noScan), ui.dateEdit)
        noEarlier = "" if earlier else _("Choose the earlier lesion.")
        enableUnless(noEarlier or ("" if earlier and earlier.scan else noScan), ui.earlierDateEdit)

    def _fill(self, edit: Any, subject: Any, text: str) -> None:
        # Only a new value may replace what the user is typing.
        if self._filled.get(edit.objectName) != (subject, text):
            self._filled[edit.objectName] = subject, text
            edit.text = text

    def _onNameTyped(self) -> None:
        row, name = self._panel.selectedRow, " ".join(self._ui.nameEdit.text.split())
        if row and name and name != row.name:
            self._panel.editing.amend(row.lesion, lambda: row.lesion.segment.SetName(name))
        elif row:
            self._ui.nameEdit.text = row.name

    def _onNoteTyped(self) -> None:
        row, note = self._panel.selectedRow, self._ui.noteEdit.text.strip()
        if row and note != row.record.note:
            self._panel.editing.amend(row.lesion, lambda: row.lesion.annotate(note=note))

    def _onEarlierChosen(self, index: int) -> None:
        if (row := self._panel.selectedRow) and index >= 0:
            uid = self._choices[index][1]
            self._panel.editing.amend(row.lesion, lambda: row.lesion.annotate(earlier_uid=uid))

    def _onDateTyped(self, edit: Any, earlier: bool) -> None:
        row = self._panel.selectedRow
        row = row.earlier if row and earlier else row
        if not (row and row.scan) or edit.text == _dateText(row):
            return
        try:
            setScanDate(row.scan.node, edit.text)
            self._panel.say("")
        except InputError as error:
            self._panel.say(str(error))
        edit.text = _dateText(row)


def _dateText(row: Row | None) -> str:
    date = scanDate(row.scan.node) if row and row.scan else None
    return date.isoformat() if date else ""
