"""Scoring event rows of any duration inside a graph, on the windows that `predict` selects."""

import keras
import tensorflow as tf

from wf_keras.export.aggregation import aggregate_probabilities, compute_probabilities
from wf_keras.export.event_normalization import normalize_events, shift_and_mask
from wf_keras.layers.metadata import settings_of


def score_events(
    model: keras.Model, events: tf.Tensor, scale: tf.Tensor | None = None
) -> tf.Tensor:
    """Returns `(batch, classes)` probabilities.

    Args:
        model: A classifier with an `EventSettings` layer.
        events: `(batch, n, 4)`, padded with p = 0 or as TensorFlow Serving pads.
        scale: The factors for x and y from another sensor's size to the model's.
    """
    duration = float(settings_of(model).duration)
    has_fixed_count = bool(events.shape[1] or model.inputs[0].shape[1])
    events, has_long_row = normalize_events(events, duration, single_window=has_fixed_count)
    if scale is not None:  # As in `preprocessing.event_batch`.
        events = tf.concat([(events[..., :2] + 0.5) * scale - 0.5, events[..., 2:]], axis=-1)
    if has_fixed_count:  # Windows would have dynamic shapes, which a fixed count is to avoid.
        return compute_probabilities(model, events)

    batch_size, row_length, _ = keras.ops.shape(events)
    sorted_events, counts, start_times = tf.cond(
        has_long_row,
        lambda: _sort_by_window(events, duration),
        lambda: (events, tf.fill((1, batch_size), row_length), tf.zeros(1)),
    )

    def get_inputs(index: tf.Tensor) -> tf.Tensor:
        count, offset = tf.gather(counts, index), tf.reduce_sum(counts[:index], axis=0)
        # LiteRT copies a branch's inputs, so pass only the range that this window occupies.
        first, start_time = tf.reduce_min(offset), tf.gather(start_times, index)
        part = tf.slice(
            sorted_events, (0, first, 0), (-1, tf.reduce_max(offset + count) - first, 4)
        )
        return tf.cond(
            has_long_row,
            lambda: _gather_window(part, offset - first, count, start_time),
            lambda: part,
        )

    # A row with no events gets the model's output for an empty window.
    weights = tf.cast(tf.concat([tf.maximum(counts[:1], 1), counts[1:]], axis=0), tf.float32)
    return aggregate_probabilities(model, get_inputs, weights)


def _sort_by_window(events: tf.Tensor, duration: float) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Sorts each row by window, with padding last, and skips windows that are empty in all rows.

    Returns:
        The sorted events, the `(windows, batch)` event counts, and each window's start time.
    """
    batch_size, row_length, _ = keras.ops.shape(events)
    is_event = events[:, :, 3] != 0
    # Half a microsecond keeps an event at a window's start in it, however the division rounds.
    window_indices = tf.floor((events[:, :, 2] + 0.5) / duration)
    window_count = tf.cast(tf.reduce_max(window_indices), tf.int32) + 1
    cells = tf.cast(window_indices, tf.int32) * batch_size + tf.range(batch_size)[:, None]
    counts = tf.math.unsorted_segment_sum(
        tf.reshape(tf.cast(is_event, tf.float32), [-1]),
        tf.reshape(cells, [-1]),
        window_count * batch_size,
    )
    counts = tf.cast(tf.reshape(counts, (window_count, batch_size)), tf.int32)
    nonempty = tf.cast(tf.where(tf.reduce_max(counts, axis=1) > 0)[:, 0], tf.int32)
    sort_keys = tf.where(is_event, window_indices, tf.cast(window_count, tf.float32))
    _, order = tf.math.top_k(-sort_keys, row_length)
    start_times = tf.cast(nonempty, tf.float32) * duration
    return _gather_in_rows(events, order), tf.gather(counts, nonempty), start_times


def _gather_window(
    events: tf.Tensor, offset: tf.Tensor, count: tf.Tensor, start_time: tf.Tensor
) -> tf.Tensor:
    """Returns `count` events from `offset` in each row, with times relative to `start_time`."""
    indices = tf.range(tf.reduce_max(count))[None]
    is_event = indices < count[:, None]
    window = _gather_in_rows(events, tf.where(is_event, offset[:, None] + indices, 0))
    return shift_and_mask(window, start_time, is_event)


def _gather_in_rows(events: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Equals `tf.gather` with `batch_dims=1`, in operators that every converter supports."""
    batch_size, row_length, _ = keras.ops.shape(events)
    row_offsets = tf.range(batch_size)[:, None] * row_length
    return tf.gather(tf.reshape(events, (-1, 4)), row_offsets + indices)
