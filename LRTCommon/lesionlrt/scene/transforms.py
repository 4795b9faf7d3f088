"""Points through Slicer's parent transforms, linear or not."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy


def applyMatrix(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, dtype=float) @ matrix[:3, :3].T + matrix[:3, 3]


def movePoints(points: ArrayLike, fromParent: Any, toParent: Any) -> np.ndarray:
    """From the frame under one transform node to that under another. None is the world."""
    given = np.array(points, dtype=float)
    if fromParent is toParent or not given.size:
        return given
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(fromParent, toParent, transform)
    source, moved = vtk.vtkPoints(), vtk.vtkPoints()
    source.SetData(numpy_to_vtk(given.reshape(-1, 3), deep=True))
    moved.SetDataTypeToDouble()
    transform.TransformPoints(source, moved)
    return vtk_to_numpy(moved.GetData()).reshape(given.shape).copy()


def fitAffine(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares 4×4 matrix between two sets of points, and the farthest that it misses by."""
    sourceMean, targetMean = source.mean(axis=0), target.mean(axis=0)
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.lstsq(source - sourceMean, target - targetMean, rcond=None)[0].T
    matrix[:3, 3] = targetMean - matrix[:3, :3] @ sourceMean
    return matrix, float(np.linalg.norm(applyMatrix(matrix, source) - target, axis=1).max())


def lattice(low: ArrayLike, high: ArrayLike, count: int) -> np.ndarray:
    """`count`³ points that fill a box, its corners included."""
    return np.stack(np.meshgrid(*np.linspace(np.asarray(low), np.asarray(high), count).T), axis=-1).reshape(
        -1, 3
    )


def transformStamp(node: Any) -> tuple[str, int] | None:
    """Changes whenever the way from a node to the world does."""
    parent = node.GetParentTransformNode()
    return (parent.GetID(), parent.GetTransformToWorldMTime()) if parent else None
