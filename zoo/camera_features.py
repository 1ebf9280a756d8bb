"""Camera motion as an optional input of a video model's top."""

from collections.abc import Callable

import keras
import numpy as np

from wf_keras import layers
from wf_keras.layers.fine_tuning import FineTunableModel
from wf_keras.layers.metadata import settings_of

CONCATENATION_NAME = "with_camera_motion"
CHANNEL_COUNT = layers.CameraMotionPooling.CHANNEL_COUNT

# Relative to the spread of the backbone's features: for a few classes that pan, and for all.
_RELATIVE_GAINS = (0.25, 0.75)
# Without these features a model ignores camera shake, which is worth more than a smaller gain.
_MIN_CLASS_IMPROVEMENT = 0.15


def has_camera_motion(backbone: keras.Model) -> bool:
    """Tells whether a backbone's `transforms` input describes motion over time."""
    settings = settings_of(backbone).settings
    return settings.get("length", 1) > 1 and settings["gaze"] not in ("none", "saccades")


def append_camera_motion(backbone: keras.Model, gain: float = 1.0) -> keras.Model:
    """Returns a model whose features are the backbone's, and then `CameraMotionPooling`'s."""
    pooling = layers.CameraMotionPooling(gain, name="camera_motion_pooling")
    parts = [backbone.outputs[0], pooling(backbone.input["transforms"])]
    features = keras.layers.Concatenate(dtype="float32", name=CONCATENATION_NAME)(parts)
    return FineTunableModel(backbone.input, features, name=backbone.name)


def apply_gain(x: np.ndarray, gain: float) -> np.ndarray:
    """Converts features of gain 1 to those of `gain`, or for 0 to the backbone's alone."""
    own, camera = x[:, :-CHANNEL_COUNT], x[:, -CHANNEL_COUNT:]
    return np.hstack([own, np.float32(gain) * camera]) if gain else own


def select_gain(
    x: np.ndarray, targets: np.ndarray, predict_held_out: Callable[[float], np.ndarray]
) -> float:
    """Returns the gain with the lowest Brier score, or 0 unless that is clearly lower than 0's.

    Args:
        x: The training features, of gain 1.
        targets: Boolean `(held-out examples, classes)`.
        predict_held_out: Returns those examples' probabilities for a gain.
    """
    spread = max(np.sqrt(x[:, :-CHANNEL_COUNT].var(axis=0).sum()), 1e-3)
    gains = [float(f"{relative_gain * spread:.2g}") for relative_gain in _RELATIVE_GAINS]
    errors = {g: np.square(predict_held_out(g) - targets).sum(axis=1) for g in (0.0, *gains)}
    best_gain = min(gains, key=lambda gain: errors[gain].mean())
    improvements = errors[0.0] - errors[best_gain]
    is_significant = improvements.mean() > 2 * improvements.std() / np.sqrt(len(improvements))
    by_class = improvements @ targets / np.maximum(targets.sum(axis=0), 1)
    return best_gain if is_significant and by_class.max() >= _MIN_CLASS_IMPROVEMENT else 0.0
