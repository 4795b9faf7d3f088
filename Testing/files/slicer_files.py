"""A segmentation file as Slicer's own storage node reads and writes it."""

import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from lesionlrt import Lesion
from lesionlrt.geometry import Grid


def _grid_of(image):
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    rows = [[matrix.GetElement(row, column) for column in range(4)] for row in range(4)]
    extent = image.GetExtent()
    return Grid((1, 1, 1), rows).cropped(tuple(slice(extent[n], extent[n + 1] + 1) for n in (4, 2, 0)))


class SlicerFile:
    def __init__(self, path):
        self.scene = slicer.vtkMRMLScene()
        self.node = self.scene.AddNode(slicer.vtkMRMLSegmentationNode())
        self.storage = self.scene.AddNode(slicer.vtkMRMLSegmentationStorageNode())
        self.storage.SetFileName(str(path))
        assert self.storage.ReadData(self.node)
        assert not self.storage.GetUserMessages().GetAllMessagesAsString()
        segmentation = self.node.GetSegmentation()
        self.segments = [segmentation.GetNthSegment(n) for n in range(segmentation.GetNumberOfSegments())]

    def lesion(self, segment):
        image = segment.GetRepresentation("Binary labelmap")
        grid = _grid_of(image)
        labels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape)
        return Lesion.from_mask(grid, labels == segment.GetLabelValue())

    def reference_grid(self):
        image = slicer.vtkOrientedImageData()
        geometry = self.node.GetSegmentation().GetConversionParameter("Reference image geometry")
        assert slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False)
        return _grid_of(image)

    def save(self, cropped=False):
        self.storage.SetCropToMinimumExtent(cropped)
        assert self.storage.WriteData(self.node)
