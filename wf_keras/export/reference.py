"""The probabilities that `predict` gives for an export's inputs, independent of its graph."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from wf_keras import covering, events, preprocessing, video
from wf_keras.export.aggregation import compute_probabilities
from wf_keras.layers.metadata import is_multi_label, settings_of
from wf_keras.ops.compilation import uncompiled
from wf_keras.prediction import ScoreAccumulator


def predict_rows(model: keras.Model, raw: dict[str, np.ndarray]) -> np.ndarray:
    """Splits, preprocesses and aggregates each row with the functions that `predict` uses.

    The model runs eagerly. `predict` would cache a graph traced with the export's dtype policies,
    and compiling each layer for one call would take longer than the call.
    """
    split = _split_events if "events" in raw else _split_video
    results = []
    with uncompiled():
        for row in zip(*raw.values(), strict=True):
            tally = ScoreAccumulator()
            for weight, inputs in split(model, dict(zip(raw, row, strict=True))):
                tally.add(weight, compute_probabilities(model, inputs).numpy()[0])
            results.append(tally.highest() if is_multi_label(model) else tally.mean())
    return np.array(results, "float32")


def _split_events(model: keras.Model, row: dict[str, np.ndarray]) -> Iterator[tuple[int, Any]]:
    settings, columns = settings_of(model), row["events"][row["events"][:, 3] != 0].T
    if model.inputs[0].shape[1] or not columns.size:  # These cannot be split.
        yield 1, row["events"][None]
        return
    records = np.rec.fromarrays(list(columns), names=["x", "y", "t", "p"])
    for window in events.windows(records, settings.duration, skip_pauses=True):
        yield len(window.events), events.to_batch([window.events], [window.start])


def _split_video(model: keras.Model, row: dict[str, np.ndarray]) -> Iterator[tuple[int, Any]]:
    settings = settings_of(model)
    source = video.Clip(row["frames"], np.arange(len(row["frames"])) / settings.frame_rate)
    for clip in covering.covering_clips(settings, source, None, None, preprocessing.MAX_CLIPS):
        inputs = preprocessing.clip_batch(settings, clip, "none" if "transforms" in row else None)
        if "transforms" in row:
            indices = np.rint(clip.times * settings.frame_rate).astype(int)
            held = np.asarray(preprocessing.held_frames(len(indices), settings.length))
            inputs["transforms"] = row["transforms"][None, indices[held]]
        yield 1, inputs
