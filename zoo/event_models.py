"""The TNT paper's three classifiers (§5.2, §5.4)."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from wf_keras import layers
from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from zoo import building, checkpoints, presets


def event_input(
    input_shape: Sequence[int | None] | None, sensor: tuple[int, int], duration: int
) -> tuple[Tensor, Tensor]:
    """Returns an event model's input, and the same events after the record of its settings."""
    input_shape = (None, 4) if input_shape is None else tuple(input_shape)
    checks.check_shape("input", input_shape, ("n", 4))
    events = keras.Input(input_shape, dtype="float32", name="events")
    return events, layers.EventSettings(*sensor, duration, name="settings")(events)


def standardize(image: Tensor, name: str) -> Tensor:
    """Gives each sample unit variance, so that a sensor's event rate does not matter."""
    return keras.layers.LayerNormalization(
        axis=(1, 2, 3), epsilon=1e-6, center=False, scale=False, name=name
    )(image)


def EventClassifier(
    include_top: bool = True,
    weights: building.Weights = "nmnist",
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 10,
    classifier_activation: Any = "softmax",
    name: str | None = None,
    *,
    method: str,
    sensor: tuple[int, int] = (34, 34),
    duration: int = 105_000,
    bins: int = 9,
) -> keras.Model:
    """Builds the paper's small classifier, which takes an event batch, `(batch, n, 4)`.

    Args:
        include_top: Whether to end in the two dense layers.
        weights: `"nmnist"`, `None`, or the path of a weights file.
        input_shape: `(n, 4)`. By default, any number of events.
        pooling: Without a top: `None`, `"avg"` or `"max"`.
        classes: The number of classes, or their names.
        classifier_activation: The top's activation. `None` gives logits.
        name: The model's name. By default, `method`.
        method: `"baseline"`, `"tnt"` or `"tnt_landmark"`.
        sensor: The canvas's height and width. `zoo.preprocess` rescales other sensors to it.
        duration: The window, in microseconds, into which `zoo.preprocess` cuts recordings.
        bins: Time bins of the event volume.
    """
    checks.check_choice("method", method, ("baseline", "tnt", "tnt_landmark"))
    building.check_weights(weights, "nmnist")
    inputs, events = event_input(input_shape, sensor, duration)

    def volume(events: Tensor, name: str) -> Tensor:
        return standardize(layers.EventVolume(*sensor, bins, name=name)(events), f"{name}_norm")

    if method == "tnt":
        events = layers.TemporalNormalization(*sensor, bins, name="tnt")(events)
    elif method == "tnt_landmark":
        landmark = layers.LandmarkRegressor(name="landmark")(volume(events, "raw_volume"))
        events = layers.TemporalNormalization(*sensor, bins, name="tnt")([events, landmark])

    # The paper gives the layers and their strides, but not their sizes.
    x = volume(events, "volume")
    x = keras.layers.Conv2D(32, 5, 2, "same", activation="relu", name="conv1")(x)
    x = keras.layers.AveragePooling2D(2, name="pool1")(x)
    x = keras.layers.Conv2D(64, 3, 1, "same", activation="relu", name="conv2")(x)
    x = keras.layers.AveragePooling2D(2, name="pool2")(x)
    if include_top:
        x = keras.layers.Flatten(name="flatten")(x)
        x = keras.layers.Dense(1024, "relu", name="hidden")(x)
        x = keras.layers.Dropout(0.5, name="dropout")(x)
        labels = building.class_labels(classes, presets.DIGITS if weights == "nmnist" else None)
        x = building.head(x, labels, classifier_activation)
    else:
        x = building.pool(x, pooling)
    model = keras.Model(inputs, x, name=name or method)
    return building.load_weights(model, weights, "nmnist", shipped(f"{method}_nmnist"))


def shipped(preset: str) -> Callable[[keras.Model], None]:
    """Returns a function that gives a model the weights of a preset."""
    return lambda model: checkpoints.assign(model, presets.PRESETS[preset].weights.read())


def EventBaseline(*args: Any, **kwargs: Any) -> keras.Model:
    """The paper's Baseline, on the plain event volume. See `EventClassifier` for the arguments."""
    return EventClassifier(*args, method="baseline", **kwargs)


def TNT(*args: Any, **kwargs: Any) -> keras.Model:
    """The paper's TNT, centred on the image. See `EventClassifier` for the arguments."""
    return EventClassifier(*args, method="tnt", **kwargs)


def TNTLandmark(*args: Any, **kwargs: Any) -> keras.Model:
    """The paper's TNT+regress, centred on a learned landmark. See `EventClassifier`."""
    return EventClassifier(*args, method="tnt_landmark", **kwargs)
