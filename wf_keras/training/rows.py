"""The clips or windows of an example that a model trains on, made as prediction makes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wf_keras import layers, preprocessing
from wf_keras.covering import covering_clips
from wf_keras.datasets import Example

Settings = layers.EventSettings | layers.ClipSettings
Row = Any
"""A batch of one: an event batch, or a clip's frames and transforms."""

_SLIVER = 0.2  # Of the mean window's events. Prediction gives such a window next to no say.
_MIRROR = np.diag([-1, 1, 1]).astype("float32")


def rows_of(settings: Settings, example: Example, most: int, **reading: Any) -> Iterator[Row]:
    """Yields up to `most` rows, spread over an example. `reading` is as for `events.read`."""
    span = example.path, example.start, example.end
    if isinstance(settings, layers.ClipSettings):
        for clip in covering_clips(settings, *span, most):
            yield preprocessing.clip_batch(settings, clip)
        return
    recording = preprocessing.open_recording(*span, settings.reader_defaults, **reading)
    # Two passes, so that memory does not grow with the recording.
    sizes = np.array([len(w.events) for w in preprocessing.filled_windows(settings, recording)])
    full = np.flatnonzero(sizes >= _SLIVER * sizes.mean())
    chosen = {part[len(part) // 2] for part in np.array_split(full, min(most, len(full)))}
    for number, window in enumerate(preprocessing.filled_windows(settings, recording)):
        if number in chosen:
            yield preprocessing.event_batch(settings, recording, [window])


def mirrored(settings: Settings, row: Row) -> Row:
    """Flips a row left to right."""
    if isinstance(settings, layers.ClipSettings):
        transforms = _MIRROR @ row["transforms"] @ _MIRROR
        return {"frames": row["frames"][..., ::-1, :], "transforms": transforms}
    return np.concatenate([settings.width - 1 - row[..., :1], row[..., 1:]], axis=-1)
