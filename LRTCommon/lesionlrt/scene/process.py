"""Points in, segments out: what the Logic classes do, with or without a panel."""

from collections.abc import Mapping
from typing import Any

import slicer

from lesionlrt.checks import finite_point
from lesionlrt.errors import InputError, SegmentationError
from lesionlrt.scene.history import History
from lesionlrt.scene.inputs import Inputs, asPoint
from lesionlrt.scene.labelmaps import requireWritable
from lesionlrt.scene.lesions import SceneLesion, segmentsOf
from lesionlrt.scene.outlining import Outline, Request
from lesionlrt.scene.scan import Scan


def placedPoints(markupsNode: Any) -> list[int]:
    """The indices of the points that have a position. There is at least one."""
    if not isinstance(markupsNode, slicer.vtkMRMLMarkupsNode):
        raise InputError("No point list is selected. Place a point in the lesion.")
    indices = [
        index
        for index in range(markupsNode.GetNumberOfControlPoints())
        if markupsNode.GetNthControlPointPositionStatus(index) == markupsNode.PositionDefined
    ]
    if not indices:
        raise InputError(f"The list {markupsNode.GetName()!r} has no placed point. Place one in the lesion.")
    return indices


def outlinePoints(
    volumeNode: Any,
    markupsNode: Any,
    indices: list[int],
    inputsType: type[Inputs],
    settings: Mapping[str, Any],
    includeRas: Any = (),
    excludeRas: Any = (),
) -> dict[str, Outline]:
    """An outline for each point, by the point's identity. One refused point refuses all."""
    scan = Scan(volumeNode)

    def local(pointWorld: Any, name: str) -> tuple[float, ...]:
        return asPoint(scan.localFromWorld(finite_point(pointWorld, name)))

    includes = tuple(local(point, "An include point") for point in includeRas)
    excludes = tuple(local(point, "An exclude point") for point in excludeRas)
    outlines = {}
    for index in indices:
        world = [0.0] * 3
        markupsNode.GetNthControlPointPositionWorld(index, world)
        try:
            outline = Request(scan, inputsType(local(world, "The point"), settings, includes, excludes)).run()
        except SegmentationError as error:
            if len(indices) == 1:
                raise
            raise type(error)(f"Point {markupsNode.GetNthControlPointLabel(index)!r}: {error}") from error
        outlines[f"{markupsNode.GetID()}/{markupsNode.GetNthControlPointID(index)}"] = outline
    return outlines


def storeOutlines(
    outlines: dict[str, Outline], segmentationNode: Any, history: History | None = None
) -> list[str]:
    """Returns the segments' IDs."""
    requireWritable(segmentationNode)
    lesions = [_segmentFor(segmentationNode, source, outline) for source, outline in outlines.items()]
    with (history or History()).action(lesions):
        for lesion, (source, outline) in zip(lesions, outlines.items(), strict=True):
            if not (lesion.exists and lesion.isEdited):
                lesion.store(outline, source)
    return [lesion.segmentId for lesion in lesions]


def _segmentFor(segmentationNode: Any, source: str, outline: Outline) -> SceneLesion:
    """The point's segment from an earlier call with the same settings, or else a new one.

    A point moved to another lesion gets a new segment, and so does a moved one whose segment was edited.
    """
    scan, asked = outline.scan, outline.inputs
    for lesion in reversed(segmentsOf(segmentationNode)):
        if not (lesion.exists and lesion.record.source == source and lesion.volumeNode is scan.node):
            continue
        earlier = lesion.inputs(scan)
        if earlier is None or earlier.settings != asked.settings:
            continue
        if earlier == asked:
            return lesion
        drawn = lesion.patch.onto(scan.grid, segmentationNode.GetParentTransformNode(), scan.parent)
        overlaps = (outline.lesion.mask_in(drawn.box) & drawn.mask).any()
        if overlaps and not lesion.isEdited:
            return lesion
    return SceneLesion.new(segmentationNode)
