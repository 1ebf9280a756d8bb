"""Clips: reading, camera motion, gaze and augmentation.

Keras is imported only when camera motion or `gaze` is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wf_keras.gaze_names import GAZES
from wf_keras.video.augmentation import (
    add_camera_motion,
    crop,
    flip,
    random_crop,
    resize,
    stabilize,
    take,
    to_length,
)
from wf_keras.video.clip import Clip
from wf_keras.video.detection import detect_people
from wf_keras.video.pursuit import NobodyInView, smooth_track, track_person
from wf_keras.video.reading import SUFFIXES, duration, read, sample, stream
from wf_keras.video.saccades import saccade_boxes
from wf_keras.video.view import View

if TYPE_CHECKING:
    from wf_keras.video.gazes import gaze
    from wf_keras.video.motion import Motion, estimate_motion
    from wf_keras.video.opencv import from_opencv

__all__ = [
    "GAZES",
    "SUFFIXES",
    "Clip",
    "Motion",
    "NobodyInView",
    "View",
    "add_camera_motion",
    "crop",
    "detect_people",
    "duration",
    "estimate_motion",
    "flip",
    "from_opencv",
    "gaze",
    "random_crop",
    "read",
    "resize",
    "saccade_boxes",
    "sample",
    "smooth_track",
    "stabilize",
    "stream",
    "take",
    "to_length",
    "track_person",
]

_NEED_KERAS = {
    "gaze": "gazes",
    "Motion": "motion",
    "estimate_motion": "motion",
    "from_opencv": "opencv",
}


def __getattr__(name: str) -> Any:
    if name not in _NEED_KERAS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEED_KERAS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
