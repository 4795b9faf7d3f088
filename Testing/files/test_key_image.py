import io

import numpy as np
import pytest
from PIL import Image

from lesionlrt import Volume
from lesionlrt.files.key_image import key_image, png_bytes
from Testing.files.samples import CENTER_RAS, STEPS, ball, nodule_scan

RED = (1, 0, 0)
PIXELS_PER_MM = 256 / 30


def red_pixels(rgb, view):
    return np.argwhere((rgb[:, 260 * view : 260 * view + 256] == (255, 0, 0)).all(axis=-1))


@pytest.mark.parametrize("steps", STEPS)
def test_the_outline_is_round_and_lies_on_the_nodule_however_the_scan_is_stored(steps):
    scan = nodule_scan(STEPS[steps])
    rgb = key_image(scan, ball(scan.grid), center_ras=CENTER_RAS, color=RED)
    for view in range(3):
        radii_mm = np.linalg.norm(red_pixels(rgb, view) - 127.5, axis=1) / PIXELS_PER_MM
        assert np.abs(radii_mm - 5).max() < 1
        assert rgb[128, 260 * view + 128, 0] > 200 > 50 > rgb[128, 260 * view + 190, 0]


def test_views_hang_as_radiologists_expect():
    scan = nodule_scan()
    right_anterior_superior = ball(scan.grid, np.add(CENTER_RAS, 2))
    rgb = key_image(scan, right_anterior_superior, center_ras=CENTER_RAS, color=RED)
    for view in range(3):
        assert np.allclose(red_pixels(rgb, view).mean(axis=0), 127.5 - 2 * PIXELS_PER_MM, atol=4)


@pytest.mark.parametrize("value", [np.nan, 7.0])
def test_a_blank_single_slice_still_gives_a_png(value):
    volume = Volume(np.full((9, 9), value), np.eye(4))
    rgb = key_image(volume, ball(volume.grid, (4, 4, 0), 2), color=RED, calipers_ras=[((2, 4, 0), (6, 4, 0))])
    assert len(red_pixels(rgb, 0))
    assert tuple(rgb[127, 128]) == (120, 255, 120)
    assert np.array_equal(Image.open(io.BytesIO(png_bytes(rgb))), rgb)
