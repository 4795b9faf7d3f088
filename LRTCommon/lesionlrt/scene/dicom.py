"""What a DICOM import, or the user, has said about a scan."""

from datetime import date
from typing import Any, Literal

import slicer

from lesionlrt.errors import InputError

_DATE_ATTRIBUTE = "LesionLRT.scanDate"


def dicomAttribute(volumeNode: Any, name: str) -> str:
    """An attribute of the scan's series, study or patient in the subject hierarchy; empty if none."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volumeNode) if hierarchy else 0
    while item and item != hierarchy.GetSceneItemID():
        if value := hierarchy.GetItemAttribute(item, f"DICOM.{name}"):
            return value
        item = hierarchy.GetItemParent(item)
    return ""


def firstScanOfPatient(volumeNode: Any, candidates: list[Any]) -> Any:
    """Lets scans be grouped by patient without the patient's ID leaving the scene."""
    patient = dicomAttribute(volumeNode, "PatientID")
    return next((n for n in candidates if patient and dicomAttribute(n, "PatientID") == patient), volumeNode)


def modality(volumeNode: Any) -> Literal["pet", "other"] | None:
    """None leaves it to the voxels. Cone-beam scans call themselves CT too, but hold no HU."""
    code = dicomAttribute(volumeNode, "Modality")
    units = volumeNode.GetVoxelValueUnits()
    if code == "PT" or (units and "SUV" in (units.GetCodeValue() or "")):
        return "pet"
    return None if code in ("", "CT") else "other"


def scanDate(volumeNode: Any) -> date | None:
    """The typed date, or else the study's."""
    try:
        return date.fromisoformat(
            volumeNode.GetAttribute(_DATE_ATTRIBUTE) or dicomAttribute(volumeNode, "StudyDate")
        )
    except ValueError:
        return None


def setScanDate(volumeNode: Any, text: str) -> None:
    """Empty text returns to the study's date."""
    text = text.strip()
    try:
        typed = date.fromisoformat(text).isoformat() if text else ""
    except ValueError:
        raise InputError(f"{text!r} is not a date. Type year, month and day, as in 2025-03-31.") from None
    volumeNode.SetAttribute(_DATE_ATTRIBUTE, typed)
