"""Which clips of a video a model sees: a few that stand for all of it, or each in turn."""

import collections
import functools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from wf_keras import events, video
from wf_keras.layers import ClipSettings
from wf_keras.ops.compilation import Tensor
from wf_keras.video.sampling import Sampling, check_count


def sampled(source: video.Clip | str | os.PathLike[str], *sampling: Any) -> video.Clip:
    """Is `video.read` for a file, and `video.sample` for a clip in memory."""
    if isinstance(source, video.Clip):
        return video.sample(source, *sampling)
    return video.read(source, *sampling)


def covering_clips(
    settings: ClipSettings, source: object, start: float | None, end: float | None, clips: int
) -> Iterator[video.Clip]:
    """Yields as few clips as cover a span, or `clips` of them from its first frame to its last.

    One clip comes from the middle. `start` and `end` are seconds after the first frame.
    """
    check_count("clips", clips)
    length, rate = settings.length, settings.frame_rate
    source = _checked(source)
    if isinstance(source, video.Clip):
        source = video.Clip(source.frames, source.times - source.times[0])
    take = functools.partial(sampled, source, start, end, rate)
    if clips == 1:
        yield take(length, 0.5)
        return
    # One frame too many shows whether there is more, so a photo or short video is opened once.
    opening = take(length + 1)
    yield video.Clip(opening.frames[:length], opening.times[:length])
    if len(opening.frames) > length:
        del opening
        duration = source.duration if isinstance(source, video.Clip) else video.duration(source)
        frames = Sampling(start or 0.0, math.inf if end is None else end, rate).count(duration)
        for first in map(int, compute_clip_starts(frames, length, clips)[1:]):
            # Half a frame more, because a position is rounded down to a frame.
            yield take(length, min(1.0, (first + 0.5) / (frames - length)))


def compute_clip_starts(frame_count: int | Tensor, length: int, max_count: int) -> Tensor:
    """Returns the first frame index of each clip, for `covering_clips` and for exported graphs.

    The clips are as few as cover `frame_count` frames, at most `max_count`, and evenly spaced
    from the first frame to the last.
    """
    count = ops.minimum((frame_count + length - 1) // length, max_count)
    last_start = ops.maximum(frame_count - length, 0)
    return ops.arange(count, dtype="int32") * last_start // ops.maximum(count - 1, 1)


def consecutive_clips(
    settings: ClipSettings, source: object, overlap: float = 0.0
) -> Iterator[video.Clip]:
    """Yields clip after clip in one pass. The last reaches back, so that it is whole."""
    if not 0 <= overlap < 1:
        raise ValueError(f"`overlap` must be a fraction, 0 <= overlap < 1. Received: {overlap=}")
    length, rate = settings.length, settings.frame_rate
    source = _checked(source)
    frames: Iterable[tuple[float, np.ndarray]]
    if isinstance(source, video.Clip):
        pairs = [*zip(source.times - source.times[0], source.frames, strict=True)]
        frames = Sampling(frame_rate=rate).select(lambda _: pairs, lambda: pairs[-1][0])
    else:
        frames = video.stream(source, frame_rate=rate)
    recent: collections.deque[tuple[float, np.ndarray]] = collections.deque(maxlen=length)

    def clip() -> video.Clip:
        times, pixels = zip(*recent, strict=True)
        return video.Clip(np.stack(pixels), np.array(times))

    stride, unseen = max(1, round(length * (1 - overlap))), 0
    for frame in frames:
        recent.append(frame)
        unseen += 1
        if len(recent) == length and unseen >= stride:
            unseen = 0
            yield clip()
    if unseen:
        yield clip()


def _checked(source: object) -> video.Clip | str | os.PathLike[str]:
    if isinstance(source, video.Clip):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(
            f"A video model takes a `Clip` or a path. Received: {type(source).__name__}"
        )
    if Path(source).suffix.lower() in events.SUFFIXES:
        raise ValueError(f"{source} is an event recording, but the model takes video.")
    return source
