"""From structured arrays of events to the padded batch that layers take."""

from collections.abc import Sequence

import numpy as np

from wf_keras.events.recording import CHUNK_EVENTS, columns_of, signs, whole_microseconds


def to_batch(windows: Sequence[np.ndarray], starts: Sequence[int] | None = None) -> np.ndarray:
    """Packs windows of events into the array that event layers and models take.

    Args:
        windows: Structured arrays with fields `x`, `y`, `t` (microseconds) and `p` in any order,
            such as `Recording.events` or tonic's. Polarity is bool, 0/1 or ±1, so 0 means OFF
            here. Coordinates may be fractional.
        starts: The time at which each window starts, in microseconds. Defaults to each window's
            earliest time. It is subtracted in int64, because float32 cannot hold a camera's clock.

    Returns:
        Float32 array `(len(windows), n, 4)` of x, y, t and p = ±1, where `n` is the length of the
        longest window, and at least 1. Shorter windows are padded with rows of zeros.
    """
    if isinstance(windows, np.ndarray) and windows.dtype.names and windows.ndim == 1:
        raise ValueError(
            "`windows` must be a list of event arrays: write to_batch([events]). "
            f"Received: one array of shape {windows.shape}"
        )
    columns = [columns_of(events) for events in windows]
    if starts is not None and len(starts) != len(columns):
        raise ValueError(
            f"`starts` must have one time for each of the {len(columns)} windows. "
            f"Received: {len(starts)} times"
        )
    longest = max((len(window.t) for window in columns), default=0)
    batch = np.zeros((len(columns), max(longest, 1), 4), np.float32)
    for index, (x, y, t, p) in enumerate(columns):
        if len(t):
            t = whole_microseconds(t)
            start = t.min() if starts is None else int(starts[index])
            for first in range(0, len(t), CHUNK_EVENTS):
                part = slice(first, min(first + CHUNK_EVENTS, len(t)))
                rows = batch[index, part]
                rows[:, 0], rows[:, 1], rows[:, 3] = x[part], y[part], signs(p[part])
                rows[:, 2] = np.ascontiguousarray(t[part]) - start
    return batch
