"""A picture that does not fit on the disk is an error that names it, and is never truncated."""

import numpy as np
import pytest

from tests.resource_limits import limit_file_size
from wf_keras import video
from wf_keras.plots.animation import save_animation
from wf_keras.plots.confusion import plot_confusion


def save_confusion(path):
    plot_confusion([[3, 1], [0, 4]], ["a", "b"], path)


def save_noise_animation(path):
    frames = np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), "uint8")
    clip = video.Clip(frames, np.arange(3) / 10)
    save_animation(clip, video.gaze(clip, "none"), path)


@pytest.mark.parametrize(
    ("save", "suffix"),
    [
        *((save_confusion, suffix) for suffix in (".png", ".JPG", ".pdf", ".tiff")),
        *((save_noise_animation, suffix) for suffix in (".GIF", ".webp", ".png")),
    ],
)
def test_storage_error_keeps_previous_picture(save, suffix, tmp_path):
    path = tmp_path / f"picture{suffix}"
    save(path)
    expected = path.read_bytes()
    with (
        pytest.raises(OSError, match="File too large") as raised,
        limit_file_size(len(expected) - 50),
    ):
        save(path)
    assert raised.value.filename == str(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [expected]
