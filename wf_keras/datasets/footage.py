"""Clips of one video, with camera motion and people that are computed only once."""

import dataclasses
import os

import numpy as np

from wf_keras import video
from wf_keras.covering import sampled
from wf_keras.datasets.cache import Arrays, Cache, source_digest
from wf_keras.video.detection import Detector
from wf_keras.video.motion import Motion, estimate_steps, from_steps

# Motion is kept in runs of this many steps, so that a clip of a long video needs only its own.
_RUN = 32
_KEY_INTERVAL = 0.3


@dataclasses.dataclass(frozen=True)
class Footage:
    """A file, a span of one, or frames in memory, sampled at `start + k / frame_rate`."""

    source: str | os.PathLike[str] | video.Clip
    frame_rate: float
    start: float = 0.0
    end: float | None = None

    def clip(self, length: int, position: float = 0.0, skip: int = 0) -> video.Clip:
        """Returns up to `length` frames after the first `skip`. `position` is as for `read`."""
        start = self.start + skip / self.frame_rate
        return sampled(self.source, start, self.end, self.frame_rate, length, position)

    def motion(self, clip: video.Clip, cache: Cache) -> Motion:
        """Returns `estimate_motion(clip.frames)` for one of this footage's clips."""
        first, last = self._ticks(clip)[[0, -1]].tolist()
        if first == last:
            return from_steps(np.zeros((0, 3, 3)), np.zeros(0, bool))
        runs = [self.run(skip, cache) for skip in range(first - first % _RUN, last, _RUN)]
        steps, valid = (np.concatenate([run[name] for run in runs]) for name in ("steps", "valid"))
        wanted = slice(first % _RUN, first % _RUN + last - first)
        return from_steps(steps[wanted], valid[wanted])

    def person(self, clip: video.Clip, detector: Detector | None) -> np.ndarray:
        """Returns `gaze`'s `boxes`, from key frames that all clips of this footage share."""
        stride = max(1, int(_KEY_INTERVAL * self.frame_rate))
        keys = np.flatnonzero(self._ticks(clip) % stride == 0).tolist() or [len(clip.times) // 2]
        key_frames = video.Clip(clip.frames[keys], clip.times[keys])
        track = video.track_person(key_frames, detector, 1 / self.frame_rate, smoothing=0)
        boxes = np.full((len(clip.times), 4), np.nan)
        boxes[keys] = np.nan if track is None else track
        return boxes

    def run(self, skip: int, cache: Cache) -> Arrays:
        """Returns one run of `steps` after the first `skip` frames, and which are `valid`."""

        def compute() -> Arrays:
            steps, valid = estimate_steps(self.clip(_RUN + 1, skip=skip).frames)
            return {"steps": steps, "valid": valid}

        settings = {
            "result": "camera motion",
            "code": source_digest("ops/*.py", "video/*.py", "datasets/footage.py"),
            "sampling": [self.frame_rate, self.start, self.end, skip],
        }
        if isinstance(self.source, video.Clip):
            return cache.get(self.source.frames, {**settings, "times": self.source.times}, compute)
        return cache.get(self.source, settings, compute)

    def _ticks(self, clip: video.Clip) -> np.ndarray:
        return np.rint((clip.times - self.start) * self.frame_rate).astype(int)


def cached_detector(
    detector: Detector | None = None, name: str | None = None, cache: Cache | None = None
) -> Detector:
    """Returns a person detector that looks at each frame once, and keeps its answer on disk.

    Args:
        detector: By default, `video.detect_people`.
        name: Identifies your own detector in the cache. Change it when its weights or settings do.
        cache: By default, `Cache()`.
    """
    if detector is not None and not name:
        raise ValueError(f"Your own detector needs a `name` in the cache. Received: {name=}")
    settings = {
        "result": "people",
        "by": name or source_digest("ops/*.py", "video/detection.py", "video/clip.py"),
    }
    find, kept = detector or video.detect_people, cache or Cache()
    return lambda frame: kept.get(frame, settings, lambda: {"people": find(frame)})["people"]


def camera_speed(
    path: str | os.PathLike[str], frame_rate: float = 6, cache: Cache | None = None
) -> float:
    """Returns how fast the camera moves the frame's corners, on average, in frame sizes a second.

    Args:
        path: A video.
        frame_rate: Frames a second at which the motion is estimated.
        cache: By default, `Cache()`.

    Returns:
        The mean over the steps that are known, or NaN if none is.
    """
    footage, count = Footage(path, frame_rate), int(video.duration(path) * frame_rate)
    runs = [footage.run(skip, cache or Cache()) for skip in range(0, count, _RUN)]
    steps = np.array([step for run in runs for step in run["steps"][run["valid"]]])
    if not steps.size:
        return np.nan
    corners = np.array([[-1, 1, -1, 1], [-1, -1, 1, 1], [1, 1, 1, 1]])
    return float(np.linalg.norm(steps @ corners - corners, axis=1).mean() / 2 * frame_rate)
