"""ResNet's layers (He et al., 2016), on images or on clips in world coordinates."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from wf_keras import layers
from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor

Pool = tuple[int, int] | None

TORCH_NORM_WEIGHTS = ("weight", "bias", "running_mean", "running_var")
"""PyTorch's names for a batch norm's weights, in Keras's order."""


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A ResNet's depth, and what it does along time. The defaults do nothing along time.

    See `zoo.WorldResNet` for the fields.
    """

    block: str
    depths: Sequence[int]
    stem_kernel: int = 1
    stem_stride: int = 1
    temporal_kernels: Sequence[int | Sequence[int]] = (1, 1, 1, 1)
    temporal_strides: Sequence[int] = (1, 1, 1, 1)
    temporal_pools: Sequence[Pool] = (None, None, None, None)

    def __post_init__(self) -> None:
        checks.check_choice("block", self.block, ("basic", "bottleneck"))
        for name in ("temporal_kernels", "temporal_strides", "temporal_pools"):
            if len(getattr(self, name)) != len(self.depths):
                raise ValueError(
                    f"`{name}` must have one entry for each of the {len(self.depths)} stages. "
                    f"Received: {name}={getattr(self, name)}"
                )


RESNET18 = Architecture("basic", (2, 2, 2, 2))
RESNET50 = Architecture("bottleneck", (3, 4, 6, 3))


class Features(NamedTuple):
    """A clip's features with their transforms, or an image's features with `None`."""

    values: Tensor
    transforms: Tensor | None = None


class Part(NamedTuple):
    """Where a convolution or its batch norm is. Numbers start at 1, and the stem is stage 0."""

    stage: int
    block: int
    number: int
    is_shortcut: bool
    is_norm: bool

    @classmethod
    def named(cls, name: str) -> Part | None:
        """Reads the name that `resnet` gave a layer. Other layers give `None`."""
        match = re.fullmatch(r"(?:stem|stage(\d+)_block(\d+))_(conv|shortcut)(\d?)(_norm)?", name)
        if match is None:
            return None
        stage, block, kind, number, norm = match.groups()
        return cls(int(stage or 0), int(block or 1), int(number or 1), kind != "conv", bool(norm))


def resnet(x: Features, architecture: Architecture) -> Features:
    """Applies the stem and every stage to normalised input.

    The layer that gives a stage's features is named `stage1`, `stage2` and so on. Padding is
    PyTorch's, so that its weights carry over.
    """
    x = _convolve(x, 64, (architecture.stem_kernel, 7), (architecture.stem_stride, 2), "stem_conv")
    x = _relu(x, "stem")
    for index, depth in enumerate(architecture.depths):
        stage = f"stage{index + 1}"
        x = _pool(x, architecture.temporal_pools[index], index == 0, f"{stage}_pool")
        kernels = architecture.temporal_kernels[index]
        kernels = kernels if isinstance(kernels, Sequence) else [kernels]
        for block in range(depth):
            name = f"{stage}_block{block + 1}"
            strides = (1, 1) if block else (architecture.temporal_strides[index], 2 if index else 1)
            kernel = kernels[block % len(kernels)]
            x = _block(x, architecture.block, 64 << index, kernel, strides, name)
            x = _relu(x, stage if block == depth - 1 else name)
    return x


def _block(
    x: Features, kind: str, width: int, kernel: int, strides: tuple[int, int], name: str
) -> Features:
    """A residual block, before its last ReLU. Its first convolution is the temporal one."""
    if kind == "basic":
        steps = [(width, (kernel, 3), strides), (width, (1, 3), (1, 1))]
    else:
        steps = [
            (width, (kernel, 1), (strides[0], 1)),
            (width, (1, 3), (1, strides[1])),
            (4 * width, (1, 1), (1, 1)),
        ]
    y = x
    for number, step in enumerate(steps, start=1):
        y = _convolve(y, *step, f"{name}_conv{number}")
        if number < len(steps):
            y = _relu(y, f"{name}_relu{number}")
    filters = y.values.shape[-1]
    if strides != (1, 1) or x.values.shape[-1] != filters:
        x = _convolve(x, filters, (1, 1), strides, f"{name}_shortcut")
    return y._replace(values=keras.layers.Add(name=f"{name}_add")([x.values, y.values]))


def _convolve(
    x: Features, filters: int, size: tuple[int, int], strides: tuple[int, int], name: str
) -> Features:
    """A convolution and its batch norm. `size` and `strides` are in time and in space."""
    options: dict[str, Any] = {"use_bias": False, "kernel_initializer": "he_normal", "name": name}
    time, space = size
    if x.transforms is None:
        padded = _pad_image(x.values, space // 2, name)
        x = Features(keras.layers.Conv2D(filters, space, strides[1], **options)(padded))
    else:
        # An even temporal kernel gets its extra frame at the end, so that the length is kept.
        padding = (((time - 1) // 2, time // 2), space // 2, space // 2)
        convolution = layers.WorldConv3D(
            filters, (time, space, space), (*strides, strides[1]), padding, **options
        )
        x = Features(*convolution(list(x)))
    norm = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")
    return x._replace(values=norm(x.values))


def _pool(x: Features, temporal: Pool, spatial: bool, name: str) -> Features:
    if temporal is None and not spatial:
        return x
    if x.transforms is None:
        # Padding with zeros is as good as with −∞, after a ReLU.
        return Features(keras.layers.MaxPooling2D(3, 2, name=name)(_pad_image(x.values, 1, name)))
    time, time_stride = temporal or (1, 1)
    space, stride = (3, 2) if spatial else (1, 1)
    padding = ((time - 1) // 2, space // 2, space // 2)
    pool = layers.WorldMaxPool3D(
        (time, space, space), (time_stride, stride, stride), padding, name=name
    )
    return Features(*pool(list(x)))


def _pad_image(image: Tensor, size: int, name: str) -> Tensor:
    return keras.layers.ZeroPadding2D(size, name=f"{name}_pad")(image) if size else image


def _relu(x: Features, name: str) -> Features:
    return x._replace(values=keras.layers.Activation("relu", name=name)(x.values))
