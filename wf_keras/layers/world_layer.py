"""What the World layers share: their arguments, and a pair of tensors in and out."""

from numbers import Integral
from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.warping import INTERPOLATIONS
from wf_keras.ops.windows import Padding, Window, output_transforms


class WorldLayer(keras.layers.Layer):
    """A layer that slides a window over `[features, transforms]`, and returns such a pair."""

    def __init__(
        self, strides: Any, padding: Any, data_format: str | None, interpolation: str, **kwargs: Any
    ) -> None:
        # Without autocasting, the transforms stay float32 under mixed precision.
        super().__init__(**{**kwargs, "autocast": False})
        self.strides = checks.three_counts("strides", strides)
        self.padding = _standardize_padding(padding)
        self.data_format = data_format or "channels_last"
        checks.check_choice("data_format", self.data_format, ("channels_last", "channels_first"))
        checks.check_choice("interpolation", interpolation, INTERPOLATIONS)
        self.interpolation = interpolation

    @property
    def window(self) -> Window:
        raise NotImplementedError

    def output_channels(self, channels: int | None) -> int | None:
        return channels

    def compute_features(self, features: Tensor, transforms: Tensor) -> Tensor:
        """Returns the output features. Channels come last, here and in the result."""
        raise NotImplementedError

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        features, transforms = self.checked(inputs)
        outputs = self.compute_features(features, transforms)
        if self.data_format == "channels_first":
            outputs = ops.moveaxis(outputs, -1, 1)
        return outputs, output_transforms(transforms, features, self.window)

    def checked(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns the features with channels last and the transforms, each in its own dtype."""
        self.count_windows(keras.tree.map_structure(lambda x: tuple(x.shape), inputs))
        features = ops.cast(inputs[0], self.compute_dtype)
        transforms = ops.cast(inputs[1], "float32")
        if self.data_format == "channels_first":
            features = ops.moveaxis(features, 1, -1)
        if None in (features.shape[1], transforms.shape[1]):
            # A graph of unknown lengths can only fail in an operation, so this one names the cause.
            with keras.name_scope("transforms_need_one_matrix_for_each_frame"):
                transforms = ops.reshape(transforms, (*ops.shape(features)[:2], 3, 3))
        return features, transforms

    def count_windows(self, input_shape: Any) -> list[int | None]:
        """Returns the output's time, height and width."""
        lengths = self.check_shapes(input_shape)[1:4]
        counts = [
            None if length is None else axis.count(length)
            for axis, length in zip(self.window, lengths, strict=True)
        ]
        if any(count is not None and count < 1 for count in counts):
            raise ValueError(
                f"`features` is smaller than the window of layer '{self.name}', which is "
                f"{tuple(axis.extent for axis in self.window)} with padding={self.padding!r}. "
                f"Received: features.shape={tuple(input_shape[0])}"
            )
        return counts

    def compute_output_shape(self, input_shape: Any) -> tuple[checks.Shape, checks.Shape]:
        batch, *_, channels = self.check_shapes(input_shape)
        counts, channels = self.count_windows(input_shape), self.output_channels(channels)
        shape = (channels, *counts) if self.data_format == "channels_first" else (*counts, channels)
        return (batch, *shape), (batch, counts[0], 3, 3)

    def compute_output_spec(self, inputs: Any) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        shapes = keras.tree.map_structure(lambda tensor: tensor.shape, inputs)
        features, transforms = self.compute_output_shape(shapes)
        return keras.KerasTensor(features, self.compute_dtype), keras.KerasTensor(transforms)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "strides": self.strides,
            "padding": self.padding,
            "data_format": self.data_format,
            "interpolation": self.interpolation,
        }

    def check_shapes(self, input_shape: Any) -> checks.Shape:
        """Checks that features and transforms belong together, and returns the features' shape."""
        if not checks.is_pair(input_shape):
            raise ValueError(
                f"Layer '{self.name}' must be called on a pair, [features, transforms]. "
                f"Received: input_shape={input_shape}"
            )
        shape, transforms_shape = input_shape
        checks.check_shape("features", shape, ("batch", "time", "height", "width", "channels"))
        if self.data_format == "channels_first":
            shape = (shape[0], *shape[2:], shape[1])
        expected = (shape[0] or "batch", shape[1] or "time", 3, 3)
        checks.check_shape("transforms", transforms_shape, expected)
        return shape


def _standardize_padding(padding: Any) -> Padding:
    """Returns `"valid"`, `"same"`, or a (before, after) pair for each of the three axes."""

    def is_size(value: Any) -> bool:
        return isinstance(value, Integral) and int(value) >= 0

    def is_pair(value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) == 2 and all(map(is_size, value))

    if isinstance(padding, str) and padding.lower() in ("valid", "same"):
        return padding.lower()
    axes = padding if isinstance(padding, list | tuple) else [padding] * 3
    pairs = [(axis, axis) if is_size(axis) else axis for axis in axes]
    if len(pairs) != 3 or not all(map(is_pair, pairs)):
        raise ValueError(
            "`padding` must be 'valid', 'same', a size, or three sizes or (before, after) pairs. "
            f"Received: padding={padding!r}"
        )
    return tuple((int(before), int(after)) for before, after in pairs)
