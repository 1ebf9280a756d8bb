"""Loads timm's ImageNet ResNets into the layers of `zoo.resnet`, without PyTorch."""

from collections.abc import Sequence

import keras
import numpy as np

from wf_keras import layers
from wf_keras.ops.compilation import Tensor
from zoo import resnet
from zoo.checkpoints import Checkpoint

NORMALIZATION = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
"""The mean and deviation of RGB from 0 to 1 that the ImageNet weights were trained with."""


def normalize(frames: Tensor, normalization: Sequence[Sequence[float]] = NORMALIZATION) -> Tensor:
    """Scales RGB from 0–255 to what pretrained weights expect."""
    mean, deviation = 255 * np.array(normalization)
    return layers.ChannelNormalization(mean, deviation, name="normalize")(frames)


def load(model: keras.Model, checkpoint: Checkpoint, top: bool = True) -> None:
    """Sets the weights of a model's ResNet layers, and of `predictions` if it has that top.

    A 3D kernel gets the 2D one at its middle moment and zeros elsewhere. A still clip then gives
    the photo's logits at any length, which a kernel averaged over time would not at the ends.
    """
    tensors = checkpoint.read()
    for layer in model.layers:
        source = _source_name(layer.name)
        if layer.name == "predictions" and top:
            layer.set_weights([tensors["fc.weight"].T, tensors["fc.bias"]])
        elif source and isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights([tensors[f"{source}.{name}"] for name in resnet.TORCH_NORM_WEIGHTS])
        elif source:
            kernel = tensors[f"{source}.weight"].transpose(2, 3, 1, 0)
            if layer.kernel.ndim == 5:
                length = layer.kernel.shape[0]
                kernel = np.pad(kernel[None], [((length - 1) // 2, length // 2)] + [(0, 0)] * 4)
            layer.kernel.assign(kernel)


def _source_name(name: str) -> str | None:
    """Returns timm's name for one of our convolutions or batch norms."""
    part = resnet.Part.named(name)
    if part is None:
        return None
    prefix = f"layer{part.stage}.{part.block - 1}." if part.stage else ""
    if part.is_shortcut:
        return f"{prefix}downsample.{int(part.is_norm)}"
    return f"{prefix}{'bn' if part.is_norm else 'conv'}{part.number}"
