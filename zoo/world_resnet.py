"""3D ResNets in world coordinates (WorldFeatures, Table 4)."""

from collections.abc import Sequence
from typing import Any

import keras

from wf_keras import layers
from wf_keras.layers import checks
from zoo import building, presets, resnet, timm_weights
from zoo.checkpoints import Checkpoint

_IMAGENET: dict[tuple[str, tuple[int, ...]], Checkpoint] = {
    ("basic", (2, 2, 2, 2)): presets.TIMM_RESNET18,
    ("bottleneck", (3, 4, 6, 3)): presets.TIMM_RESNET50,
}


def WorldResNet(
    include_top: bool = True,
    weights: building.Weights = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 1000,
    classifier_activation: Any = "softmax",
    name: str = "world_resnet",
    *,
    block: str = "bottleneck",
    depths: Sequence[int] = (3, 4, 6, 3),
    stem_kernel: int = 5,
    stem_stride: int = 2,
    temporal_kernels: Sequence[int | Sequence[int]] = (3, 3, 3, 3),
    temporal_strides: Sequence[int] = (1, 1, 1, 1),
    temporal_pools: Sequence[resnet.Pool] = ((3, 2), (3, 2), None, None),
    top_window: tuple[int, int, int] | None = None,
    normalization: Sequence[Sequence[float]] = timm_weights.NORMALIZATION,
    clip_length: int = 64,
    frame_rate: float = 24,
    gaze: str = "stabilization",
) -> keras.Model:
    """Builds a 3D ResNet whose convolutions and pools work in world coordinates.

    The model takes `{"frames": ..., "transforms": ...}`: RGB from 0 to 255, `(batch, time, height,
    width, 3)`, and frame-to-world transforms, `(batch, time, 3, 3)`.

    Args:
        include_top: Whether to end in a classifier. With neither a top nor `pooling`, the model
            returns features and their transforms.
        weights: `None`, the path of a weights file, or `"imagenet"`, which inflates timm's 2D
            weights and needs the block and depths of ResNet-18 or ResNet-50.
        input_shape: `(time, height, width, 3)`, where `None` is any size. By default, any.
        pooling: Without a top: `None`, `"avg"` or `"max"`.
        classes: The number of classes, or their names.
        classifier_activation: The top's activation. `None` gives logits.
        name: The model's name.
        block: `"basic"` or `"bottleneck"`.
        depths: Blocks in each stage.
        stem_kernel: Temporal size of the first convolution, which is 7×7 in space.
        stem_stride: Its temporal stride.
        temporal_kernels: For each stage, the temporal size of its blocks' first convolution: one
            size, or a pattern that repeats from block to block.
        temporal_strides: For each stage, the temporal stride of its first block.
        temporal_pools: For each stage, the temporal `(size, stride)` of the max pool before it, or
            `None`. The pool before the first stage is also 3×3 with stride 2 in space.
        top_window: Makes the top average over windows of this time, height and width, as
            PyTorchVideo's does. By default, it takes the plain mean.
        normalization: Each channel's mean, and then each one's deviation, for RGB from 0 to 1.
        clip_length: Frames that `zoo.preprocess` takes, unless `input_shape` fixes them. Their
            size is 224×224, unless `input_shape` fixes that.
        frame_rate: Frames a second at which `zoo.preprocess` samples.
        gaze: The eye movement that `zoo.preprocess` applies.
    """
    architecture = resnet.Architecture(
        block, depths, stem_kernel, stem_stride, temporal_kernels, temporal_strides, temporal_pools
    )
    pretrained = "imagenet" if (block, tuple(depths)) in _IMAGENET else None
    building.check_weights(weights, pretrained)
    input_shape = (None, None, None, 3) if input_shape is None else tuple(input_shape)
    checks.check_shape("input", input_shape, ("time", "height", "width", 3))
    length, height, width, _ = input_shape

    frames = keras.Input(input_shape, dtype="float32", name="frames")
    transforms = keras.Input((length, 3, 3), dtype="float32", name="transforms")
    settings = layers.ClipSettings(
        length or clip_length, height or 224, width or 224, frame_rate, gaze, name="settings"
    )
    normalized = timm_weights.normalize(settings(frames), normalization)
    features = resnet.resnet(resnet.Features(normalized, transforms), architecture)

    if include_top:
        known = presets.imagenet_labels() if weights == "imagenet" else None
        labels = building.class_labels(classes, known)
        if top_window is None:
            pooled = building.pool(features.values, "avg")
        else:
            pooled = layers.GlobalWindowAverage3D(top_window, name="avg_pool")(features.values)
        outputs = building.head(pooled, labels, classifier_activation)
    else:
        outputs = list(features) if pooling is None else building.pool(features.values, pooling)
    model = keras.Model({"frames": frames, "transforms": transforms}, outputs, name=name)
    return building.load_weights(
        model, weights, pretrained, lambda m: timm_weights.load(m, _IMAGENET[block, tuple(depths)])
    )


def WorldResNet50(
    include_top: bool = True, weights: building.Weights = "imagenet", *args: Any, **kwargs: Any
) -> keras.Model:
    """Builds the paper's network (Table 4). See `WorldResNet` for the arguments.

    The table omits the temporal kernels: the stem is 5×7×7, and every bottleneck opens with 3×1×1.
    """
    return WorldResNet(include_top, weights, *args, **{"name": "world_resnet50", **kwargs})


def WorldResNet18(
    include_top: bool = True, weights: building.Weights = "imagenet", *args: Any, **kwargs: Any
) -> keras.Model:
    """Builds a light network with Table 4's strides and pools. See `WorldResNet` for the arguments.

    The stem is 3×7×7, and the blocks of the last two stages open with 3×3×3.
    """
    defaults: dict[str, Any] = {
        "name": "world_resnet18",
        "block": "basic",
        "depths": (2, 2, 2, 2),
        "stem_kernel": 3,
        "temporal_kernels": (1, 1, 3, 3),
        "clip_length": 16,
        "frame_rate": 12,
    }
    return WorldResNet(include_top, weights, *args, **{**defaults, **kwargs})
