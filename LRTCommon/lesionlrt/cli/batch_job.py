"""One row of a batch, run in the process that holds its scan."""

import io
from dataclasses import replace

import numpy as np

import lesionlrt
from lesionlrt.cli.batch_folder import BatchFolder, Job, Record
from lesionlrt.cli.outputs import require_replaceable
from lesionlrt.cli.references import reference_of
from lesionlrt.cli.results import result_row
from lesionlrt.cli.settings import Settings
from lesionlrt.errors import OutputError, SegmentationError
from lesionlrt.files.atomic import write_bytes
from lesionlrt.files.masks import read_mask, write_mask
from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume

_OWNER = "batch"
_EDITED = "The mask has been edited. It is kept as it is, and the numbers are its own."
_REMEDY = "It is kept. Move it away to have this row segmented."
_NO_VOXELS, _NO_BOX = np.zeros((0, 0, 0), bool), (slice(0, 0),) * 3


def run_job(folder: BatchFolder, settings: Settings, draw: bool, volume: Volume, job: Job) -> None:
    """Write the job's mask, then its picture, and last the record that says that it is done."""
    settings = replace(settings, **job.options)
    volume.grid.index_inside(job.point_ras)
    reference = reference_of(job, volume.grid)
    record, digest = folder.record(job), folder.mask_digest(job)
    is_edited = bool(record and digest and (digest != record.mask_digest or record.row["status"] == "edited"))
    if record and is_edited:
        if record.point_ras != list(job.point_ras):
            raise OutputError(f"{folder.mask(job)} has been edited, and the row's point has moved. {_REMEDY}")
        lesion = replace(_stored(volume, folder, job, record), quality="unrated", warnings=(_EDITED,))
    elif record and digest and record.mask_inputs == job.mask_inputs:
        lesion = _stored(volume, folder, job, record)
    else:
        try:
            lesion = _written(volume, folder, job, settings)
        except SegmentationError:
            if draw:
                _draw(folder, volume, job, Lesion.from_mask(volume.grid, _NO_VOXELS, _NO_BOX), reference)
            raise
        digest = folder.mask_digest(job)

    row = result_row(lesion, lesionlrt.measure(volume, lesion, modality=settings.modality), reference)
    row |= {"status": "edited" if is_edited else "ok", "mask": folder.mask(job).name}
    if draw:
        _draw(folder, volume, job, lesion, reference)
    folder.save_record(job, Record(list(job.point_ras), job.mask_inputs, job.score_inputs, digest or "", row))


def _written(volume: Volume, folder: BatchFolder, job: Job, settings: Settings) -> Lesion:
    # What is there answers an earlier version of the row, and must not outlive a refusal.
    require_replaceable(folder.mask(job), _REMEDY, _OWNER)
    folder.forget(job)
    lesion = _segmented(volume, job, settings)
    require_replaceable(
        folder.mask(job), _REMEDY, _OWNER
    )  # Someone may have saved there during a long solve.
    write_mask(folder.mask(job), lesion, names=[job.name], owner=_OWNER)
    return lesion


def _segmented(volume: Volume, job: Job, settings: Settings) -> Lesion:
    if job.inner_mm is None or job.outer_mm is None:
        return lesionlrt.segment_blob(volume, job.point_ras, **settings.for_blob())
    walk = lesionlrt.random_walk(volume, job.point_ras, job.inner_mm, job.outer_mm, **settings.for_walk())
    return walk.segment(settings.k)


def _stored(volume: Volume, folder: BatchFolder, job: Job, record: Record) -> Lesion:
    row = record.row
    lesion = read_mask(folder.mask(job), volume.grid, near_ras=job.point_ras)
    return replace(
        lesion,
        method=row["method"],
        parameters=row["parameters"],
        quality=row["quality"],
        warnings=tuple(row["warnings"]),
    )


def _draw(folder: BatchFolder, volume: Volume, job: Job, lesion: Lesion, reference: Lesion | None) -> None:
    from PIL import Image

    from lesionlrt.files.key_image import key_image

    rgb = key_image(
        volume, lesion, reference=reference, center_ras=None if lesion.mask.any() else job.point_ras
    )
    # A third of a PNG's size, which counts in a report of thousands. Full colour keeps thin outlines sharp.
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "JPEG", quality=75, subsampling=0)
    write_bytes(folder.picture(job), encoded.getvalue())
