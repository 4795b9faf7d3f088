"""A volume node as the methods see it.

*Local* points are in the volume's own RAS, before its parent transform; *world* points are as shown.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util.numpy_support import vtk_to_numpy

from lesionlrt.errors import InputError
from lesionlrt.scene.transforms import applyMatrix, fitAffine, lattice, movePoints, transformStamp
from lesionlrt.volume import Volume, require_scalar_image

_HARDEN = "Harden the transform (Data module, right-click the volume's transform icon)."
_RIGID_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Frame:
    """The space, in true millimetres, in which one lesion is outlined and measured.

    A rigid transform changes no size, so the frame is then the local one and results are those of the
    file alone. Any other transform is replaced by the affine one nearest to it around the lesion.
    """

    volume: Volume
    fromLocal: np.ndarray = field(default_factory=lambda: np.eye(4))
    warnings: tuple[str, ...] = ()

    @property
    def toLocal(self) -> np.ndarray:
        return np.linalg.inv(self.fromLocal)


class Scan:
    def __init__(self, volumeNode: Any) -> None:
        if not isinstance(volumeNode, slicer.vtkMRMLVolumeNode):
            raise InputError("No volume is selected. Choose the scan to segment.")
        image = volumeNode.GetImageData()
        scalars = image.GetPointData().GetScalars() if image else None
        if scalars is None or not scalars.GetNumberOfTuples():
            raise InputError(f"The volume {volumeNode.GetName()!r} has no grey values. Choose another one.")
        require_scalar_image(3, scalars.GetNumberOfComponents())
        matrix = vtk.vtkMatrix4x4()
        volumeNode.GetIJKToRASMatrix(matrix)
        ijkToRas = slicer.util.arrayFromVTKMatrix(matrix)
        ijkToRas[:3, 3] = applyMatrix(ijkToRas, image.GetExtent()[::2])
        self.node = volumeNode
        self.volume = Volume(vtk_to_numpy(scalars).reshape(image.GetDimensions()[::-1]), ijkToRas)
        self.grid = self.volume.grid
        self.stamp = (volumeNode.GetID(), image.GetMTime(), ijkToRas.tobytes(), transformStamp(volumeNode))

    @property
    def parent(self) -> Any:
        return self.node.GetParentTransformNode()

    def worldFromLocal(self, points: ArrayLike) -> np.ndarray:
        return movePoints(points, self.parent, None)

    def localFromWorld(self, point: ArrayLike) -> np.ndarray:
        local = movePoints(point, None, self.parent)
        missMm = np.linalg.norm(self.worldFromLocal(local) - np.asarray(point))
        if missMm > 0.25 * self.grid.spacing_mm.min():
            raise InputError(f"The volume's transform cannot be inverted at this point. {_HARDEN}")
        return local

    def frameAround(self, centerLocal: ArrayLike, radiusMm: float) -> Frame:
        offsets = lattice((-1, -1, -1), (1, 1, 1), 9)
        ball = np.asarray(centerLocal) + radiusMm * offsets[np.linalg.norm(offsets, axis=1) <= 1]
        return self.frameOver(ball)

    def frameOver(self, pointsLocal: np.ndarray) -> Frame:
        if self.parent is None:
            return Frame(self.volume)
        matrix, missMm = fitAffine(pointsLocal, self.worldFromLocal(pointsLocal))
        stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
        if not stretches.min() > 0.01:
            raise InputError(f"The volume's transform collapses the image at this point. {_HARDEN}")
        warnings = []
        if missMm > 0.5 * self.grid.spacing_mm.min():
            warnings.append(f"The scan's transform is uneven here, so sizes are approximate. {_HARDEN}")
        if np.abs(stretches - 1).max() < _RIGID_TOLERANCE:
            return Frame(self.volume, warnings=tuple(warnings))
        if np.abs(stretches - 1).max() > 0.01:
            warnings.append("A transform stretches or shears the scan. Sizes are those shown in the views.")
        return Frame(Volume(self.volume.array, matrix @ self.grid.ijk_to_ras), matrix, tuple(warnings))
