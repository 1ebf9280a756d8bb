"""Scoring videos of any length inside a graph, on the clips that `predict` selects."""

from typing import Any

import keras
import tensorflow as tf

from wf_keras import covering, preprocessing
from wf_keras.export.aggregation import aggregate_probabilities, compute_probabilities
from wf_keras.export.guards import require_condition
from wf_keras.layers.metadata import settings_of


def score_videos(
    model: keras.Model,
    frames: tf.Tensor,
    transforms: tf.Tensor | None = None,
    frame_indices: tf.Tensor | None = None,
    **options: Any,
) -> tf.Tensor:
    """Returns `(batch, classes)` probabilities.

    Args:
        model: A classifier with a `ClipSettings` layer.
        frames: `(batch, time, height, width, 3)`.
        transforms: `(batch, time, 3, 3)`, to use instead of the gaze's.
        frame_indices: The indices along `time` that resample `frames` to the model's frame rate.
            By default, `frames` is at that rate already.
        **options: See `preprocessing.clip_inputs`.
    """
    settings = settings_of(model)

    def preprocess_clips(frames: tf.Tensor, transforms: tf.Tensor | None) -> Any:
        return preprocessing.clip_inputs(settings, frames, settings.gaze, transforms, **options)

    if frames.shape[1] is not None and frames.shape[1] <= settings.length:
        return compute_probabilities(model, preprocess_clips(frames, transforms))

    batch_size, frame_count = keras.ops.shape(frames)[:2]
    if frame_indices is not None:
        frame_count = tf.shape(frame_indices)[0]
    # With a fixed `time`, which exceeds a clip here, every shape in the loop is static.
    clip_length = settings.length if frames.shape[1] else tf.minimum(frame_count, settings.length)
    starts = covering.compute_clip_starts(frame_count, settings.length, preprocessing.MAX_CLIPS)
    if frames.shape[1] is None:
        starts = _validate_frame_count(starts, frames, transforms)

    def get_inputs(index: tf.Tensor) -> Any:
        indices = tf.gather(starts, index) + tf.range(clip_length)
        if frame_indices is not None:
            indices = tf.gather(frame_indices, indices)
        clip_transforms = None if transforms is None else tf.gather(transforms, indices, axis=1)
        return preprocess_clips(tf.gather(frames, indices, axis=1), clip_transforms)

    return aggregate_probabilities(model, get_inputs, tf.ones((tf.shape(starts)[0], batch_size)))


def _validate_frame_count(
    value: tf.Tensor, frames: tf.Tensor, transforms: tf.Tensor | None
) -> tf.Tensor:
    frame_count = tf.shape(frames)[1]
    value = require_condition(
        frame_count > 0, value, "frames_must_not_be_empty", "`frames` must not be empty."
    )
    if transforms is None:
        return value
    return require_condition(
        tf.shape(transforms)[1] == frame_count,
        value,
        "one_transform_for_each_frame",
        "`transforms` must have one matrix for each frame in `frames`.",
    )
