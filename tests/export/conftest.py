import keras
import numpy as np
import pytest

import zoo
from wf_keras import layers, video


def _video_model(gaze, labels=("a", "b", "c"), activation="softmax"):
    keras.utils.set_random_seed(0)
    inputs = {
        "frames": keras.Input((4, 28, 48, 3), name="frames"),
        "transforms": keras.Input((4, 3, 3), dtype="float32", name="transforms"),
    }
    x = layers.ClipSettings(4, 28, 48, frame_rate=10, gaze=gaze)(inputs["frames"])
    x = layers.ChannelNormalization([128] * 3, [64] * 3)(x)
    x, transforms = layers.WorldConv3D(4, 3, padding="same")([x, inputs["transforms"]])
    # Seven rows remain, as in a ResNet's last stage. LiteRT treats a clamp to 6 specially.
    x, transforms = layers.WorldMaxPool3D(3, (2, 4, 4), "same")([x, transforms])
    x, _ = layers.WorldAveragePool3D((2, 1, 1))([x, transforms])
    # With no global pooling, a pixel out of place changes the answer.
    x = keras.layers.Flatten()(keras.layers.Activation("gelu")(x))
    x = keras.layers.Dense(len(labels), activation, dtype="float32")(x)
    return keras.Model(inputs, layers.Labels(labels)(x))


@pytest.fixture(scope="session")
def video_model():
    """Builds a tiny classifier of four frames, ten a second, with a given gaze."""
    return _video_model


@pytest.fixture(scope="session")
def stairs():
    """Frames from a moving camera."""
    return video.read(zoo.sample("stairs.mp4")).frames


@pytest.fixture(scope="session")
def predicted():
    """Returns the probabilities that `wf-keras predict` gives for frames."""

    def predicted(model, frames, frame_rate=10):
        clip = video.Clip(frames, np.arange(len(frames)) / frame_rate)
        return [*zoo.predict(model, clip).scores.values()]

    return predicted
