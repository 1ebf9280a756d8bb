"""Validating an export's event batch, zeroing its padding, and moving its times to start at 0."""

import keras
import tensorflow as tf

from wf_keras.export.guards import require_condition

MAX_WINDOW_OFFSET = 2**16
"""The limit on |t|, in window durations. Below it, float32 resolves 1/128 of a window or less."""

# Seconds since 1970 are within that limit, but float32 rounds a whole row of them to one value.
_MIN_EPOCH_SECONDS = 1e9
_MAX_SIMULTANEOUS_EVENTS = 32
_FLOAT32_EPSILON = 2.0**-23
_INFINITY = 1e30  # Finite, so that a difference is never NaN.


def normalize_events(
    events: tf.Tensor, duration: float, single_window: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns rows that start in [0, `duration`), and whether any spans more than one window.

    Args:
        events: `(batch, n, 4)`, padded with p = 0 or as TensorFlow Serving pads.
        duration: The model's window, in microseconds.
        single_window: Whether a row longer than `duration` is a run-time error.
    """
    # The usual batch needs no change, and this test costs a fraction of the normalization.
    t, last_t, last_p = events[:, :, 2], events[:, -1:, 2], events[:, -1:, 3]
    is_normalized = tf.reduce_all((t >= 0) & (t < duration)) & tf.reduce_all(
        (last_t != last_p) | (last_p == 0)
    )
    normalized, has_long_row = tf.cond(
        is_normalized,
        lambda: (events, tf.constant(False)),
        lambda: _normalize_rows(events, duration, single_window),
    )
    return tf.ensure_shape(normalized, events.shape), has_long_row


def shift_and_mask(events: tf.Tensor, origin: tf.Tensor, is_event: tf.Tensor) -> tf.Tensor:
    """Subtracts `origin`, a scalar or `(batch, 1)`, from t, and zeroes what is not an event."""
    x, y, t, p = _split_columns(events)
    return tf.stack([tf.where(is_event, column, 0.0) for column in (x, y, t - origin, p)], axis=2)


def _normalize_rows(
    events: tf.Tensor, duration: float, single_window: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    is_event = _find_events(events)
    # This also replaces NaN, which the runtimes' reductions treat differently.
    times = tf.where(tf.abs(events[:, :, 2]) < _INFINITY, events[:, :, 2], _INFINITY)
    first_time = tf.reduce_min(tf.where(is_event, times, _INFINITY), axis=1, keepdims=True)
    last_time = tf.reduce_max(tf.where(is_event, times, -_INFINITY), axis=1, keepdims=True)
    event_count = tf.reduce_sum(tf.cast(is_event, tf.int32), axis=1, keepdims=True)
    span, magnitude = last_time - first_time, tf.maximum(tf.maximum(last_time, -first_time), 0.0)

    # A row within [0, duration) is relative to its window's start, which may precede its events.
    origin = tf.where((first_time >= 0) & (last_time < duration), 0.0, first_time)
    limit = MAX_WINDOW_OFFSET * duration
    is_collapsed = (
        (span == 0) & (magnitude >= _MIN_EPOCH_SECONDS) & (event_count > _MAX_SIMULTANEOUS_EVENTS)
    )
    origin = require_condition(
        ~tf.reduce_any((magnitude >= limit) | is_collapsed),
        origin,
        "event_times_too_large_for_float32_subtract_the_first_timestamp",
        f"The times in `events` are too large for float32 to resolve a window of {duration:.0f} "
        "microseconds, as times since 1970 are, or are not finite. Subtract the first timestamp "
        f"of each row before the cast to float32. Expected: microseconds, with |t| < {limit:.0f}.",
    )
    if single_window:
        origin = require_condition(
            tf.reduce_all(span <= duration + magnitude * _FLOAT32_EPSILON),
            origin,
            "event_row_longer_than_one_window",
            f"With a fixed event count, a row may span at most {duration:.0f} microseconds.",
        )
    return shift_and_mask(events, origin, is_event), tf.reduce_any(span >= duration)


def _find_events(events: tf.Tensor) -> tf.Tensor:
    """Returns a `(batch, n)` mask that is false for padding.

    TensorFlow Serving appends (v, v, v, v) to each row, where v is the first x of the row's
    request, and so of some row in the batch. Only a trailing run counts as padding, and never a
    row's first entry, because (1, 1, 1, 1) is also a valid event.
    """
    x, y, t, p = _split_columns(events)
    pad_value = p[:, -1:]
    is_first_value = tf.reduce_any(pad_value == tf.reshape(x[:, :1], (1, -1)), 1, keepdims=True)
    is_pad_value = (x == pad_value) & (y == pad_value) & (t == pad_value) & (p == pad_value)
    indices = tf.range(keras.ops.shape(events)[1])[None]
    last_index = tf.reduce_max(
        tf.where(is_pad_value & is_first_value, 0, indices), axis=1, keepdims=True
    )
    return (indices <= last_index) & (p != 0)


def _split_columns(events: tf.Tensor) -> list[tf.Tensor]:
    """Equals `tf.unstack`, which LiteRT rejects for n = 0 even in a branch that does not run."""
    return [events[:, :, index] for index in range(4)]
