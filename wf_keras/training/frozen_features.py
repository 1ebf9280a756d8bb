"""A frozen backbone's features of examples: computed once, cached, and shared out among devices."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

from wf_keras.datasets import Cache, Example, Examples
from wf_keras.datasets.cache import source_digest
from wf_keras.datasets.examples_reading import describe_failure, unreadable
from wf_keras.layers import checks
from wf_keras.layers.metadata import settings_of
from wf_keras.ops.events import pad_events
from wf_keras.preprocessing import MAX_CLIPS
from wf_keras.training import devices, progress, workers
from wf_keras.training.rows import Row, mirrored, rows_of


def features(
    backbone: keras.Model, examples: Examples, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `x` and `y` for a classifier's `fit`: a row for each clip or window of `examples`.

    `options` are those of `features_of_each`.
    """
    return labelled(features_of_each(backbone, examples, **options), examples)


def labelled(each: list[np.ndarray], examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Joins the rows of each example, and gives them its target."""
    if not examples:
        raise ValueError("There are no examples. Received: an empty sequence")
    return np.concatenate(each), examples.targets().repeat([len(rows) for rows in each], axis=0)


def features_of_each(
    backbone: keras.Model,
    examples: Examples,
    *,
    clips: int = MAX_CLIPS,
    flip: bool = False,
    cache: Cache | None = None,
    **reading: Any,
) -> list[np.ndarray]:
    """Returns `(rows, features)` for each example. A run that was stopped goes on from the cache.

    With several workers, each reads its share of the files and all get the whole result.

    Args:
        backbone: A model that carries its preprocessing, and returns one vector for each row.
        examples: From `datasets.read_examples`.
        clips: The most clips or windows from one example. They are spread over it.
        flip: Whether each row is followed by its mirror image.
        cache: By default, `Cache()`.
        **reading: For events, `sensor`, `columns` and `time_unit`, as `events.read` takes them.
    """
    checks.check_counts(clips=clips)
    checks.check_shape("features", backbone.outputs[0].shape, ("batch", "channels"))
    settings, cache = settings_of(backbone), cache or Cache()
    key = {"result": "features", "code": source_digest("**/*.py"), **reading}
    key |= {"backbone": fingerprint(backbone), "clips": clips, "flip": flip}
    worker, worker_count = devices.place()
    share = range(worker, len(examples), worker_count)
    forwards = [_forward(backbone, name) for name in _local_devices()]

    def compute(example: Example, forward: Callable[[Row], np.ndarray]) -> dict[str, np.ndarray]:
        vectors = []
        for row in rows_of(settings, example, clips, **reading):
            vectors += [forward(row), forward(mirrored(settings, row))] if flip else [forward(row)]
        if not np.isfinite(vectors).all():
            raise ValueError(f"{example.path} gives features that are NaN or infinite.")
        return {"features": np.concatenate(vectors)}

    def of(index: int) -> np.ndarray | str:
        example, forward = examples[index], forwards[index // worker_count % len(forwards)]
        entry = {**key, "span": [example.start, example.end]}
        try:
            return cache.get(example.path, entry, lambda: compute(example, forward))["features"]
        except (ValueError, OSError) as error:
            return describe_failure(example, error)

    def own_share() -> bytes:
        counter, found, errors = progress.Counter("Features:", len(share)), {}, []
        # A second thread decodes while the first computes.
        pool = ThreadPoolExecutor(len(forwards) + 1)
        try:
            for done, (index, result) in enumerate(zip(share, pool.map(of, share), strict=True)):
                counter.show(done + 1)
                if isinstance(result, str):
                    errors.append(result)
                else:
                    found[str(index)] = result
        finally:
            pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for every file.
        if errors:
            raise unreadable(errors, len(share))
        return safetensors.numpy.save(found)

    everyones: dict[str, np.ndarray] = {}
    for packed in workers.from_each(own_share):
        everyones |= safetensors.numpy.load(packed)
    return [everyones[str(index)] for index in range(len(examples))]


def fingerprint(model: keras.Model, weights_only: bool = False) -> str:
    """Returns a checksum of a model's layers, their settings and its weights, but not of names.

    With `weights_only` it outlasts a release, ours or Keras's, that gives a layer a new argument.
    """
    digest = hashlib.sha256()
    for layer in () if weights_only else leaves(model):
        config = keras.saving.serialize_keras_object(layer)["config"]
        described = [type(layer).__name__, _without_names(config)]
        digest.update(json.dumps(described, sort_keys=True, default=str).encode())
    for weight in model.weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()


def leaves(model: keras.Model) -> Iterator[keras.Layer]:
    """Yields a model's layers in order, with nested models opened."""
    for layer in model.layers:
        yield from leaves(layer) if isinstance(layer, keras.Model) else [layer]


def _without_names(config: Any) -> Any:
    if isinstance(config, dict):
        ignored = ("name", "trainable", "shared_object_id")
        return {key: _without_names(value) for key, value in config.items() if key not in ignored}
    return [*map(_without_names, config)] if isinstance(config, list | tuple) else config


def _local_devices() -> list[str | None]:
    strategy = devices.strategy()
    return list(strategy.extended.worker_devices) if strategy.num_replicas_in_sync > 1 else [None]


def _forward(backbone: keras.Model, device: str | None) -> Callable[[Row], np.ndarray]:
    """`predict` would repeat each row on every replica, and is not safe in threads."""

    def call(row: Row) -> tf.Tensor:
        with tf.device(device):
            return tf.cast(backbone(row, training=False), "float32")

    specs = keras.tree.map_structure(lambda x: tf.TensorSpec((1, *x.shape[1:])), backbone.input)
    # Traced now, because threads that trace the same layers at once get in each other's way.
    traced = tf.function(call, autograph=False).get_concrete_function(specs)

    def forward(row: Row) -> np.ndarray:
        if not isinstance(row, dict) and specs.shape[1] is None:
            row = pad_events(row)  # Each number of events would be compiled anew.
        return traced(keras.tree.map_structure(tf.convert_to_tensor, row)).numpy()

    return forward
