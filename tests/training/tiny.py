"""Models and data that train in a moment."""

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from wf_keras import events, layers

X = np.random.default_rng(0).normal(size=(21, 4)).astype("float32")
Y = (X[:, 0] > 0).astype("int32")


def dataset():
    """Batches of 5, which two replicas share unevenly. The last leaves one with nothing."""
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(5)


def dense_model(dropout=0.0):
    keras.utils.set_random_seed(0)
    inputs = keras.Input((4,))
    hidden = keras.layers.Dense(6, "tanh", kernel_regularizer="l2")(inputs)
    hidden = keras.layers.Dropout(dropout, seed=1)(hidden)
    return compile_dense(keras.Model(inputs, keras.layers.Dense(2, "softmax")(hidden)))


def image_dataset():
    return dataset().map(lambda x, y: (tf.reshape(x, (-1, 2, 2, 1)), y))


def convolutional_model():
    """Its batch normalization gives NaN on a batch of no rows."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((2, 2, 1))
    hidden = keras.layers.MaxPooling2D()(keras.layers.Conv2D(3, 2, padding="same")(inputs))
    hidden = keras.layers.BatchNormalization()(keras.layers.GlobalAveragePooling2D()(hidden))
    return compile_dense(keras.Model(inputs, keras.layers.Dense(2, "softmax")(hidden)))


def compile_dense(model):
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.1, 20))
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def event_backbone():
    keras.utils.set_random_seed(0)
    inputs = keras.Input((None, 4), name="events")
    x = layers.EventVolume(8, 8, bins=2)(layers.EventSettings(8, 8, 100_000)(inputs))
    x = keras.layers.BatchNormalization()(keras.layers.Conv2D(3, 3, 2, name="first")(x))
    x = keras.layers.Conv2D(3, 1, name="second")(x)
    return keras.Model(inputs, keras.layers.Flatten()(x), name="tiny_events")


def clip_backbone():
    keras.utils.set_random_seed(0)
    frames = keras.Input((None, None, None, 3), name="frames")
    transforms = keras.Input((None, 3, 3), name="transforms")
    x = keras.layers.Rescaling(1 / 255)(layers.ClipSettings(2, 8, 8, 10, "none")(frames))
    x, _ = layers.WorldConv3D(4, 1, name="first")([x, transforms])
    x = keras.layers.GlobalAveragePooling3D()(x)
    return keras.Model({"frames": frames, "transforms": transforms}, x, name="tiny_clips")


def write_sweep(path, direction, seed, seconds=0.1, side=8):
    """An edge that crosses the sensor every 0.1 s, "left" or "right"."""
    random = np.random.default_rng(seed)
    recording = np.zeros(round(200 * side * seconds / 0.1), events.EVENT_DTYPE)
    recording["t"] = np.linspace(0, seconds * 1e6 - 1, len(recording))
    across = recording["t"] % 100_000 * side // 100_000
    recording["x"] = across if direction == "right" else side - 1 - across
    recording["y"], recording["p"] = random.integers(side, size=len(recording)), 1
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, recording)


def write_sweeps(folder, count=4, seed=0, **options):
    for number in range(2 * count):
        direction = ("left", "right")[number % 2]
        write_sweep(folder / direction / f"{number}.npy", direction, [seed, number], **options)
    return folder


def write_photo(path, colour, seed):
    pixels = np.random.default_rng(seed).integers(60, size=(12, 16, 3)) + np.multiply(colour, 190)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype("uint8")).save(path)


def assert_same_weights(first, second, tolerance=0.0):
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
