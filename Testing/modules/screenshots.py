"""Makes the tutorials' pictures on the test host: `python -m Testing.modules.screenshots`."""

from pathlib import Path

import numpy as np
import slicer

from Testing.host import HOST
from Testing.host.screenshot import screenshot

FOLDER = Path(__file__).resolve().parents[2] / "Resources" / "Screenshots"


def save(name):
    FOLDER.mkdir(exist_ok=True)
    screenshot(HOST).save(FOLDER / f"{name}.png", optimize=True)


def load(ui, sample_name):
    from lesionlrt.scene.samples import addSample

    node, phantom = addSample(sample_name)
    HOST.choose(ui.volumeSelector, node)
    return phantom.lesions


def look_from(distance_mm):
    camera = slicer.util.getNodesByClass("vtkMRMLCameraNode")[0]
    camera.SetPosition(*(camera.GetFocalPoint() + distance_mm * np.array([0.3, 0.8, 0.52])))
    camera.SetViewUp(0, 0, 1)
    camera.ResetClippingRange()


def zoom(center_ras, width_mm):
    for view in HOST.views.values():
        view.zoom(center_ras, width_mm)


def blob_tutorial():
    from Testing.host.scenes import select_row

    ui = HOST.open("BlobLRTSegment").ui
    nodules = load(ui, "Synthetic lung")
    for nodule in nodules:
        HOST.click(nodule.center_ras)
    HOST.press(ui.placeButton)
    select_row(ui, 3)
    look_from(190)
    save("blob-result")

    select_row(ui, 1)
    zoom(nodules[1].center_ras, 40)
    look_from(70)
    ui.correctSection.collapsed, ui.advancedSection.collapsed = True, False
    HOST.set(ui.ellipsoidCheckBox, "checked", True)
    HOST.set(ui.mapSelector, "currentIndex", 5)
    save("blob-fit")
    HOST.set(ui.ellipsoidCheckBox, "checked", False)
    HOST.set(ui.mapSelector, "currentIndex", 0)

    later = load(ui, "Synthetic lung, later")
    HOST.click(later[0].center_ras)
    HOST.press(ui.placeButton)
    select_row(ui, 4)
    zoom(later[0].center_ras, 60)
    ui.advancedSection.collapsed, ui.followUpSection.collapsed = True, False
    HOST.set(ui.earlierSelector, "currentIndex", 1)
    save("blob-follow-up")


def walk_tutorial():
    from Testing.host.scenes import point_of

    ui = HOST.open("RandomWalkLRT").ui
    (lesion,) = load(ui, "Synthetic jaw")
    HOST.click(lesion.center_ras)
    HOST.type(ui.noteEdit, "Tooth 36")
    look_from(60)
    save("walk-result")

    center, handle = point_of("LesionLRT lesions"), point_of("LesionLRT outer sphere handles")
    HOST.drag(handle, center + 0.5 * (handle - center))
    save("walk-warning")


def main():
    for tutorial in (blob_tutorial, walk_tutorial):
        tutorial()
        HOST.reset()
    assert not HOST.take_errors()


if __name__ == "__main__":
    main()
