"""Batching and augmenting windows of events in tf.data."""

import dataclasses
import math

import keras
import tensorflow as tf

from wf_keras.datasets.buffering import buffered
from wf_keras.ops.events import padded_size

_PREFETCHED = 4


@dataclasses.dataclass(frozen=True)
class EventAugmentation:
    """Random changes to an event batch, drawn anew for each window. The defaults change nothing.

    Attributes:
        height: Rows of the sensor.
        width: Columns of the sensor.
        translation: The largest shift along each axis, in whole pixels (TNT, §5.3).
        rotation: The largest turn about the sensor's centre, in degrees. The motion turns too.
        zoom: The largest relative change of size, such as 0.1.
        flip: Whether half the windows are mirrored left to right, which changes some labels.
        drop: The largest share of events that become padding.
    """

    height: int
    width: int
    translation: int = 0
    rotation: float = 0.0
    zoom: float = 0.0
    flip: bool = False
    drop: float = 0.0

    def __call__(self, events: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Augments `(batch, n, 4)` events. `seed` is a pair of integers, as for stateless ops."""
        seeds = tf.random.split(seed, 2)
        draws = tf.random.stateless_uniform([6, tf.shape(events)[0], 1], seeds[0])
        across, down, turn, size, mirror, share = tf.unstack(draws)
        x, y, t, p = tf.unstack(events, 4, axis=-1)

        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        x, y = x - centre_x, y - centre_y
        if self.flip:
            x = tf.where(mirror < 0.5, -x, x)
        angle = (2 * turn - 1) * math.radians(self.rotation)
        scale = (1 + self.zoom) ** (2 * size - 1)
        cosine, sine = scale * tf.cos(angle), scale * tf.sin(angle)
        shift_x, shift_y = (
            tf.floor(draw * (2 * self.translation + 1)) - self.translation
            for draw in (across, down)
        )
        x, y = (
            cosine * x - sine * y + centre_x + shift_x,
            sine * x + cosine * y + centre_y + shift_y,
        )

        if self.drop:
            dropped = tf.random.stateless_uniform(tf.shape(p), seeds[1]) < share * self.drop
            p = tf.where(dropped, 0.0, p)
        # Three times as fast as stacking along the last axis.
        return tf.transpose(tf.stack([x, y, t, p]), (1, 2, 0))


def event_batches(
    windows: tf.data.Dataset,
    batch_size: int,
    augmentation: EventAugmentation | None = None,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Makes padded `(events, label)` batches for `model.fit`.

    On a GPU and on JAX, Keras compiles its whole step for each new shape. There, batches are padded
    further, to one of a few lengths.

    Args:
        windows: Examples with `events`, `(n, 4)`, and `label`. Shuffle them first for training.
        batch_size: Windows in a batch.
        augmentation: Applied to every batch, differently in each epoch.
        seed: Makes the augmentation repeatable.
    """
    pairs = windows.map(lambda window: (window["events"], window["label"]))
    batches = pairs.padded_batch(batch_size)
    if augmentation is not None:
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(2)
        batches = tf.data.Dataset.zip(batches, seeds).map(
            lambda batch, seed: (augmentation(batch[0], seed), batch[1]), tf.data.AUTOTUNE
        )
    compiles_steps = keras.backend.backend() == "jax" or tf.config.list_physical_devices("GPU")
    if compiles_steps and pairs.element_spec[0].shape[0] is None:
        batches = batches.map(_to_padded_size)
    return buffered(batches, _PREFETCHED)


def _to_padded_size(events: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As `pad_events`, whose operations tf.data cannot run when Keras is on JAX."""
    sizes = [padded_size(0)]
    while sizes[-1] < 2**30:
        sizes.append(padded_size(sizes[-1] + 1))
    count = tf.shape(events)[1]
    size = tf.gather(sizes, tf.searchsorted(sizes, [count])[0])
    return tf.pad(events, [[0, 0], [0, size - count], [0, 0]]), labels
