"""A lesion's outline on axial, coronal and sagittal views, as radiologists hang them."""

import io
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy import ndimage

from lesionlrt.geometry import Box, box_start
from lesionlrt.lesion import Lesion
from lesionlrt.volume import Volume

Color = Sequence[float]

LESION_COLOR = (1.0, 0.6, 0.1)
REFERENCE_COLOR = (0.2, 0.8, 1.0)
_CALIPER_RGB = (120, 255, 120)
_GAP_PIXELS = 4
_MIN_HALF_WIDTH_MM = 15.0
_HALF_WIDTH_WITHOUT_LESION_MM = 40.0
_SCALE_BARS_MM = (5, 10, 20, 50, 100)
# For each view: the RAS directions of right and down on the screen, and the letters at its left and top.
_VIEWS = (
    ((-1, 0, 0), (0, -1, 0), "R", "A"),
    ((-1, 0, 0), (0, 0, -1), "R", "S"),
    ((0, -1, 0), (0, 0, -1), "A", "S"),
)


def key_image(
    volume: Volume,
    lesion: Lesion,
    *,
    center_ras: ArrayLike | None = None,
    color: Color = LESION_COLOR,
    reference: Lesion | None = None,
    calipers_ras: Sequence[ArrayLike] = (),
    window: tuple[float, float] | None = None,
    view_pixels: int = 256,
) -> np.ndarray:
    """Three views side by side, as a uint8 RGB array. The lesions lie on the volume's grid.

    Parameters
    ----------
    center_ras : where the views cross; by default inside the lesion. Needed, and marked, if it is empty.
    color : the outline's red, green and blue, from 0 to 1.
    reference : a second outline, in blue.
    calipers_ras : pairs of end points, drawn on the axial view.
    window : the intensities shown as black and white; by default those around the lesion.
    """
    center = _middle_ras(lesion) if center_ras is None else np.asarray(center_ras, float)
    outlines = [(lesion, color)] if reference is None else [(reference, REFERENCE_COLOR), (lesion, color)]
    least_mm = _MIN_HALF_WIDTH_MM if lesion.mask.size else _HALF_WIDTH_WITHOUT_LESION_MM
    half_width_mm = max(least_mm, *(1.3 * _reach_mm(shown, center) for shown, _ in outlines))
    mm_per_pixel = 2 * half_width_mm / view_pixels
    grid = volume.grid
    # Sampling the scan is the slow part, and enlarging two samples a voxel looks the same.
    samples = min(view_pixels, math.ceil(2 * 2 * half_width_mm / grid.spacing_mm.min()))
    offsets_mm = ((np.arange(samples) + 0.5) * 2 / samples - 1) * half_width_mm
    points_ras = [
        center + offsets_mm[:, None, None] * down + offsets_mm[:, None] * right for right, down, *_ in _VIEWS
    ]
    index = np.moveaxis(grid.index_from_ras(np.stack(points_ras)), -1, 0)

    grey = np.rint(255 * _enlarged(_brightness(volume, index, window), view_pixels)).astype(np.uint8)
    rgb = np.stack([grey] * 3, axis=-1)
    for shown, outline_color in outlines:
        inside = _enlarged(_occupancy(shown, index), view_pixels) >= 0.5
        rgb[_edge(inside)] = np.rint(255 * np.asarray(outline_color[:3]))

    sheet = Image.new("RGB", (3 * view_pixels + 2 * _GAP_PIXELS, view_pixels), "white")
    for n, (right, down, left_letter, top_letter) in enumerate(_VIEWS):
        view = Image.fromarray(rgb[n])
        draw = ImageDraw.Draw(view)
        for ends in calipers_ras if n == 0 else ():
            pixels = (np.asarray(ends) - center) @ np.transpose([right, down]) / mm_per_pixel
            draw.line((pixels + (view_pixels - 1) / 2).ravel().tolist(), fill=_CALIPER_RGB)
        if not lesion.mask.size:
            draw.ellipse([view_pixels // 2 + step for step in (-5, -5, 4, 4)], outline=_CALIPER_RGB)
        _annotate(draw, view_pixels, left_letter, top_letter, mm_per_pixel if n == 0 else None)
        sheet.paste(view, (n * (view_pixels + _GAP_PIXELS), 0))
    return np.array(sheet)


def stacked(images: Sequence[np.ndarray]) -> np.ndarray:
    """Key images one above the other."""
    gap = np.full_like(images[0][:_GAP_PIXELS], 255)
    return np.vstack([part for image in images for part in (gap, image)][1:])


def png_bytes(rgb: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


def _middle_ras(lesion: Lesion) -> np.ndarray:
    """The lesion's voxel nearest to its centroid, which itself may lie outside a curved lesion."""
    voxels = np.argwhere(lesion.mask)
    squared_mm2 = (((voxels - voxels.mean(axis=0)) * lesion.grid.spacing_mm) ** 2).sum(axis=1)
    return lesion.grid.ras_from_index(voxels[squared_mm2.argmin()] + box_start(lesion.box))


def _reach_mm(lesion: Lesion, center_ras: np.ndarray) -> float:
    if not lesion.mask.size:
        return 0.0
    ends = np.array([(side.start - 0.5, side.stop - 0.5) for side in lesion.box])
    corners = np.stack(np.meshgrid(*ends), axis=-1)
    return float(np.abs(lesion.grid.ras_from_index(corners) - center_ras).max())


def _sampled(values: np.ndarray, box: Box, index: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(
        values, index - box_start(box)[:, None, None, None], order=1, mode="nearest"
    )


def _brightness(volume: Volume, index: np.ndarray, window: tuple[float, float] | None) -> np.ndarray:
    last = np.array(volume.grid.shape) - 1
    flat = index.reshape(3, -1)
    starts = np.clip(np.floor(flat.min(axis=1)), 0, last).astype(int)
    stops = np.clip(np.ceil(flat.max(axis=1)), 0, last).astype(int) + 1
    box = tuple(map(slice, starts.tolist(), stops.tolist()))
    values = _sampled(volume.intensities(box), box, index)
    middle = last[:, None, None, None] / 2
    values[(np.abs(index - middle) > middle + 0.5).any(axis=0)] = np.nan
    measured = values[np.isfinite(values)]
    black, white = window or (np.percentile(measured, (0.5, 99.8)) if measured.size else (0, 1))
    return np.nan_to_num((values - black) / ((white - black) or 1)).clip(0, 1)


def _occupancy(lesion: Lesion, index: np.ndarray) -> np.ndarray:
    box = tuple(slice(side.start - 1, side.stop + 1) for side in lesion.box)
    return _sampled(np.pad(lesion.mask, 1).astype(np.float32), box, index)


def _enlarged(views: np.ndarray, size: int) -> np.ndarray:
    images = (Image.fromarray(view.astype(np.float32)) for view in views)
    return np.stack([np.asarray(image.resize((size, size), Image.Resampling.BILINEAR)) for image in images])


def _edge(inside: np.ndarray) -> np.ndarray:
    """The pixels on either side of the boundary in each view."""
    edge = np.zeros_like(inside)
    for flips, marks in ((inside, edge), (inside.swapaxes(1, 2), edge.swapaxes(1, 2))):
        changes = flips[:, 1:] != flips[:, :-1]
        marks[:, 1:] |= changes
        marks[:, :-1] |= changes
    return edge


def _annotate(draw: ImageDraw.ImageDraw, size: int, left: str, top: str, mm_per_pixel: float | None) -> None:
    labels = [((4, size // 2 - 6), left), ((size // 2 - 3, 2), top)]
    if mm_per_pixel:
        bar_mm = min(_SCALE_BARS_MM, key=lambda length: abs(length / mm_per_pixel - size / 4))
        draw.rectangle((5, size - 9, 6 + round(bar_mm / mm_per_pixel), size - 6), "white", "black")
        labels.append(((6, size - 23), f"{bar_mm} mm"))
    for position, text in labels:
        draw.rectangle(np.add(draw.textbbox(position, text), (-2, -2, 1, 1)).tolist(), "black")
        draw.text(position, text, fill="white")
