"""An ImageNet ResNet for real event cameras, which keeps or ignores the direction of motion."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from wf_keras import layers
from wf_keras.layers import checks
from wf_keras.layers.motion_energy import MotionEnergy
from wf_keras.ops.compilation import Tensor
from zoo import building, presets, resnet, timm_weights
from zoo.checkpoints import Checkpoint
from zoo.event_models import event_input, standardize

MOTIONS = ("keep", "tnt", "invariant")

_BACKBONES = {
    18: (resnet.RESNET18, presets.TIMM_RESNET18),
    50: (resnet.RESNET50, presets.TIMM_RESNET50),
}
_BINS = 9
# The middle of the window keeps its size. The paper's 8 would shrink a photo to a thumbnail.
_TNT_TIME_SCALE = 2
# Opponent energies are small: this makes them count as much as the ResNet's many features.
_MOTION_GAIN = 16.0


def EventResNet(
    include_top: bool = True,
    weights: building.Weights = "imagenet",
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 1000,
    classifier_activation: Any = "softmax",
    name: str | None = None,
    *,
    motion: str = "keep",
    sensor: tuple[int, int] = (260, 346),
    duration: int = 100_000,
    depth: int = 18,
    image_size: int = 256,
) -> keras.Model:
    """Builds a ResNet that takes an event batch, `(batch, n, 4)`, from a sensor of any size.

    The events become an RGB picture, the output of the layer `image`, for the ResNet to look at.

    Args:
        include_top: Whether to end in a classifier.
        weights: `"imagenet"`, `None`, or the path of a weights file.
        input_shape: `(n, 4)`. By default, any number of events.
        pooling: Without a top: `None`, `"avg"` or `"max"`.
        classes: The number of classes, or their names. With ImageNet's weights, 1000 gives
            ImageNet's top, and anything else a new one to train.
        classifier_activation: The top's activation. `None` gives logits.
        name: The model's name.
        motion: `"keep"`, where motion is part of the label, as in gestures: the window's thirds
            are red, green and blue, and `MotionEnergy` adds 24 channels to the last features.
            `"tnt"` makes that picture after `TemporalNormalization`. `"invariant"`, where a
            rigid scene is the label: the picture is the scene, recovered from the events.
        sensor: The sensor's height and width. `zoo.preprocess` rescales other sensors to it.
        duration: The window, in microseconds, into which `zoo.preprocess` cuts recordings.
        depth: 18 or 50.
        image_size: The longer side of the picture, unless the sensor's is shorter.
    """
    checks.check_choice("motion", motion, MOTIONS)
    checks.check_choice("depth", depth, _BACKBONES)
    checks.check_counts(image_size=image_size)
    building.check_weights(weights, "imagenet")
    architecture, checkpoint = _BACKBONES[depth]

    inputs, events = event_input(input_shape, sensor, duration)
    events, size = shrink_events(events, sensor, image_size)
    planes = event_planes(events, size, motion)
    x = resnet.resnet(
        resnet.Features(timm_weights.normalize(as_picture(planes))), architecture
    ).values
    if motion == "keep":
        # ImageNet's features were trained to ignore a mirror image, and pooling forgets position.
        energy = MotionEnergy(name="motion_energy")(planes)
        energy = keras.layers.Rescaling(_MOTION_GAIN, name="motion_gain")(energy)
        x = keras.layers.Concatenate(name="features")([x, energy])

    imagenet_top = include_top and weights == "imagenet" and np.array_equal(classes, 1000)
    if include_top:
        labels = building.class_labels(classes, presets.imagenet_labels() if imagenet_top else None)
        x = building.head(building.pool(x, "avg"), labels, classifier_activation)
    else:
        x = building.pool(x, pooling)
    model = keras.Model(inputs, x, name=name or f"event_resnet{depth}_{motion}")
    return building.load_weights(
        model, weights, "imagenet", lambda model: _load_imagenet(model, checkpoint, imagenet_top)
    )


def shrink_events(
    events: Tensor, sensor: tuple[int, int], side: int
) -> tuple[Tensor, tuple[int, int]]:
    """Returns events on a canvas no longer than `side`, and that canvas's height and width."""
    scale = min(1.0, side / max(sensor))
    height, width = (max(1, round(scale * pixels)) for pixels in sensor)
    offset = (scale - 1) / 2
    shrink = keras.layers.Rescaling(
        [scale, scale, 1, 1], [offset, offset, 0, 0], dtype="float32", name="shrink"
    )
    return shrink(events), (height, width)


def event_planes(events: Tensor, size: tuple[int, int], motion: str) -> Tensor:
    """Returns the recovered scene, or the time bins of an event volume."""
    if motion == "invariant":
        flow = layers.EventFlow(*size, name="flow")(events)
        events = layers.FlowCompensation(name="compensation")([events, flow])
        return layers.ImageRecovery(*size, ["smooth"], name="recovery")([events, flow])
    if motion == "tnt":
        events = layers.TemporalNormalization(*size, _BINS, _TNT_TIME_SCALE, name="tnt")(events)
    return layers.EventVolume(*size, _BINS, name="volume")(events)


def as_picture(planes: Tensor) -> Tensor:
    """Mixes planes into RGB from 0 to 255, with a photo's contrast. The mix can be trained."""
    mix = np.ones((1, 3)) if planes.shape[-1] == 1 else np.eye(3).repeat(_BINS // 3, axis=0)
    to_rgb = keras.layers.Dense(3, use_bias=False, name="to_rgb")
    image = standardize(to_rgb(planes), "image_norm")
    to_rgb.set_weights([mix])
    image = keras.layers.Rescaling(0.5, name="image_contrast")(image)
    image = keras.layers.Activation("tanh", name="image_squash")(image)
    return keras.layers.Rescaling(127.5, 127.5, name="image")(image)


def _load_imagenet(model: keras.Model, checkpoint: Checkpoint, top: bool) -> None:
    timm_weights.load(model, checkpoint, top=False)
    if top:
        tensors, dense = checkpoint.read(), model.get_layer("predictions")
        kernel = tensors["fc.weight"].T
        motion_rows = (0, dense.kernel.shape[0] - len(kernel))
        dense.set_weights([np.pad(kernel, (motion_rows, (0, 0))), tensors["fc.bias"]])
