"""A clip before and after a gaze, side by side."""

import io
import os
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from wf_keras.plots.gaze import check_suffix, shrunk
from wf_keras.plots.saving import write_picture
from wf_keras.plots.world import Canvas, spread
from wf_keras.video.clip import Clip, as_clip
from wf_keras.video.resampling import outlines
from wf_keras.video.view import View

MOST_FRAMES = 300
"""A longer view is thinned to this many frames, and keeps its speed."""

SUFFIXES = {".gif", ".webp", ".png"}
_SACCADE_SECONDS = 0.15
# Browsers slow down a frame that is shorter than this.
_LEAST_MILLISECONDS = 20


def save_animation(
    clip: Clip | np.ndarray, view: View, path: str | os.PathLike[str], side: int = 320
) -> None:
    """Writes the clip with the gaze's crop on the left, and the view in its world on the right.

    Args:
        clip: The clip that the gaze looked at.
        view: What `gaze` returned for it.
        path: A `.gif`, `.webp` or `.png` file.
        side: The most pixels on a side of each half.
    """
    check_suffix(path, SUFFIXES)
    clip = as_clip(clip)
    seconds = np.ptp(clip.times[view.indices]) or _SACCADE_SECONDS * len(view.frames)
    shown = spread(
        len(view.frames), min(MOST_FRAMES, 1 + int(seconds * 1000 / _LEAST_MILLISECONDS))
    )
    times = clip.times[view.indices[shown]]
    if np.ptp(times) == 0 or (np.diff(times) < 0).any():
        times = np.linspace(0, seconds, len(shown))
    # GIF counts in hundredths of a second: rounding the times, not the steps, avoids drift.
    steps = np.maximum(np.diff(np.round(times, 2) * 1000).round(), _LEAST_MILLISECONDS).tolist()
    first, *rest = map(Image.fromarray, _pictures(clip, view, shown, side))
    durations = [int(step) for step in [*steps, *(steps[-1:] or [100])]]
    duration = durations if rest else durations[0]
    buffer, image_format = io.BytesIO(), os.path.splitext(path)[1][1:]
    first.save(buffer, image_format, save_all=True, append_images=rest, duration=duration, loop=0)
    write_picture(buffer, path)


def _pictures(clip: Clip, view: View, shown: np.ndarray, side: int) -> Iterator[np.ndarray]:
    middle = np.abs(view.crops[(len(view.crops) - 1) // 2, :2, :2]).sum(axis=0)
    canvas = Canvas(view.transforms, tuple(middle[::-1] * clip.frames.shape[1:3]), side)
    for index in shown:
        before = shrunk(clip, view.indices[index], side)
        corners = (outlines(view.crops[index]) + 1) / 2 * before.shape[1::-1] - 0.5
        cv2.polylines(before, [np.rint(corners).astype(np.int32)], True, (255, 200, 0), 2)
        after = np.nan_to_num(canvas.draw(view.frames[index], index)).round().astype(np.uint8)
        height = max(len(before), len(after))
        yield np.hstack([_padded(before, height, 4), _padded(after, height, 0)])


def _padded(picture: np.ndarray, height: int, gap: int) -> np.ndarray:
    above = (height - len(picture)) // 2
    return np.pad(picture, ((above, height - len(picture) - above), (0, gap), (0, 0)))
