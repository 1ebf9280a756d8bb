"""Passing results between workers, so that they need no common disk and fail together."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from wf_keras.training import devices

_DONE, _FAILED = b"+", b"-"


def from_each(work: Callable[[], bytes]) -> list[bytes]:
    """Runs `work` on every worker, and returns all their results to each, in order.

    If it raises on one worker, it raises on all, so that none is left waiting.
    """
    if devices.place()[1] == 1:
        return [work()]
    devices.strategy()  # Workers must meet before `work` uses TensorFlow.
    try:
        own = work()
    except Exception as error:
        _exchange(_FAILED + str(error).encode(errors="replace"))
        raise
    messages = _exchange(_DONE + own)
    for worker, message in enumerate(messages):
        if message.startswith(_FAILED):
            raise ChildProcessError(f"Worker {worker} stopped. {message[1:].decode()}")
    return [message[1:] for message in messages]


def from_chief(work: Callable[[], object]) -> bytes:
    """Runs `work` on the chief while the others wait. All get its error, or any bytes it gives."""

    def own() -> bytes:
        result = work() if devices.is_chief() else None
        return result if isinstance(result, bytes) else b""

    return from_each(own)[0]


@contextlib.contextmanager
def reporting_lost_workers() -> Iterator[None]:
    """Words the error with which TensorFlow ends when another worker has died."""
    try:
        yield
    except (tf.errors.AbortedError, tf.errors.UnavailableError) as error:
        if devices.place()[1] == 1:
            raise
        raise ConnectionError(
            "Another worker has stopped or cannot be reached. Start the same command again on "
            "every worker, and training goes on after its last whole epoch."
        ) from error


@reporting_lost_workers()
def _exchange(message: bytes) -> list[bytes]:
    """Gathers one message from each worker. Collectives carry numbers, so it goes as int64."""
    strategy = devices.strategy()
    local_replicas = strategy.num_replicas_in_sync // devices.place()[1]
    framed = len(message).to_bytes(8, "little") + message + bytes(-len(message) % 8)
    words = np.frombuffer(framed, "<i8")
    values = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(
            words[:0] if replica.replica_id_in_sync_group % local_replicas else words
        )
    )
    gathered, messages = strategy.gather(values, axis=0).numpy(), []
    while len(gathered):
        size = int(gathered[0])
        end = 1 + -(-size // 8)
        messages.append(gathered[1:end].tobytes()[:size])
        gathered = gathered[end:]
    return messages
