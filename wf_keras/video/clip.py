"""A clip in memory."""

import dataclasses

import cv2
import numpy as np

DEFAULT_RATE = 30.0
"""Frames a second for what has no clock of its own: a folder of frames, or a bare array."""
MAX_BYTES = 8 * 2**30
"""The most that one clip's frames may take in memory. The file itself may be of any length."""


def check_frames(frames: np.ndarray) -> np.ndarray:
    """Returns `frames` as an array, or raises if they are not uint8 RGB."""
    frames = np.asarray(frames)
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[-1] != 3 or not frames.size:
        raise ValueError(
            "`frames` must be uint8 RGB of shape (time, height, width, 3), and not empty. "
            f"Received: shape={frames.shape}, dtype={frames.dtype}"
        )
    return frames


def resize_frame(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resizes one frame to (height, width), edge to edge, and averages when it shrinks."""
    if frame.shape[:2] == size:
        return frame
    shrinks = size[0] <= frame.shape[0] and size[1] <= frame.shape[1]
    if not shrinks:  # OpenCV averages only if neither side grows.
        frame = resize_frame(frame, (min(size[0], frame.shape[0]), min(size[1], frame.shape[1])))
    return cv2.resize(
        frame, size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Clip:
    """Frames and their times. A photo is a clip of one frame.

    Attributes:
        frames: uint8 RGB, upright, `(time, height, width, 3)`.
        times: Seconds from the start of the video, in order, `(time,)`.
    """

    frames: np.ndarray
    times: np.ndarray

    def __post_init__(self) -> None:
        frames, times = check_frames(self.frames), np.asarray(self.times, np.float64)
        if times.shape != frames.shape[:1] or not (np.diff(times, prepend=0) >= 0).all():
            raise ValueError(
                f"`times` must hold {len(frames)} times in seconds, from 0 or later and in order. "
                f"Received: times={np.array2string(times, threshold=6)}"
            )
        object.__setattr__(self, "frames", frames)
        object.__setattr__(self, "times", times)

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the last."""
        return float(self.times[-1] - self.times[0])


def as_clip(clip: Clip | np.ndarray) -> Clip:
    """Returns a clip as it is, and gives bare frames times at `DEFAULT_RATE`."""
    if isinstance(clip, Clip):
        return clip
    frames = check_frames(clip)
    return Clip(frames, np.arange(len(frames)) / DEFAULT_RATE)
