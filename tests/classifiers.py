"""Tiny classifiers whose answers can be worked out by hand, and files for them."""

import keras
import numpy as np

from tests.video.video_files import write
from wf_keras import layers

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}


def colour_model(length=5, activation="softmax", labels=tuple(COLOURS), gaze="none"):
    """At 10 frames a second. A colour's logit runs from −4 to 4 with its mean in the clip."""
    frames = keras.Input((length, 12, 16, 3), name="frames")
    transforms = keras.Input((length, 3, 3), name="transforms")
    noted = layers.ClipSettings(length, 12, 16, frame_rate=10, gaze=gaze)(frames)
    dense = keras.layers.Dense(3, activation)
    still = keras.ops.sum(transforms, axis=(1, 2)) * 0
    scores = dense(keras.layers.GlobalAveragePooling3D()(noted) + still)
    dense.set_weights([np.eye(3) * 8 / 255, np.full(3, -4)])
    return keras.Model({"frames": frames, "transforms": transforms}, layers.Labels(labels)(scores))


def coloured_frames(**counts):
    pixels = np.repeat([COLOURS[name] for name in counts], [*counts.values()], axis=0)
    return np.tile(pixels.astype("uint8")[:, None, None], (1, 24, 32, 1))


def write_colours(path, **counts):
    """Writes so many frames of each colour in turn, at 10 a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write(path, coloured_frames(**counts), rate=10)
