"""PyTorchVideo's Kinetics-400 ResNets, in world coordinates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from zoo import building, presets, pytorchvideo_weights
from zoo.checkpoints import TORCH_SUFFIXES, TorchCheckpoint
from zoo.torch_files import read_torch
from zoo.world_resnet import WorldResNet

_SHARED = {
    "stem_stride": 1,
    "normalization": pytorchvideo_weights.NORMALIZATION,
    "clip_length": 8,
    "frame_rate": 30 / 8,
    # The weights were trained on frames as filmed.
    "gaze": "none",
}


def I3DResNet50(
    include_top: bool = True, weights: building.Weights = "kinetics", *args: Any, **kwargs: Any
) -> keras.Model:
    """Builds PyTorchVideo's `i3d_r50`, which it equals under identity transforms.

    The stem is 5×7×7. Every bottleneck of the first stage opens with 3×1×1, and every other one of
    the rest. A pool halves the length after the first stage.

    Args:
        include_top: Whether to end in a classifier, by default of 400 classes.
        weights: `"kinetics"`, which downloads the publisher's checkpoint; the path of such a
            checkpoint (`.pyth`, `.pth` or `.pt`); the path of a Keras weights file; or `None`.

    The other arguments are those of `WorldResNet`. Temporal strides and pools may be changed
    freely, as no weight's shape depends on them.
    """
    layout = {
        "name": "i3d_resnet50",
        "stem_kernel": 5,
        "temporal_kernels": (3, (3, 1), (3, 1), (1, 3)),
        "temporal_pools": (None, (2, 2), None, None),
        "top_window": (4, 7, 7),
    }
    return _build(presets.PYTORCHVIDEO_I3D, layout, include_top, weights, *args, **kwargs)


def SlowResNet50(
    include_top: bool = True, weights: building.Weights = "kinetics", *args: Any, **kwargs: Any
) -> keras.Model:
    """Builds PyTorchVideo's `slow_r50`. See `I3DResNet50` for the arguments.

    Only the bottlenecks of the last two stages work across time, by 3×1×1, and nothing shortens it.
    """
    layout = {
        "name": "slow_resnet50",
        "stem_kernel": 1,
        "temporal_kernels": (1, 1, 3, 3),
        "temporal_pools": (None, None, None, None),
        "top_window": (8, 7, 7),
    }
    return _build(presets.PYTORCHVIDEO_SLOW, layout, include_top, weights, *args, **kwargs)


def _build(
    published: TorchCheckpoint,
    layout: dict[str, Any],
    include_top: bool,
    weights: building.Weights,
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 400,
    classifier_activation: Any = "softmax",
    name: str | None = None,
    **options: Any,
) -> keras.Model:
    building.check_weights(weights, "kinetics")
    is_file = weights is not None and Path(weights).suffix.lower() in TORCH_SUFFIXES
    is_torch = is_file or weights == "kinetics"
    # A file may have been trained on other data, and then has another number of classes.
    if include_top and (
        weights == "kinetics" or (is_file and isinstance(classes, int) and classes == 400)
    ):
        classes = building.class_labels(classes, presets.kinetics_labels())
    model = WorldResNet(
        include_top,
        None if is_torch else weights,
        input_shape,
        pooling,
        classes,
        classifier_activation,
        **{**_SHARED, **layout, **options, "name": name or layout["name"]},
    )
    if is_torch:
        tensors = read_torch(str(weights)) if is_file else published.read()
        pytorchvideo_weights.assign(model, tensors, weights if is_file else published.url)
    return model
