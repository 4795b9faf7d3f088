"""What the slice and 3D views show."""

from typing import Any

import numpy as np
import slicer

from lesionlrt.scene.nodes import nodesOfClass

_OWNED_ATTRIBUTE = "LesionLRT.segmentation"


def compositeNodes() -> list[Any]:
    return nodesOfClass("vtkMRMLSliceCompositeNode")


def shownVolumes() -> list[Any]:
    """The grey-value scans in the slice views, backgrounds first."""
    ids = [node.GetBackgroundVolumeID() for node in compositeNodes()]
    ids += [node.GetForegroundVolumeID() for node in compositeNodes() if node.GetForegroundOpacity() > 0]
    nodes = [slicer.mrmlScene.GetNodeByID(nodeId) for nodeId in dict.fromkeys(ids) if nodeId]
    scans = [node for node in nodes if node and node.GetClassName() == "vtkMRMLScalarVolumeNode"]
    return [node for node in scans if not node.GetHideFromEditors()]


def showVolume(volumeNode: Any) -> None:
    """Put a scan in the slice views. They keep their place and zoom if that is inside it."""
    shown = shownVolumes()
    if volumeNode in shown:
        return
    bounds = [0.0] * 6
    volumeNode.GetRASBounds(bounds)
    centers = [_sliceAxes(node)[:, 3] for node in nodesOfClass("vtkMRMLSliceNode")]
    isInside = all((bounds[::2] <= center).all() and (center <= bounds[1::2]).all() for center in centers)
    slicer.util.setSliceViewerLayers(background=volumeNode, fit=not (shown and isInside))


def jumpTo(pointWorld: np.ndarray) -> None:
    """Bring every slice to a point, and centre the views in which it would be out of sight."""
    for node in nodesOfClass("vtkMRMLSliceNode"):
        axes = _sliceAxes(node)
        inPlaneMm = (pointWorld - axes[:, 3]) @ axes[:, :2] - node.GetXYZOrigin()[:2]
        if (np.abs(inPlaneMm) < 0.5 * np.array(node.GetFieldOfView()[:2])).all():
            node.JumpSliceByOffsetting(*pointWorld)
        else:
            node.JumpSliceByCentering(*pointWorld)
    for camera in nodesOfClass("vtkMRMLCameraNode"):
        shift = pointWorld - camera.GetFocalPoint()
        camera.SetPosition(*(shift + camera.GetPosition()))
        camera.SetFocalPoint(*pointWorld)
        camera.ResetClippingRange()


def sliceRightDirections() -> list[np.ndarray]:
    """Few directions, such that each slice view has one that lies in its plane."""
    directions: list[np.ndarray] = []
    for node in nodesOfClass("vtkMRMLSliceNode"):
        axes = _sliceAxes(node)
        if not any(abs(direction @ axes[:, 2]) < 1e-3 for direction in directions):
            directions.append(axes[:, 0])
    return directions or [np.array([-1.0, 0.0, 0.0])]


def _sliceAxes(sliceNode: Any) -> np.ndarray:
    """Columns: right, up, normal and origin."""
    return np.reshape(sliceNode.GetSliceToRAS().GetData(), (4, 4))[:3]


def ownSegmentation(volumeNode: Any) -> Any:
    """The segmentation that the panels made for this scan, or None."""
    return next((node for node, scan in _ownSegmentations() if scan is volumeNode), None)


def newOwnSegmentation(volumeNode: Any) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{volumeNode.GetName()} lesions")
    node.SetAttribute(_OWNED_ATTRIBUTE, "1")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    node.CreateDefaultDisplayNodes()
    # The border must stay visible through the overlay, for the reader to judge it.
    node.GetDisplayNode().SetOpacity2DFill(0.3)
    # DICOM export needs the segmentation to be in its scan's study.
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item, scanItem = (hierarchy.GetItemByDataNode(n) if hierarchy else 0 for n in (node, volumeNode))
    if item and scanItem:
        hierarchy.SetItemParent(item, hierarchy.GetItemParent(scanItem))
    return node


def showOutlinesOfShownScans() -> None:
    """The outlines of one scan would mislead on top of another."""
    shown = shownVolumes()
    for node, volumeNode in _ownSegmentations():
        if volumeNode and node.GetDisplayNode():
            node.GetDisplayNode().SetVisibility(volumeNode in shown)


def _ownSegmentations() -> list[tuple[Any, Any]]:
    nodes = (node for node in nodesOfClass("vtkMRMLSegmentationNode") if node.GetAttribute(_OWNED_ATTRIBUTE))
    return [(node, node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())) for node in nodes]
