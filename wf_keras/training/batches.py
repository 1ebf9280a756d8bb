"""Batches that depend only on the seed and the epoch, however many workers share them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from wf_keras import layers
from wf_keras.datasets import Cache, Examples
from wf_keras.datasets.buffering import buffered
from wf_keras.datasets.cache import source_digest
from wf_keras.datasets.clip_loading import ClipLoader
from wf_keras.layers.metadata import settings_of
from wf_keras.scoring import join_windows
from wf_keras.training.rows import mirrored, rows_of

Load = Callable[[np.ndarray, int], Any]


@dataclasses.dataclass(frozen=True)
class Batches:
    """Data for `fit`, of which each worker loads only its own rows.

    Attributes:
        load: Given row numbers and the epoch, returns the model's inputs as float32 arrays.
        inputs: The model's `input`, for its shapes.
        targets: One for each row.
        batch_size: Rows in a step, over all replicas.
        seed: Shuffles each epoch, and fills its last batch. `None` keeps the order, to validate.
        least_steps: An epoch repeats few rows until it has this many steps.
    """

    load: Load
    inputs: Any
    targets: np.ndarray
    batch_size: int
    seed: int | None = None
    least_steps: int = 1

    @property
    def steps(self) -> int:
        return max(math.ceil(len(self.targets) / self.batch_size), self.least_steps)

    def __call__(self, epoch: int, context: tf.distribute.InputContext) -> tf.data.Dataset:
        pieces = self._pieces(epoch, context)
        inputs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape), self.inputs)
        specs = inputs, tf.TensorSpec((None, *self.targets.shape[1:]), self.targets.dtype)
        flat = tf.nest.flatten(specs)

        def load(number: np.ndarray) -> list[np.ndarray]:
            rows = pieces[int(number)]
            return tf.nest.flatten((self.load(rows, epoch), self.targets[rows]))

        def batch(number: tf.Tensor) -> Any:
            arrays = tf.numpy_function(load, [number], [spec.dtype for spec in flat])
            shaped = map(tf.ensure_shape, arrays, (spec.shape for spec in flat), strict=True)
            return tf.nest.pack_sequence_as(specs, list(shaped))

        batches = tf.data.Dataset.range(len(pieces))
        return buffered(batches.map(tf.autograph.experimental.do_not_convert(batch), 2), 2)

    def _pieces(self, epoch: int, context: tf.distribute.InputContext) -> list[np.ndarray]:
        """Returns the rows of this worker's replicas, step by step."""
        count, size = len(self.targets), self.batch_size
        order = np.arange(count)
        if self.seed is not None:
            random, total = np.random.default_rng([self.seed, epoch]), self.steps * size
            passes = [random.permutation(count) for _ in range(math.ceil(total / count))]
            order = np.concatenate(passes)[:total]
        local = context.num_replicas_in_sync // context.num_input_pipelines
        own = slice(local * context.input_pipeline_id, local * (context.input_pipeline_id + 1))
        return [
            piece
            for first in range(0, len(order), size)
            for piece in np.array_split(order[first:][:size], context.num_replicas_in_sync)[own]
            if len(piece)
        ]


def from_files(
    model: keras.Model,
    examples: Examples,
    counts: Sequence[int],
    seed: int | None,
    flip: bool,
    cache: Cache,
    **reading: Any,
) -> Load:
    """Returns a `Batches.load` of raw inputs, for `counts` rows from each example in turn.

    With a seed, clips get a random span and crop, and with `flip` half the rows are mirrored.
    """
    settings = settings_of(model)
    places = [(index, number) for index, count in enumerate(counts) for number in range(count)]

    def random(row: int, epoch: int) -> np.random.Generator:
        return np.random.default_rng([seed or 0, epoch, row])

    if isinstance(settings, layers.ClipSettings):
        loader = ClipLoader(model, seed is not None, flip, cache)

        def clips(rows: np.ndarray, epoch: int) -> dict[str, np.ndarray]:
            views = []
            for row in rows:
                index, number = places[row]
                example, last = examples[index], counts[index] - 1
                span = example.path, example.start or 0.0, example.end
                position = number / last if last else 0.5
                views.append(loader.load(position, random(row, epoch), *span)[0])
            return {
                name: np.stack([getattr(view, name) for view in views], dtype="float32")
                for name in ("frames", "transforms")
            }

        return clips

    def window(index: int, number: int) -> np.ndarray:
        """Cuts all of an example's windows at once, because a recording cannot be sought in."""
        example = examples[index]
        key = {"result": "window", "span": [example.start, example.end], "of": counts[index]}
        key |= {**settings.settings, **reading, "defaults": settings.reader_defaults}
        key["code"] = source_digest("**/*.py")
        cut = functools.cache(lambda: [*rows_of(settings, example, counts[index], **reading)])

        def entry(number: int) -> np.ndarray:
            wanted = {**key, "number": number}
            return cache.get(example.path, wanted, lambda: {"events": cut()[number]})["events"]

        found = entry(number)
        if cut.cache_info().currsize:
            for other in range(counts[index]):
                entry(other)
        return found

    def windows(rows: np.ndarray, epoch: int) -> np.ndarray:
        each = []
        for row in rows:
            one, flipped = window(*places[row]), flip and random(row, epoch).random() < 0.5
            each.append(mirrored(settings, one) if flipped else one)
        return join_windows(each, len(each))

    return windows
