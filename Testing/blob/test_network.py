import numpy as np
import pytest
from scipy import ndimage

from lesionlrt import Volume
from lesionlrt.blob.convolution import convolve
from lesionlrt.blob.network import WEIGHTS_FILE
from lesionlrt.blob.window import Window


def test_the_convolution_equals_scipys():
    rng = np.random.default_rng(0)
    x, kernel, bias = (
        rng.standard_normal(shape, np.float32) for shape in ((2, 6, 6, 6, 3), (3, 3, 3, 3, 4), 4)
    )
    result = convolve(x, kernel.reshape(-1, 4), bias)
    for sample, output in np.ndindex(2, 4):
        parts = [
            ndimage.correlate(x[sample, ..., c], kernel[..., c, output], mode="constant") for c in range(3)
        ]
        assert result[sample, ..., output] == pytest.approx(sum(parts) + bias[output], abs=1e-4)


def test_the_weights_are_small_plain_numbers():
    assert WEIGHTS_FILE.stat().st_size < 200_000
    with np.load(WEIGHTS_FILE, allow_pickle=False) as stored:
        assert all(np.isfinite(stored[name]).all() for name in stored.files)


@pytest.mark.parametrize("half_width_mm", [3, 12, 30])
def test_a_window_samples_a_ramp_in_the_right_place(half_width_mm):
    k, j, i = np.indices((40, 160, 160))
    volume = Volume(3.0 * k + 2 * j - i, np.diag([0.5, 0.5, 2, 1]))
    window = Window(volume.grid, np.array([19.3, 80.6, 78.2]), half_width_mm, 16)
    positions = window.origin + window.step * np.moveaxis(np.indices((16,) * 3), 0, -1)
    assert window.sample(volume) == pytest.approx(positions @ [3, 2, -1], abs=0.6)
