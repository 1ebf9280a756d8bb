"""What the clip pipeline does for one clip, in NumPy."""

import os
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from wf_keras import video
from wf_keras.datasets.cache import Cache
from wf_keras.datasets.footage import Footage, cached_detector
from wf_keras.layers.metadata import ClipSettings, settings_of
from wf_keras.preprocessing import held_frames

_LEAST_CROP = 0.8
_NEED_MOTION = ("stabilization", "fixation", "pursuit_fixation")


class ClipLoader:
    """Reads, looks at and augments a model's clips. `clip_dataset` describes the arguments."""

    def __init__(
        self,
        model: keras.Model,
        training: bool,
        flip: bool,
        cache: Cache | bool,
        before: Callable[[video.Clip, np.random.Generator], video.Clip] | None = None,
        after: Callable[[video.View], video.View] | None = None,
        **options: Any,
    ) -> None:
        settings = settings_of(model)
        if not isinstance(settings, ClipSettings):
            raise ValueError(f"Clips are for a video model. Received: event model '{model.name}'")
        if not isinstance(cache, Cache | bool):
            raise ValueError(f"`cache` must be True, False or a `Cache`. Received: {cache=}")
        self.settings, self.size = settings, (settings.height, settings.width)
        self.training, self._flip, self._before, self._after = training, flip, before, after
        # What was computed from the file does not hold for frames that `before` has changed.
        self._cache = None if before or not cache else Cache() if cache is True else cache
        self._options = {name: value for name, value in options.items() if value is not None}
        self._detects = "pursuit" in settings.gaze and "boxes" not in self._options
        if self._cache and self._detects:
            self._options.setdefault("detector", cached_detector(cache=self._cache))

    def load(
        self,
        position: float,
        random: np.random.Generator,
        source: str | os.PathLike[str] | video.Clip,
        start: float | None = None,
        end: float | None = None,
    ) -> tuple[video.View, tuple[float, float]]:
        """Returns a view, and its start and end in seconds. Training draws its own `position`."""
        length, rate = self.settings.length, self.settings.frame_rate
        footage = Footage(source, rate, start or 0.0, end)
        clip = footage.clip(length, random.random() if self.training else position)
        span = clip.times[0], clip.times[-1] + 1 / rate
        if self._before:
            clip = self._before(clip, random)
        if self.training:
            # Larger at first, so that the closest random crop is not an enlargement.
            roomy = round(self.size[0] / _LEAST_CROP), round(self.size[1] / _LEAST_CROP)
            view = self._look(footage, clip, roomy)
            view = video.random_crop(view, self.size, _LEAST_CROP, random)
            view = video.flip(view) if self._flip and random.random() < 0.5 else view
        else:
            view = self._look(footage, clip, self.size)
        view = video.take(view, np.asarray(held_frames(len(view.frames), length)))
        return self._after(view) if self._after else view, span

    def _look(self, footage: Footage, clip: video.Clip, size: tuple[int, int]) -> video.View:
        kind, options = self.settings.gaze, dict(self._options)
        if self._cache and kind in _NEED_MOTION and "motion" not in options:
            options["motion"] = footage.motion(clip, self._cache)
        # A fixed clip keeps prediction's own key frames. Random ones would seldom share any.
        if self.training and self._detects:
            options["boxes"] = footage.person(clip, options.get("detector"))
        return video.gaze(clip, kind, size, count=self.settings.length, **options)
