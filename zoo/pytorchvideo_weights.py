"""Loads PyTorchVideo's ResNets into the layers of `zoo.resnet`."""

import re
from collections.abc import Mapping

import keras
import numpy as np

from zoo import resnet

NORMALIZATION = ((0.45, 0.45, 0.45), (0.225, 0.225, 0.225))
"""The mean and deviation of RGB from 0 to 1 that its Kinetics weights were trained with."""


def assign(model: keras.Model, tensors: Mapping[str, np.ndarray], source: object) -> None:
    """Sets a model's ResNet layers, and its top if it has one, from a whole state dictionary.

    Args:
        model: A `WorldResNet` with the checkpoint's depths and temporal kernels.
        tensors: The state dictionary.
        source: Where it came from, for errors.
    """
    unread = {key: value for key, value in tensors.items() if "num_batches_tracked" not in key}
    # A pool between stages takes a number too, so the stages' numbers are read from the file.
    numbers = (re.match(r"blocks\.(\d+)\.res_blocks", key) for key in unread)
    stages = sorted({int(match[1]) for match in numbers if match})
    if len(stages) != 4:
        raise ValueError(f"{source} is not one of PyTorchVideo's ResNets: it lacks their stages.")
    head = f"blocks.{stages[-1] + 1}.proj"

    def take(weight: keras.Variable, key: str, axes: tuple[int, ...] = (0,)) -> None:
        expected = tuple(weight.shape[axis] for axis in np.argsort(axes))
        tensor = unread.pop(key, None)
        if tensor is None or tensor.shape != expected:
            raise ValueError(
                f"{source} does not fit '{model.name}', which needs {key} with shape {expected}. "
                f"Received: {'no such tensor' if tensor is None else tensor.shape}"
            )
        weight.assign(tensor.transpose(axes))

    for layer in model.layers:
        part = resnet.Part.named(layer.name)
        if layer.name == "predictions":
            take(layer.kernel, f"{head}.weight", (1, 0))
            take(layer.bias, f"{head}.bias")
        elif part and part.is_norm:
            for weight, name in zip(layer.weights, resnet.TORCH_NORM_WEIGHTS, strict=True):
                take(weight, f"{_source_name(part, stages)}.{name}")
        elif part:
            take(layer.kernel, f"{_source_name(part, stages)}.weight", (2, 3, 4, 1, 0))
    if extra := [key for key in unread if not key.startswith(head)]:
        raise ValueError(f"{source} does not fit '{model.name}', which has no use for {extra[0]}.")


def _source_name(part: resnet.Part, stages: list[int]) -> str:
    kind = "norm" if part.is_norm else "conv"
    if not part.stage:
        return f"blocks.0.{kind}"
    block = f"blocks.{stages[part.stage - 1]}.res_blocks.{part.block - 1}"
    if part.is_shortcut:
        return f"{block}.branch1_{kind}"
    return f"{block}.branch2.{kind}_{'abc'[part.number - 1]}"
