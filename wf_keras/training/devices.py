"""Choosing where to train: one device, every local GPU, or the workers of `TF_CONFIG`."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator

import keras
import tensorflow as tf


def strategy() -> tf.distribute.Strategy:
    """Returns the strategy in whose scope to build and compile a model.

    That is the strategy in scope, if there is one. Otherwise it is `MultiWorkerMirroredStrategy`
    if `TF_CONFIG` names several workers, `MirroredStrategy` if there are several GPUs (or no GPU
    and several logical CPUs), and else TensorFlow's default, which changes nothing.

    With several workers, call this before anything else uses TensorFlow.
    """
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else _chosen()


@contextlib.contextmanager
def replicated(model: keras.Model) -> Iterator[keras.Model]:
    """Yields a functional model on every device, to compile and `fit`, and takes its weights back.

    This is for a model that was built outside the strategy's scope, and is to predict outside it
    afterwards. With one device, it yields the model itself.
    """
    if strategy().num_replicas_in_sync == 1:
        yield model
        return
    with strategy().scope():
        copy = keras.models.clone_model(model, recursive=True)
        copy.set_weights(model.get_weights())
        yield copy
    model.set_weights(copy.get_weights())


def mixed_precision() -> bool:
    """Makes layers built from now on compute in 16 bits, if there is a GPU. Tells if it did."""
    if not tf.config.get_visible_devices("GPU"):
        return False
    keras.config.set_dtype_policy("mixed_float16")
    return True


def is_chief() -> bool:
    """Tells whether this process is the one that writes: a lone one, or the first worker."""
    return place()[0] == 0


def place() -> tuple[int, int]:
    """Returns this worker's number, with the chief as 0, and how many workers there are."""
    text = os.environ.get("TF_CONFIG", "").strip() or "{}"
    try:
        config = json.loads(text)
        cluster = config.get("cluster", {})
        tasks = [(job, i) for job in ("chief", "worker") for i in range(len(cluster.get(job, [])))]
        if not cluster:
            return 0, 1
        if set(cluster) - {"chief", "worker"}:
            raise ValueError
        return tasks.index((config["task"]["type"], int(config["task"]["index"]))), len(tasks)
    except ValueError, LookupError, AttributeError, TypeError:
        raise ValueError(
            'TF_CONFIG must be JSON such as {"cluster": {"worker": ["host1:2222", "host2:2222"]}, '
            '"task": {"type": "worker", "index": 0}}, with workers and at most a chief, and a '
            f"task that is one of them. Received: {text}"
        ) from None


@functools.cache
def _chosen() -> tf.distribute.Strategy:
    if place()[1] > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy(devices)
    return tf.distribute.get_strategy()
