"""The functions that every format holds: from raw input to a label, and the model's settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wf_keras import layers, preprocessing
from wf_keras.export.event_scoring import score_events
from wf_keras.export.video_scoring import score_videos
from wf_keras.layers import checks
from wf_keras.layers.metadata import is_multi_label, labels_of, settings_of
from wf_keras.ops.compilation import Tensor
from wf_keras.video.view import check_size

Settings = layers.EventSettings | layers.ClipSettings
Specs = dict[str, tf.TensorSpec]
Runner = Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]
"""A loaded export: from named inputs to `probabilities` and `label`."""


class Sizes(NamedTuple):
    """The sizes at which the inputs are fixed. `None` leaves one free."""

    batch_size: int | None = None
    event_count: int | None = None
    clip_length: int | None = None
    frame_size: tuple[int, int] | None = None

    def given(self) -> dict[str, Any]:
        return {name: size for name, size in self._asdict().items() if size is not None}


def input_specs(settings: Settings, sizes: Sizes) -> Specs:
    """Returns the name, shape and type of each input."""
    is_video, given = isinstance(settings, layers.ClipSettings), sizes.given()
    for name in ("event_count",) if is_video else ("clip_length", "frame_size"):
        if name in given:
            kind = "A video" if is_video else "An event"
            raise ValueError(f"{kind} model has no `{name}`. Received: {name}={given[name]}")
    size = check_size(given.pop("frame_size")) if "frame_size" in given else (None, None)
    checks.check_counts(**given)
    clips = (sizes.batch_size, sizes.clip_length)
    if not is_video:
        specs = [tf.TensorSpec((sizes.batch_size, sizes.event_count, 4), tf.float32, "events")]
    else:
        specs = [tf.TensorSpec((*clips, *size, 3), tf.uint8, "frames")]
        if settings.settings["gaze"] not in preprocessing.GRAPH_GAZES:
            specs.append(tf.TensorSpec((*clips, 3, 3), tf.float32, "transforms"))
    return {spec.name: spec for spec in specs}


def score(model: keras.Model, raw: dict[str, Tensor], **options: Any) -> dict[str, tf.Tensor]:
    """Returns an export's outputs. `options` are those of `score_videos`."""
    if "events" in raw:
        return build_outputs(model, score_events(model, raw["events"]))
    return build_outputs(model, score_videos(model, **raw, **options))


def build_outputs(model: keras.Model, probabilities: tf.Tensor) -> dict[str, tf.Tensor]:
    """Adds the most probable label to `probabilities`."""
    label = tf.gather(tf.constant(labels_of(model)), tf.argmax(probabilities, axis=-1))
    return {"probabilities": probabilities, "label": label}


def scoring(model: keras.Model, specs: Specs, **options: Any) -> Any:
    """Traces `score` as the signature `serving_default`."""

    @tf.function(input_signature=list(specs.values()), autograph=False)
    def serving_default(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return score(model, dict(zip(specs, tensors, strict=True)), **options)

    return serving_default.get_concrete_function()


def description(model: keras.Model) -> dict[str, Any]:
    """Returns what a client must know to prepare input and to read the output."""
    outputs = {"labels": labels_of(model), "multi_label": is_multi_label(model)}
    return {**settings_of(model).settings, **outputs}


def describing(model: keras.Model) -> Any:
    """Traces the signature `settings`."""

    @tf.function(input_signature=[], autograph=False)
    def settings() -> dict[str, tf.Tensor]:
        return {name: tf.constant(value) for name, value in description(model).items()}

    return settings.get_concrete_function()


def weights_of(model: keras.Model) -> tf.Module:
    """Returns an object that owns the variables which the signatures read, and nothing else."""
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    return module
