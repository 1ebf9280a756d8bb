"""From a recording or a clip to exactly the batch that a model takes."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from wf_keras import events, layers, video
from wf_keras.covering import covering_clips
from wf_keras.events.reading import span_in_microseconds
from wf_keras.gaze_names import GAZES
from wf_keras.layers import checks
from wf_keras.layers.metadata import settings_of
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.resizing import triangles
from wf_keras.video.filtering import frame_filter, frame_threads

EventSource = events.Recording | events.Stream
Source = EventSource | video.Clip | str | os.PathLike[str]

GRAPH_GAZES = ("none", "stabilization")
"""The gazes that are made of `keras.ops` alone, and so can go inside an exported model."""


MAX_CLIPS = 10
"""The most clips that stand for a video by default, which bounds time and memory."""


def preprocess(
    model: keras.Model,
    source: Source,
    gaze: str | None = None,
    start: float | None = None,
    end: float | None = None,
    *,
    clips: int = MAX_CLIPS,
) -> Any:
    """Returns the batch that `predict` feeds a model, by the settings that the model carries.

    Args:
        model: A model with an `EventSettings` or `ClipSettings` layer.
        source: A `Recording`, a `Stream`, a `Clip`, or a path.
        gaze: For a video model, another gaze than its own.
        start: Seconds after the first frame or event at which to begin.
        end: Seconds before which to stop.
        clips: For a video model, the most clips. With 1, it is the middle one.

    Returns:
        For an event model, an event batch with a row for each window that has events, in the
        model's sensor coordinates. For a video model, `{"frames": ..., "transforms": ...}` with a
        row for each clip: as few as cover the video, or `clips` spread evenly over a longer one.
        A video shorter than a clip holds its first and last frames.
    """
    settings = settings_of(model)
    if isinstance(settings, layers.ClipSettings):
        covering = covering_clips(settings, source, start, end, clips)
        return join_clips([clip_batch(settings, clip, gaze) for clip in covering])
    check_no_gaze(model, gaze)
    recording = open_recording(source, start, end, settings.reader_defaults)
    return event_batch(settings, recording, [*filled_windows(settings, recording)])


def no_events(source: Source) -> ValueError:
    """Returns the error for a source in which there is nothing to classify."""
    name = (
        "The recording" if isinstance(source, events.Recording) else getattr(source, "path", source)
    )
    return ValueError(f"{name} has no events to classify.")


def check_no_gaze(model: keras.Model, gaze: str | None) -> None:
    """Refuses a gaze for an event model, which would otherwise ignore it."""
    if gaze is not None:
        raise ValueError(f"'{model.name}' is an event model and has no gaze. Received: {gaze=}")


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    """Returns those of a caller's options that say how to read an event file."""
    return {name: options[name] for name in ("sensor", "columns", "time_unit") if name in options}


def open_recording(
    source: Source,
    start: float | None = None,
    end: float | None = None,
    defaults: dict[str, Any] | None = None,
    **reading: Any,
) -> EventSource:
    """Returns a source of events that knows its sensor's size. See `events.read` for the rest."""
    if isinstance(source, str | os.PathLike):
        if Path(source).suffix.lower() in video.SUFFIXES:
            raise ValueError(f"{source} is a video or photo, but the model takes events.")
        return events.stream(source, start, end, defaults=defaults, **reading)
    if not isinstance(source, EventSource):
        raise ValueError(
            f"An event model takes a `Recording` or a path. Received: {type(source).__name__}"
        )
    if reading:
        raise ValueError(f"These options are for opening a path. Received: {reading}")
    if start is None and end is None:
        return source
    if isinstance(source, events.Stream):
        raise ValueError(f"Give a stream's span to `events.stream`. Received: {start=}, {end=}")
    first, last = span_in_microseconds(start, end)
    times = source.events["t"] - source.events["t"][:1].sum()
    return dataclasses.replace(source, events=source.events[(first <= times) & (times < last)])


def event_windows(
    settings: layers.EventSettings, recording: EventSource, **options: Any
) -> Iterator[events.Window]:
    """Cuts a recording into a model's windows. `options` are those of `events.windows`."""
    if options.get("count") is None and options.get("duration_us") is None:
        options["duration_us"] = settings.duration
    return events.windows(recording, **options)


def filled_windows(
    settings: layers.EventSettings, recording: EventSource, **options: Any
) -> Iterator[events.Window]:
    """Yields the `event_windows` that have events, and raises if none has."""
    found = False
    for window in event_windows(settings, recording, **{**options, "skip_pauses": True}):
        if len(window.events):
            found = True
            yield window
    if not found:
        raise no_events(recording)


def event_batch(
    settings: layers.EventSettings,
    recording: EventSource,
    windows: list[events.Window],
    region: tuple[int, int, int, int] | None = None,
) -> np.ndarray:
    """Packs windows of a recording, and rescales its sensor, or `region` of it, to the model's."""
    batch = events.to_batch([w.events for w in windows], starts=[w.start for w in windows])
    canvas = np.array([settings.width, settings.height])
    sensor = np.array([recording.width, recording.height])
    if region is not None:
        corner, size = np.reshape(region, (2, 2))[:, ::-1]
        sensor = size if recording.size_inferred else np.clip(sensor - corner, 1, size)
    elif recording.size_inferred:
        # The events' extent is only a lower bound, so it is never a reason to enlarge them.
        sensor = np.maximum(sensor, canvas)
    if (sensor != canvas).any():
        is_event = batch[..., 3] != 0
        # A column at a time, because NumPy is slow along a short last axis.
        for axis, scale in enumerate(canvas / sensor):
            batch[..., axis] = ((batch[..., axis] + 0.5) * scale - 0.5) * is_event
    return batch


def clip_batch(
    settings: layers.ClipSettings, clip: video.Clip, gaze: str | None = None
) -> dict[str, np.ndarray]:
    """Makes a batch of one from a clip at the model's frame rate, with its gaze or another."""
    gaze = gaze or settings.gaze
    checks.check_choice("gaze", gaze, GAZES)
    size = (settings.height, settings.width)
    if gaze in GRAPH_GAZES:
        # These are the values of `clip_inputs`, sooner, and with no compilation for each shape.
        with frame_threads() as pool:
            resize = frame_filter(triangles, clip.frames.shape[1:3], size)
            frames = np.stack([*pool.map(resize, clip.frames)])
        moves = gaze == "stabilization" and len(frames) > 1
        scene = video.estimate_motion(clip.frames) if moves else video.View.of(clip.frames)
        transforms = scene.transforms
    else:
        view = video.gaze(clip, gaze, size, count=settings.length)
        frames, transforms = view.frames.astype("float32"), view.transforms
    if len(frames) != settings.length:
        held = ops.convert_to_numpy(held_frames(len(frames), settings.length))
        frames, transforms = frames[held], transforms[held]
    return {"frames": frames[None], "transforms": transforms[None]}


def join_clips(batches: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Joins batches of clips into one."""
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _resize_each(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Works one frame at a time, because a whole clip of 4K is too large as floats."""
    return ops.map(
        lambda image: ops.image.resize(ops.cast(image, "float32"), size, antialias=True), images
    )


def clip_inputs(
    settings: layers.ClipSettings,
    frames: Tensor,
    gaze: str,
    transforms: Tensor | None = None,
    resize: Callable[[Tensor, tuple[int, int]], Tensor] = _resize_each,
) -> dict[str, Tensor]:
    """Makes a model's inputs from clips of any size and at most its `length`, in `keras.ops`.

    Args:
        settings: The model's.
        frames: `(batch, time, height, width, 3)`, at the model's frame rate.
        gaze: One of `GRAPH_GAZES`.
        transforms: `(batch, time, 3, 3)`, in place of the gaze's.
        resize: Brings `(count, height, width, 3)` images to a size, as float32.
    """
    batch, length, height, width, _ = ops.shape(frames)
    size = (settings.height, settings.width)
    resized = resize(ops.reshape(frames, (-1, height, width, 3)), size)
    if transforms is not None:
        transforms = ops.convert_to_tensor(transforms)
    elif gaze == "stabilization" and settings.length > 1:
        transforms, _ = layers.CameraMotion()(frames)
    else:
        transforms = ops.broadcast_to(ops.eye(3), (batch, length, 3, 3))
    resized = ops.reshape(resized, (batch, length, *size, 3))
    held = held_frames(length, settings.length)
    return {"frames": ops.take(resized, held, 1), "transforms": ops.take(transforms, held, 1)}


def held_frames(present: int | Tensor, length: int) -> Tensor:
    """Returns the indices that bring a short clip to `length`, by repeating its first and last.

    Spreading the frames instead would slow the action down.
    """
    indices = ops.arange(length, dtype="int32") - (length - present) // 2
    return ops.maximum(ops.minimum(indices, present - 1), 0)
