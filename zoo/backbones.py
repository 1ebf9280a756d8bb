"""Choosing the pretrained model for a user's examples, and fitting its settings to them."""

import collections
import math
import os
from typing import Any

import keras
import numpy as np

import zoo
from wf_keras import layers, preprocessing
from wf_keras.datasets import Examples
from wf_keras.layers import checks
from wf_keras.layers.metadata import settings_of
from zoo import dinov2, linear_top

_EVENT_BUILDERS = ("EventActions", "EventResNet")
_CLIP_SHAPES = {
    "WorldActions": (20, 196, 252),
    "WorldResNet18": (16, 224, 224),
    "WorldResNet50": (64, 224, 224),
}
_PHOTO_SHAPE = (1, 224, 224)

_SURVEYED = 100
_MAX_EXTENT_RATIO = 2
_USUAL_WINDOW = 100_000
_LEAST_EVENTS = 1000  # In a window: one saccade of an N-MNIST digit has about 1,400.


def backbone_for(
    examples: Examples,
    model: str | os.PathLike[str] | None = None,
    *,
    window: float | None = None,
    motion: str | None = None,
    frames: int | None = None,
    frame_rate: float | None = None,
    size: tuple[int, int] | None = None,
    gaze: str | None = None,
    **reading: Any,
) -> keras.Model:
    """Returns a pretrained model that turns each clip or window of `examples` into one vector.

    Args:
        examples: From `datasets.read_examples`.
        model: By default `"EventActions"` for events, and `"WorldActions"` for videos and photos.
            Also `"EventResNet"`, `"WorldResNet18"`, `"WorldResNet50"`, or anything that `zoo.load`
            takes, which keeps its own settings unless others are given.
        window: For events, the seconds in a window. By default 0.1: longer if that holds under
            1,000 events, and the whole recording if recordings are not much longer.
        motion: For events, `"keep"` (default), `"tnt"` or `"invariant"`. See `EventResNet`.
        frames: For videos, the frames in a clip.
        frame_rate: For videos, frames a second.
        size: Height and width of a frame, which `WorldActions` rounds to multiples of 14. For
            events, of the box that their picture must fit.
        gaze: For videos and photos, the eye movement. See `video.gaze`.
        **reading: For events, `sensor`, `columns` and `time_unit`, as `events.read` takes them.
            The model stores them, for files that do not state their own.
    """
    duration = None
    if window is not None:
        checks.check_positive(window=window)
        duration = max(1, round(window * 1e6))
    if size is not None:
        checks.check_counts(height=size[0], width=size[1])
    if examples.kind == "events":
        _refuse("event recordings", frames=frames, frame_rate=frame_rate, gaze=gaze)
        if model is None or model in _EVENT_BUILDERS:
            builder = model or "EventActions"
            backbone = _event_model(examples, builder, duration, motion, size, reading)
        else:
            backbone = _with_settings(_pretrained(examples, model), duration=duration)
            _refuse(f"{model}, whose network is already built", motion=motion, size=size)
        settings_of(backbone).reader_defaults |= _given(**reading)
        return backbone

    _refuse("videos or photos", window=window, motion=motion, **reading)
    still = examples.kind == "photo" and gaze != "saccades"
    if model is None or model in _CLIP_SHAPES:
        name = str(model or "WorldActions")
        usual = _PHOTO_SHAPE if still else _CLIP_SHAPES[name]
        if size and name == "WorldActions":
            rows, columns = (max(1, round(side / dinov2.PATCH_SIZE)) for side in size)
            size = rows * dinov2.PATCH_SIZE, columns * dinov2.PATCH_SIZE
        shape = (usual[0] if frames is None else frames, *(size or usual[1:]), 3)
        checks.check_counts(frames=shape[0])
        options = _given(frame_rate=frame_rate, gaze=gaze)
        return getattr(zoo, name)(include_top=False, pooling="avg", input_shape=shape, **options)
    backbone = _pretrained(examples, model)
    wanted = dict(
        zip(("length", "height", "width"), (frames, *(size or (None, None))), strict=True)
    )
    for (name, value), fixed in zip(
        wanted.items(), backbone.input["frames"].shape[1:], strict=False
    ):
        if None not in (value, fixed) and value != fixed:
            raise ValueError(f"{model} takes clips of {name} {fixed} only. Received: {value}")
    if still and frames is None and backbone.input["frames"].shape[1] is None:
        wanted["length"] = 1
    return _with_settings(backbone, frame_rate=frame_rate, gaze=gaze, **wanted)


def get_reader_defaults(examples: Examples, model: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Returns the reader options that `model`, as `backbone_for` takes it, has stored."""
    if examples.kind != "events" or model is None or model in _EVENT_BUILDERS:
        return {}
    return settings_of(_pretrained(examples, model)).reader_defaults


def _event_model(
    examples: Examples,
    builder: Any,
    duration: int | None,
    motion: str | None,
    size: tuple[int, int] | None,
    reading: dict[str, Any],
) -> keras.Model:
    sensor, usual = _survey(examples, reading)
    side = size and max(1, round(max(sensor) * min(np.divide(size, sensor))))
    options = _given(sensor=sensor, duration=duration or usual, motion=motion, image_size=side)
    return getattr(zoo, builder)(include_top=False, pooling="avg", **options)


def _survey(examples: Examples, reading: dict[str, Any]) -> tuple[tuple[int, int], int]:
    """Returns the sensor's size and a window in microseconds, from an even sample of recordings."""
    stated_sizes: list[tuple[int, int]] = []
    extents: list[tuple[int, int]] = []
    spans, counts = [], []
    for example in examples[:: math.ceil(len(examples) / _SURVEYED)]:
        stream: Any = preprocessing.open_recording(
            example.path, example.start, example.end, **reading
        )
        (extents if stream.size_inferred else stated_sizes).append((stream.height, stream.width))
        chunks = [(c["t"][0], c["t"][-1], len(c)) for c in stream if len(c)]
        if not chunks:
            raise preprocessing.no_events(stream)
        spans.append(chunks[-1][1] - chunks[0][0] + 1)
        counts.append(sum(count for *_, count in chunks))
    window = max(_USUAL_WINDOW, _LEAST_EVENTS * np.median(np.divide(spans, counts)))
    if np.median(spans) < 1.5 * window:
        window = min(max(spans), 1.5 * np.median(spans))
    step = 10 ** max(int(math.log10(window)) - 1, 0)  # Two figures, rounded up.
    return _select_sensor_size(stated_sizes, extents), math.ceil(window / step) * step


def _select_sensor_size(
    stated_sizes: list[tuple[int, int]], extents: list[tuple[int, int]]
) -> tuple[int, int]:
    """Returns the most common size. The files that state none vote for their common extent."""
    votes = collections.Counter(stated_sizes)
    if extents:
        sizes = np.array(extents)
        # A few much larger files are from another camera, and are shrunk to fit.
        limit = _MAX_EXTENT_RATIO * np.quantile(sizes, 0.9, axis=0, method="lower")
        height, width = np.where(sizes <= limit, sizes, 0).max(axis=0).tolist()
        # Events seldom reach a sensor's last row and column.
        same_camera = (
            size
            for size, _ in votes.most_common()
            if height <= size[0] <= 1.25 * height and width <= size[1] <= 1.25 * width
        )
        votes[next(same_camera, (height, width))] += len(extents)
    return votes.most_common(1)[0][0]


def _pretrained(examples: Examples, source: str | os.PathLike[str]) -> keras.Model:
    """Returns what `zoo.load` gives, without its top."""
    builders = _EVENT_BUILDERS if examples.kind == "events" else tuple(_CLIP_SHAPES)
    mismatch = f"The data is of kind {examples.kind!r}, which {source} does not take."
    if source in (*_EVENT_BUILDERS, *_CLIP_SHAPES):
        raise ValueError(f"{mismatch} Use one of {', '.join(builders)}.")
    model = zoo.load(source)
    if isinstance(settings_of(model), layers.EventSettings) != (examples.kind == "events"):
        raise ValueError(mismatch)
    return linear_top.without_top(model)


def _with_settings(model: keras.Model, **changes: Any) -> keras.Model:
    settings = settings_of(model)
    checked = type(settings)(**settings.settings | _given(**changes))
    for name, value in checked.settings.items():
        setattr(settings, name, value)
    return model


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(what: str, **options: Any) -> None:
    if given := _given(**options):
        raise ValueError(f"These options do not apply to {what}. Received: {given}")
