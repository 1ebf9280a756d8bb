"""Reading videos, photos and folders of frames as clips."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from wf_keras.video.clip import MAX_BYTES, Clip, resize_frame
from wf_keras.video.decoding import VIDEO_SUFFIXES, VideoFile
from wf_keras.video.frame_directories import FrameFolder
from wf_keras.video.norpix import NorpixFile, is_norpix
from wf_keras.video.photos import PHOTO_SUFFIXES, NotAPhoto, PhotoFile, PhotoTooLarge
from wf_keras.video.sampling import Sampling, check_count

SUFFIXES = VIDEO_SUFFIXES | PHOTO_SUFFIXES | {".gif", ".seq"}
"""The usual suffixes, in lower case, of files that `read` takes. It does not insist on them."""


def read(
    path: str | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    frame_rate: float | None = None,
    length: int | None = None,
    position: float = 0.0,
    max_side: int | None = None,
) -> Clip:
    """Reads a video, a photo or a folder of numbered frames. It seeks, and keeps only the result.

    Example:

    ```python
    clip = read("walk.mp4")
    middle = read("walk.mp4", frame_rate=8, length=16, position=0.5)
    ```

    Args:
        path: A local file or folder.
        start: Seconds from the first frame at which to begin.
        end: Seconds before which to stop.
        frame_rate: Takes the frame nearest to each of `start + k / frame_rate`, up to the last
            frame's time, and returns those ticks as the times. By default, takes every frame.
        length: The most frames to return. A shorter video gives fewer.
        position: Where those `length` frames lie between `start` and `end`: 0 is first, 0.5 the
            middle and 1 last. Needs `frame_rate`.
        max_side: Shrinks frames whose longer side has more pixels than this.

    Returns:
        A `Clip` of upright uint8 RGB frames with square pixels.
    """
    sampling = Sampling(
        start or 0.0, math.inf if end is None else end, frame_rate, length, position
    )
    with contextlib.closing(_open(Path(path))) as source:
        size = _fitted(source.size, max_side)

        def count(last_time: float) -> int:
            return min(sampling.count(last_time, source.rate), length or MAX_BYTES)

        expected = count(source.stated_duration) if source.stated_duration else length or MAX_BYTES
        # Headers can be wrong or absent, which matters where much memory depends on them.
        if expected > _most_frames(size) // 8:
            expected = count(source.last_time())
            _check_memory(path, expected, size)
        chosen = sampling.select(source.timeline, source.last_time)
        return _gather(path, chosen, expected, size, sampling, source.last_time)


def sample(
    clip: Clip,
    start: float | None = None,
    end: float | None = None,
    frame_rate: float | None = None,
    length: int | None = None,
    position: float = 0.0,
    max_side: int | None = None,
) -> Clip:
    """Samples a clip in memory: `sample(read(path), ...)` equals `read(path, ...)`.

    `start` and `end` are on the clock of `clip.times`. See `read` for the arguments.
    """
    first, last = float(clip.times[0]), float(clip.times[-1])
    sampling = Sampling(
        max(start, first) if start is not None and start >= 0 else start or first,
        math.inf if end is None else end,
        frame_rate,
        length,
        position,
    )
    size = _fitted(clip.frames.shape[1:3], max_side)
    expected = min(sampling.count(last), length or MAX_BYTES)
    _check_memory("The clip", expected, size)
    if frame_rate is None:
        expected = min(len(clip.times), length or MAX_BYTES)
    timeline = [(time, frame.view) for time, frame in zip(clip.times, clip.frames, strict=True)]
    chosen = sampling.select(lambda _: timeline, lambda: last)
    return _gather("The clip", chosen, expected, size, sampling, lambda: last)


def stream(
    path: str | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    frame_rate: float | None = None,
) -> Iterator[tuple[float, np.ndarray]]:
    """Yields the times and frames that `read` would return, one at a time, for any length."""
    sampling = Sampling(start or 0.0, math.inf if end is None else end, frame_rate)
    with contextlib.closing(_open(Path(path))) as source:
        time = None
        for time, render in sampling.select(source.timeline, source.last_time):
            yield time, resize_frame(render(), _fitted(source.size, None))
        if time is None:
            raise _no_frame(path, sampling, source.last_time())


def duration(path: str | os.PathLike[str]) -> float:
    """Returns `read(path).duration`, the seconds from first frame to last, without decoding all."""
    with contextlib.closing(_open(Path(path))) as source:
        return source.last_time()


def _open(path: Path) -> VideoFile | NorpixFile | PhotoFile | FrameFolder:
    if path.is_dir():
        suffixes = [file.suffix.lower() for file in path.iterdir()]
        videos, photos = (
            sum(s in kind for s in suffixes) for kind in (VIDEO_SUFFIXES, PHOTO_SUFFIXES)
        )
        if videos >= max(photos, 1):
            raise ValueError(f"{path} is a folder of videos, not of one clip's frames. Name each.")
        return FrameFolder(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a local file or folder.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    if is_norpix(path):
        return NorpixFile(path)
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        try:
            return PhotoFile(path)
        except NotAPhoto:
            pass
        except PhotoTooLarge:  # Phones take JPEGs of 200 million pixels, which FFmpeg reads.
            with path.open("rb") as file, contextlib.suppress(ValueError):
                if file.read(2) == b"\xff\xd8":
                    return VideoFile(path, "jpeg_pipe")
            raise
    return VideoFile(path)


def _fitted(size: tuple[int, ...], max_side: int | None) -> tuple[int, int]:
    if max_side is not None:
        check_count("max_side", max_side)
    scale = min(1.0, (max_side or math.inf) / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _most_frames(size: tuple[int, int]) -> int:
    return MAX_BYTES // (3 * math.prod(size))


def _check_memory(name: object, count: int, size: tuple[int, int]) -> None:
    if count > _most_frames(size):
        raise ValueError(
            f"{name} gives too many frames to hold: {MAX_BYTES / 2**30:g} GiB is "
            f"{_most_frames(size):,} frames of {size[1]}×{size[0]}. Ask for less with `start`, "
            f"`end`, `frame_rate`, `length` or `max_side`. Received: {count:,} frames or more"
        )


def _gather(
    name: object,
    chosen: Iterable[tuple[float, Callable[[], np.ndarray]]],
    expected: int,
    size: tuple[int, int],
    sampling: Sampling,
    last_time: Callable[[], float],
) -> Clip:
    times: list[float] = []
    # Room that is never written takes no memory. Stacking a list would need twice the clip's.
    frames = np.empty((expected + expected // 16 + 2, *size, 3), np.uint8)
    for index, (time, render) in enumerate(chosen):
        times.append(time)
        _check_memory(name, len(times), size)
        if index == len(frames):
            larger = np.empty((2 * index, *size, 3), np.uint8)
            larger[:index] = frames
            frames = larger
        frames[index] = resize_frame(render(), size)
    if not times:
        raise _no_frame(name, sampling, last_time())
    return Clip(frames[: len(times)], np.array(times))


def _no_frame(name: object, sampling: Sampling, last_time: float) -> ValueError:
    return ValueError(
        f"{name} has no frame in that span; its last is at {last_time:.3f} s. "
        f"Received: start={sampling.start}, end={sampling.end}"
    )
