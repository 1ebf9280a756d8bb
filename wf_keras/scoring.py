"""Running a classifier on a stream of windows or clips, in batches of bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from wf_keras.layers.metadata import as_probabilities
from wf_keras.ops.events import padded_size
from wf_keras.preprocessing import join_clips

Row = Any
"""A batch of one: an event batch, or a clip's frames and transforms."""

_MAX_ROWS = 32
_MAX_WAITING = 1024
_MAX_PADDED_EVENTS = 2**21
_MAX_PIXELS = 2**22


def scored[Tag](
    model: keras.Model, items: Iterable[tuple[Tag, Row | None]]
) -> Iterator[tuple[Tag, np.ndarray | None]]:
    """Replaces each item's row with its probabilities, in order. `None` stays `None`."""
    for group in _groups(items):
        rows = [row for _, row in group if row is not None]
        probabilities = iter(_probabilities(model, rows) if rows else [])
        for tag, row in group:
            yield tag, None if row is None else next(probabilities)


def _groups[Tag](items: Iterable[tuple[Tag, Row | None]]) -> Iterator[list[tuple[Tag, Row | None]]]:
    group: list[tuple[Tag, Row | None]] = []
    rows, room = 0, _MAX_ROWS
    for tag, row in items:
        if row is not None:
            if rows >= min(room, _room_beside(row)):
                yield group
                group, rows, room = [], 0, _MAX_ROWS
            rows, room = rows + 1, min(room, _room_beside(row))
        group.append((tag, row))
        # With no row to wait for, an item goes on at once.
        if not rows or len(group) == _MAX_WAITING:
            yield group
            group, rows, room = [], 0, _MAX_ROWS
    if group:
        yield group


def _room_beside(row: Row) -> int:
    """Returns how many rows of this size fit a batch, as a power of two."""
    if isinstance(row, dict):
        fitting = _MAX_PIXELS // row["frames"][..., 0].size
    else:
        fitting = _MAX_PADDED_EVENTS // row.shape[1]
    return 1 << max(fitting.bit_length() - 1, 0)


def _probabilities(model: keras.Model, rows: list[Row]) -> np.ndarray:
    # Rows are padded too, because each shape is compiled anew.
    count = 1 << (len(rows) - 1).bit_length()
    batch = join_clips(rows) if isinstance(rows[0], dict) else join_windows(rows, count)
    outputs = as_probabilities(model, model.predict_on_batch(batch))
    return keras.ops.convert_to_numpy(outputs)[: len(rows)]


def join_windows(rows: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Joins event batches of one into `count` rows, padded to one of a few lengths."""
    batch = np.zeros((count, padded_size(max(row.shape[1] for row in rows)), 4), "float32")
    for padded, row in zip(batch, rows, strict=False):
        padded[: row.shape[1]] = row[0]
    return batch
