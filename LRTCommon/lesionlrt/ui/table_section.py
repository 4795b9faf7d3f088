"""The panel's view of the lesion table, and the buttons that take it into a report."""

from __future__ import annotations

import html
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import qt
import slicer
from slicer.i18n import tr as _

from lesionlrt.errors import SegmentationError
from lesionlrt.scene.table import Row
from lesionlrt.ui.controls import enableUnless, silenced
from lesionlrt.ui.summary import qualityText, volumeText

if TYPE_CHECKING:
    from lesionlrt.ui.panel import LesionPanel

_CHANGE_COLUMN, _SCAN_COLUMN = 3, 5


class TableSection:
    def __init__(self, panel: LesionPanel) -> None:
        self._panel, self._ui = panel, panel.ui
        self._rows: list[Row] = []
        self._shown: list[tuple[list[str], tuple[float, ...], str]] = []
        self._exportPath = os.path.join(slicer.app.defaultScenePath, "lesions.csv")
        view = self._ui.lesionTable
        view.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        view.horizontalHeader().setSectionResizeMode(_SCAN_COLUMN, qt.QHeaderView.Stretch)
        view.connect("itemSelectionChanged()", self._onRowChosen)
        view.connect("cellClicked(int,int)", self._onRowChosen)
        self._ui.copyTableButton.connect("clicked()", lambda: self._reporting(self._copyTable))
        self._ui.copyImageButton.connect("clicked()", lambda: self._reporting(self._copyImage))
        self._ui.exportButton.connect("clicked()", lambda: self._reporting(self._export))

    def show(self, rows: list[Row], selected: Row | None) -> None:
        self._rows = rows
        contents = [(_texts(row), row.lesion.segment.GetColor(), "\n".join(row.warnings)) for row in rows]
        with silenced(self._ui.lesionTable) as view:
            view.setRowCount(len(rows))
            for n, content in enumerate(contents):
                if self._shown[n : n + 1] != [content]:
                    self._showRow(n, *content)
            self._shown = contents
            view.setColumnHidden(_SCAN_COLUMN, len({row.scan for row in rows}) < 2)
            view.setColumnHidden(_CHANGE_COLUMN, not any(row.change for row in rows))
            if selected:
                view.selectRow(rows.index(selected))
            else:
                view.clearSelection()
        enableUnless(
            "" if rows else _("There is no lesion yet."), self._ui.copyTableButton, self._ui.exportButton
        )
        hasImage = selected and selected.reading.mask and selected.reading.mask.mask.size
        enableUnless("" if hasImage else _("Select a lesion that lies in a scan."), self._ui.copyImageButton)

    def forget(self) -> None:
        self._rows = []

    def _showRow(self, n: int, texts: list[str], color: tuple[float, ...], warnings: str) -> None:
        for column, text in enumerate(texts):
            item = qt.QTableWidgetItem(text)
            if tip := text if column == _SCAN_COLUMN else warnings:
                item.setToolTip(f"<p>{html.escape(tip)}</p>")
            if column == 0:
                item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*color))
            self._ui.lesionTable.setItem(n, column, item)

    def _onRowChosen(self) -> None:
        n = self._ui.lesionTable.currentRow()
        if 0 <= n < len(self._rows) and self._rows[n].lesion.exists:
            self._panel.select(self._rows[n].lesion, jump=True)

    def _reporting(self, action: Callable[[], str]) -> None:
        self._panel.workspace.update()
        try:
            self._panel.say(action())
        except SegmentationError as error:
            self._panel.say(str(error))

    # The exports import Pillow, which a session that makes no report need not wait for.

    def _copyTable(self) -> str:
        from lesionlrt.scene.export import clipboardText

        qt.QApplication.clipboard().setText(clipboardText(self._rows))
        return _("The table is on the clipboard.")

    def _copyImage(self) -> str:
        from lesionlrt.scene.export import keyImagePng

        row = self._panel.selectedRow
        png = keyImagePng(row) if row else None
        if png is None:
            return ""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "key.png")
            path.write_bytes(png)
            qt.QApplication.clipboard().setImage(qt.QImage(str(path)))
        return _("The key image is on the clipboard.")

    def _export(self) -> str:
        from lesionlrt.scene.export import exportTable

        title, fileTypes = _("Export lesions"), _("CSV table") + " (*.csv)"
        path = qt.QFileDialog.getSaveFileName(self._panel.widget, title, self._exportPath, fileTypes)
        if not path or not self._rows:
            return ""
        # The dialog has not asked about replacing a file under the completed name.
        if not os.path.splitext(path)[1] and not os.path.exists(path + ".csv"):
            path += ".csv"
        exportTable(self._rows, path)
        self._exportPath = path
        return _("Wrote {path}, and the key images beside it.").format(path=path)


def _texts(row: Row) -> list[str]:
    sizes = row.reading.measurements
    return [
        row.name,
        f"{sizes.long_diameter_mm:.1f} × {sizes.short_diameter_mm:.1f}",
        volumeText(sizes.volume_mm3),
        f"{row.change.volume_change_percent:+z.0f}%" if row.change else "",
        qualityText(row),
        row.scanName,
    ]
