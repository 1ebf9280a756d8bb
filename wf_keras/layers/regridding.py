"""The layers that `conversion.to_world` adds, to keep features and their transforms together."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.grids import Step, follow, frame_numbers
from wf_keras.ops.transforms import compose, invert
from wf_keras.ops.wrapping import seen_from


@keras.saving.register_keras_serializable(package="wf_keras")
class GridTransforms(keras.layers.Layer):
    """Maps the `[features, transforms]` before a layer to the transforms of its output.

    Args:
        steps: What the layer does to the grid. See `ops.grids`.
        time_only: Whether to pick each output frame's transform, but leave its spatial grid.
    """

    def __init__(self, steps: Sequence[Step], time_only: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.steps = _as_tuples(steps)
        self.time_only = time_only

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, transforms = inputs
        return follow(self.steps, transforms, ops.shape(features)[1:4], self.time_only)

    def compute_output_spec(self, inputs: list[keras.KerasTensor]) -> keras.KerasTensor:
        batch, length, _, _ = inputs[1].shape
        return keras.KerasTensor((batch, length and len(frame_numbers(self.steps, length)), 3, 3))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "steps": self.steps, "time_only": self.time_only}


@keras.saving.register_keras_serializable(package="wf_keras")
class BranchAlignment(keras.layers.Layer):
    """Moves a branch to the frames of another, with which it is about to merge.

    It takes `[features, transforms, camera, other_camera]`. A camera is the model's input
    transforms of the frames in which a branch lies. Only the motion between the two is undone:
    an offset between the branches' grids belongs to the trained network.

    Args:
        fill: What a sample outside its frame reads.
        interpolation: As in `WorldConv3D`.
    """

    def __init__(self, fill: float = 0.0, interpolation: str = "nearest", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.fill = fill
        self.interpolation = interpolation

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, transforms, camera, other_camera = inputs
        targets = compose(other_camera, compose(invert(camera), transforms))
        if (
            features.shape[1] == 1
        ):  # One frame is broadcast, and so is seen from each of the others.
            features = ops.take(features, ops.zeros(ops.shape(targets)[1:2], "int32"), axis=1)
        aligned, missing = seen_from(features, transforms, targets, self.interpolation)
        return ops.where(missing, ops.cast(self.fill, aligned.dtype), aligned)

    def compute_output_spec(self, inputs: list[keras.KerasTensor]) -> keras.KerasTensor:
        batch, time, *rest = inputs[0].shape
        time = inputs[3].shape[1] if time == 1 else time
        return keras.KerasTensor((batch, time, *rest), inputs[0].dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "fill": self.fill, "interpolation": self.interpolation}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
