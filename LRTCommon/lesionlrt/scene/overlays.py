"""Temporary drawings over the selected lesion: calipers, spheres, the fitted ellipsoid, a likelihood map."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from lesionlrt.scene.nodes import TemporaryNode
from lesionlrt.scene.patch import Patch
from lesionlrt.scene.readings import Reading
from lesionlrt.scene.scan import Scan
from lesionlrt.scene.views import compositeNodes
from lesionlrt.volume import Volume

Color = tuple[float, float, float]


class Calipers:
    """Lines that show the measurements named, such as ``long_caliper``."""

    def __init__(self) -> None:
        self._lines: dict[str, TemporaryNode] = {}

    def show(self, reading: Reading | None, labels: dict[str, str]) -> None:
        for name in labels.keys() - self._lines.keys():
            self._lines[name] = TemporaryNode("vtkMRMLMarkupsLineNode", labels[name], _prepareCaliper)
        for name, line in self._lines.items():
            caliper = getattr(reading.measurements, name) if reading and name in labels else None
            if reading is None or caliper is None:
                line.remove()
                continue
            node, ends = line.get(), reading.caliperWorld(caliper)
            if node.GetNumberOfControlPoints() != 2 or not np.allclose(
                slicer.util.arrayFromMarkupsControlPoints(node), ends
            ):
                slicer.util.updateMarkupsControlPointsFromArray(node, ends)

    def hide(self) -> None:
        self.show(None, {})


def _prepareCaliper(node: Any) -> None:
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetSelectedColor(0.5, 1.0, 0.5)
    display.SetGlyphType(display.Cross2D)
    display.SetGlyphScale(1.5)
    # Labels would cover a small lesion, and the panel shows the lengths.
    display.SetPropertiesLabelVisibility(False)
    display.SetPointLabelsVisibility(False)


class Surface:
    """An outline in the slice views, and a see-through surface in 3D."""

    def __init__(self, name: str, color: Color) -> None:
        self._model = TemporaryNode("vtkMRMLModelNode", name, self._prepare)
        self._color = color
        self._shown: Any = None

    def _prepare(self, node: Any) -> None:
        self._shown = None
        # Otherwise a click in the 3D view would land on this surface.
        node.SetSelectable(False)
        display = node.GetDisplayNode()
        display.SetColor(*self._color)
        display.SetOpacity(0.2)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)

    def showEllipsoid(self, center: np.ndarray, semiAxes: np.ndarray, parent: Any = None) -> None:
        sphere = vtk.vtkSphereSource()
        sphere.SetRadius(1)
        sphere.SetThetaResolution(48)
        sphere.SetPhiResolution(32)
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([semiAxes, center])
        self._show(sphere, matrix, parent, None)

    def showMask(self, patch: Patch, parent: Any) -> None:
        closed = np.pad(patch.mask, 1).view(np.uint8)
        image = vtk.vtkImageData()
        image.SetDimensions(closed.shape[::-1])
        image.SetOrigin(-1, -1, -1)
        image.GetPointData().SetScalars(numpy_to_vtk(closed.ravel(), deep=True))
        border = vtk.vtkFlyingEdges3D()
        border.SetInputData(image)
        border.SetValue(0, 0.5)
        border.ComputeScalarsOff()
        self._show(border, patch.grid.cropped(patch.box).ijk_to_ras, parent, patch.fingerprint)

    def _show(self, source: Any, matrix: np.ndarray, parent: Any, shape: str | None) -> None:
        node = self._model.get()
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
        if self._shown == (shape, matrix.tobytes()):
            return
        self._shown = shape, matrix.tobytes()
        transform = vtk.vtkTransform()
        transform.SetMatrix(matrix.ravel().tolist())
        placed = vtk.vtkTransformPolyDataFilter()
        placed.SetInputConnection(source.GetOutputPort())
        placed.SetTransform(transform)
        placed.Update()
        node.SetAndObservePolyData(placed.GetOutput())

    def hide(self) -> None:
        self._model.remove()


class MapOverlay:
    """A small volume in the slice views' foreground. What was there, such as a fused PET, comes back."""

    def __init__(self, name: str) -> None:
        self._volume = TemporaryNode("vtkMRMLScalarVolumeNode", name, self._prepare)
        self._replaced: dict[Any, tuple[str | None, str | None, float]] = {}
        self._scanId = ""

    def _prepare(self, node: Any) -> None:
        node.GetDisplayNode().AutoWindowLevelOff()

    def show(self, values: Volume, toLocal: np.ndarray, scan: Scan) -> None:
        node = self._volume.get()
        node.SetAndObserveTransformNodeID(scan.node.GetTransformNodeID())
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(toLocal @ values.grid.ijk_to_ras))
        array = np.nan_to_num(values.array.astype(np.float32), posinf=0, neginf=0)
        slicer.util.updateVolumeFromArray(node, array)
        node.GetDisplayNode().SetWindowLevelMinMax(float(array.min()), float(array.max()))
        for composite in compositeNodes().values():
            before = composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID()
            if scan.node.GetID() in before and node.GetID() not in before:
                self._replaced[composite] = (*before, composite.GetForegroundOpacity())
                # The scan may itself be the fused one, and must stay in sight.
                composite.SetBackgroundVolumeID(scan.node.GetID())
                composite.SetForegroundVolumeID(node.GetID())
                composite.SetForegroundOpacity(1.0)
        self._scanId = scan.node.GetID()

    def hide(self) -> None:
        node = self._volume.existing
        for composite, (backgroundId, foregroundId, opacity) in self._replaced.items():
            if composite.GetForegroundVolumeID() in (None, node and node.GetID()):
                if composite.GetBackgroundVolumeID() == self._scanId:
                    composite.SetBackgroundVolumeID(backgroundId)
                composite.SetForegroundVolumeID(foregroundId)
                composite.SetForegroundOpacity(opacity)
        self._replaced.clear()
        self._volume.remove()
