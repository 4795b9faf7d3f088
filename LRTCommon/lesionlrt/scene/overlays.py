"""Temporary drawings over the selected lesion: calipers, spheres, the fitted ellipsoid, a likelihood map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from lesionlrt.scene.labelmaps import writePatch
from lesionlrt.scene.nodes import TemporaryNode
from lesionlrt.scene.patch import Patch
from lesionlrt.scene.readings import Reading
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


class Ellipsoid:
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

    def show(self, center: Sequence[float] | np.ndarray, semiAxes: np.ndarray, parent: Any = None) -> None:
        node = self._model.get()
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([semiAxes, center])
        if self._shown == matrix.tobytes():
            return
        self._shown = matrix.tobytes()
        sphere = vtk.vtkSphereSource()
        sphere.SetRadius(1)
        sphere.SetThetaResolution(48)
        sphere.SetPhiResolution(32)
        transform = vtk.vtkTransform()
        transform.SetMatrix(matrix.ravel().tolist())
        stretched = vtk.vtkTransformPolyDataFilter()
        stretched.SetInputConnection(sphere.GetOutputPort())
        stretched.SetTransform(transform)
        stretched.Update()
        node.SetAndObservePolyData(stretched.GetOutput())

    def hide(self) -> None:
        self._model.remove()


class MapOverlay:
    """A small volume in the slice views' foreground. What was there, such as a fused PET, comes back."""

    def __init__(self, name: str) -> None:
        self._volume = TemporaryNode("vtkMRMLScalarVolumeNode", name, self._prepare)
        self._replaced: dict[Any, tuple[str | None, float]] = {}

    def _prepare(self, node: Any) -> None:
        node.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
        node.GetDisplayNode().AutoWindowLevelOff()

    def show(self, values: Volume, toLocal: np.ndarray, parent: Any) -> None:
        node = self._volume.get()
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(toLocal @ values.grid.ijk_to_ras))
        array = np.nan_to_num(values.array.astype(np.float32), posinf=0, neginf=0)
        slicer.util.updateVolumeFromArray(node, array)
        node.GetDisplayNode().SetWindowLevelMinMax(float(array.min()), float(array.max()))
        for composite in compositeNodes():
            if composite.GetForegroundVolumeID() != node.GetID():
                self._replaced[composite] = (
                    composite.GetForegroundVolumeID(),
                    composite.GetForegroundOpacity(),
                )
                composite.SetForegroundVolumeID(node.GetID())
                composite.SetForegroundOpacity(0.7)

    def hide(self) -> None:
        node = self._volume.existing
        for composite, (volumeId, opacity) in self._replaced.items():
            if composite.GetForegroundVolumeID() in (None, node and node.GetID()):
                composite.SetForegroundVolumeID(volumeId)
                composite.SetForegroundOpacity(opacity)
        self._replaced.clear()
        self._volume.remove()


class Preview:
    """A mask that is in no segment of the user's yet."""

    _SEGMENT_ID = "Preview"

    def __init__(self) -> None:
        self._segmentation = TemporaryNode("vtkMRMLSegmentationNode", "LesionLRT preview", self._prepare)

    def _prepare(self, node: Any) -> None:
        node.GetSegmentation().AddEmptySegment(self._SEGMENT_ID, self._SEGMENT_ID, (1.0, 0.9, 0.3))
        node.GetDisplayNode().SetOpacity2DFill(0.3)

    def show(self, patch: Patch, parent: Any) -> None:
        node = self._segmentation.get()
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
        writePatch(node, self._SEGMENT_ID, patch)

    def hide(self) -> None:
        self._segmentation.remove()
