"""A classifier that ignores the direction of motion."""

from collections.abc import Sequence
from typing import Any

import keras

from wf_keras import layers
from zoo import building, presets
from zoo.event_models import event_input, shipped

_PRESETS = {"nmnist": "invariant_nmnist", "nmnist_one_motion": "invariant_nmnist_one_motion"}


def InvariantNet(
    include_top: bool = True,
    weights: building.Weights = "nmnist",
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 10,
    classifier_activation: Any = "softmax",
    name: str = "invariant_net",
    *,
    sensor: tuple[int, int] = (34, 34),
    duration: int = 105_000,
    channels: Sequence[str] = ("dark",),
) -> keras.Model:
    """Builds a small classifier for one object that moves on a plain ground.

    It estimates the flow, undoes it, recovers an image of the object and classifies that. Only the
    layers after `recovery` have weights. For scenes that fill the sensor, see `EventResNet`.

    Args:
        weights: `"nmnist"`, `"nmnist_one_motion"`, `None`, or the path of a weights file.
        channels: The channels of `layers.ImageRecovery`. N-MNIST's digits are `"dark"`. Use
            `("bright",)` for bright objects, or `("dark", "bright", "count")` for either.

    See `EventClassifier` for the other arguments.
    """
    pretrained = weights if isinstance(weights, str) and weights in _PRESETS else "nmnist"
    building.check_weights(weights, pretrained)
    inputs, events = event_input(input_shape, sensor, duration)
    flow = layers.EventFlow(*sensor, "centroid", plain_ground=True, name="flow")(events)
    still = layers.FlowCompensation(name="compensation")([events, flow])
    x = layers.ImageRecovery(*sensor, channels, center=True, name="recovery")([still, flow])

    convolutions = [(24, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (96, 3, 2)]
    for number, (filters, size, stride) in enumerate(convolutions, start=1):
        x = keras.layers.Conv2D(
            filters,
            size,
            stride,
            use_bias=False,
            name=f"conv{number}",
            padding="valid" if number == 1 else "same",
        )(x)
        x = keras.layers.BatchNormalization(momentum=0.95, name=f"norm{number}")(x)
        x = keras.layers.Activation("relu", name=f"relu{number}")(x)
    if include_top:
        x = keras.layers.Dropout(0.3, name="dropout")(keras.layers.Flatten(name="flatten")(x))
        labels = building.class_labels(classes, presets.DIGITS if weights == pretrained else None)
        x = building.head(x, labels, classifier_activation)
    else:
        x = building.pool(x, pooling)
    model = keras.Model(inputs, x, name=name)
    return building.load_weights(model, weights, pretrained, shipped(_PRESETS[pretrained]))
