"""Random distortions of recovered digits, which stand in for other handwriting."""

import cv2
import numpy as np
import tensorflow as tf


def distort(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bends, turns, stretches, thins or thickens, and blurs `(batch, size, size, 1)` images."""
    count, size = images.shape[:2]
    centre = (size - 1) / 2
    grid = np.stack(np.meshgrid(*[np.arange(size) - centre] * 2), axis=-1)
    turn, zoom = rng.normal(0, 0.12, (count, 1, 1)), np.exp(rng.normal(0, 0.07, (count, 1, 1)))
    linear = zoom * (np.eye(2) + turn * [[0, -1], [1, 0]] + rng.normal(0, 0.08, (count, 2, 2)))
    bends = rng.normal(0, 1.0, (count, 6, 6, 2)) + rng.normal(0, 0.4, (count, 1, 1, 2))
    distorted = []
    for image, matrix, bend in zip(images, linear, bends, strict=True):
        bend = cv2.resize(bend, (size, size), interpolation=cv2.INTER_CUBIC)
        source = (grid @ matrix + bend + centre).astype("float32")
        moved = cv2.remap(image, source, None, cv2.INTER_LINEAR)
        other = (cv2.dilate if rng.random() < 0.5 else cv2.erode)(moved, np.ones((2, 2), "uint8"))
        moved += rng.random() * 0.7 * (other - moved)
        across, down = rng.uniform(0.1, 0.8, 2)
        distorted.append(cv2.GaussianBlur(moved, (3, 3), across, sigmaY=down))
    return np.stack(distorted)[..., None]


def distorted_batches(windows: tf.data.Dataset, batch_size: int, seed: int) -> tf.data.Dataset:
    """Makes `(images, label)` batches of windows whose `events` are recovered images."""
    rng = np.random.default_rng(seed)

    def distorted(batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        images = tf.numpy_function(lambda x: distort(x, rng), [batch["events"]], tf.float32)
        return tf.ensure_shape(images, batch["events"].shape), batch["label"]

    return windows.batch(batch_size).map(distorted).prefetch(2)
