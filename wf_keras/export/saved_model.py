"""The SavedModel, which also takes input from a camera other than the model's."""

import os
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from wf_keras import layers
from wf_keras.export import signatures
from wf_keras.export.event_scoring import score_events
from wf_keras.export.guards import require_condition
from wf_keras.export.signatures import Runner, Settings, Sizes, Specs
from wf_keras.export.video_scoring import score_videos
from wf_keras.files import STORAGE_ERRNOS
from wf_keras.layers.metadata import settings_of
from wf_keras.video import sampling


def choose_sizes(settings: Settings, sizes: Sizes) -> Sizes:
    if sizes.given():
        raise ValueError(
            "A SavedModel takes input of any size: only ONNX and LiteRT can fix one. "
            f"Received: {sizes.given()}"
        )
    return sizes


def write(model: keras.Model, specs: Specs, path: Path) -> None:
    settings, score = settings_of(model), signatures.scoring(model, specs)
    functions = {"serving_default": score, "settings": signatures.describing(model)}
    if isinstance(settings, layers.EventSettings):
        functions["from_camera"] = _from_any_sensor(model, settings, specs["events"])
    elif "transforms" not in specs:
        functions["from_camera"] = _from_any_frame_rate(model, settings, specs["frames"])
    save_signatures(model, functions, path)


def save_signatures(model: keras.Model, functions: dict[str, Any], path: Path) -> None:
    """Writes a SavedModel of `functions`. Raises `OSError` if the storage is exhausted."""
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    try:
        tf.saved_model.save(signatures.weights_of(model), os.fspath(path), functions, options)
    except tf.errors.OpError as error:
        # TensorFlow reports the `errno` only as text.
        for code in STORAGE_ERRNOS:
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code), os.fspath(path)) from error
        raise


def load(path: Path) -> Runner:
    loaded = tf.saved_model.load(os.fspath(path))
    return lambda inputs: {
        name: output.numpy()
        for name, output in loaded.signatures["serving_default"](**inputs).items()
    }


def _from_any_sensor(
    model: keras.Model, settings: layers.EventSettings, spec: tf.TensorSpec
) -> Any:
    """Rescales events as `preprocessing.event_batch` does."""
    sides = [tf.TensorSpec((), tf.int32, name) for name in ("height", "width")]

    @tf.function(input_signature=[spec, *sides], autograph=False)
    def from_camera(events: tf.Tensor, height: tf.Tensor, width: tf.Tensor) -> Any:
        sensor = tf.stack([width, height])
        message = "`height` and `width` must be positive."
        sensor = require_condition(tf.reduce_all(sensor > 0), sensor, "positive_size", message)
        scale = [settings.width, settings.height] / tf.cast(sensor, tf.float32)
        return signatures.build_outputs(model, score_events(model, events, scale))

    return from_camera


def _from_any_frame_rate(
    model: keras.Model, settings: layers.ClipSettings, spec: tf.TensorSpec
) -> Any:
    """Resamples to the model's frame rate as `video.sample` does, for evenly spaced frames."""

    @tf.function(
        input_signature=[spec, tf.TensorSpec((), tf.float32, "frame_rate")], autograph=False
    )
    def from_camera(frames: tf.Tensor, frame_rate: tf.Tensor) -> Any:
        message = "`frame_rate` must be positive."
        frame_rate = require_condition(frame_rate > 0, frame_rate, "positive_frame_rate", message)
        rate, last = tf.cast(frame_rate, tf.float64), tf.cast(tf.shape(frames)[1] - 1, tf.float64)
        count = tf.floor((last / rate + sampling.ROUNDING) * settings.frame_rate) + 1
        ticks = tf.range(tf.maximum(count, 0))
        step = rate / settings.frame_rate
        nearest = tf.minimum(ticks * step + sampling.EARLY * tf.minimum(step, 1), last)
        probabilities = score_videos(model, frames, frame_indices=tf.cast(nearest, tf.int32))
        return signatures.build_outputs(model, probabilities)

    return from_camera
