"""Frozen ImageNet features of events, laid out for a linear top that learns from few recordings."""

from collections.abc import Sequence
from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.layers.motion_energy import MotionEnergy
from wf_keras.ops.compilation import Tensor
from zoo import building, presets, resnet, timm_weights
from zoo.event_models import event_input
from zoo.event_resnet import MOTIONS, as_picture, event_planes, shrink_events

_GRID = 3
_GRID_STRIDE = 16  # Of the third stage.
_LEAST_CELLS = 2  # Of that stage, along each side of a square of the grid.
_MOTION_GAIN = 2.0


def EventActions(
    include_top: bool = True,
    weights: building.Weights = "imagenet",
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 2,
    classifier_activation: Any = "softmax",
    name: str = "event_actions",
    *,
    motion: str = "keep",
    sensor: tuple[int, int] = (260, 346),
    duration: int = 100_000,
    image_size: int = 256,
) -> keras.Model:
    """Builds the model that `wf-keras train` uses for events: `EventResNet`-18, with a wider top.

    The picture of a small sensor is enlarged to 96 pixels. The features are the third stage on a
    3×3 grid, which keeps shapes and places; the last stage's average; and, for `motion="keep"`,
    the average `MotionEnergy`. Without a top, the model returns them as one vector, whatever
    `pooling` is. The top is never pretrained. See `EventResNet` for the arguments.
    """
    checks.check_choice("motion", motion, MOTIONS)
    checks.check_choice("pooling", pooling, (None, "avg", "max"))
    checks.check_counts(image_size=image_size)
    building.check_weights(weights, "imagenet")

    inputs, events = event_input(input_shape, sensor, duration)
    events, size = shrink_events(events, sensor, image_size)
    planes = event_planes(events, size, motion)
    square = _GRID * _GRID_STRIDE
    cells = [max(_LEAST_CELLS, round(side / square)) for side in size]
    resize = keras.layers.Resizing(*(square * count for count in cells), name="resize")
    picture = timm_weights.normalize(resize(as_picture(planes)))
    last = resnet.resnet(resnet.Features(picture), resnet.RESNET18).values
    third = keras.Model(inputs, last).get_layer("stage3").output

    grid = keras.layers.AveragePooling2D(cells, name="grid")(third)
    parts = [
        _scaled(keras.layers.Flatten(name="grid_flatten")(grid), 1.0, "grid"),
        _scaled(building.pool(last, "avg"), 0.5, "average"),
    ]
    if motion == "keep":
        energy = MotionEnergy(cell=8, name="motion_energy")(planes)
        energy = keras.layers.GlobalAveragePooling2D(name="motion_pool")(energy)
        parts.append(keras.layers.Rescaling(_MOTION_GAIN, name="motion_gain")(energy))
    x = keras.layers.Concatenate(name="features")(parts)
    if include_top:
        x = building.head(x, building.class_labels(classes, None), classifier_activation)
    model = keras.Model(inputs, x, name=name)
    return building.load_weights(
        model, weights, "imagenet", lambda m: timm_weights.load(m, presets.TIMM_RESNET18, top=False)
    )


def _scaled(vector: Tensor, length: float, name: str) -> Tensor:
    vector = keras.layers.UnitNormalization(name=f"{name}_unit")(vector)
    return keras.layers.Rescaling(length, name=f"{name}_gain")(vector)
