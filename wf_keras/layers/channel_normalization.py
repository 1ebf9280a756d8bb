from collections.abc import Iterable
from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor


@keras.saving.register_keras_serializable(package="wf_keras")
class ChannelNormalization(keras.layers.Layer):
    """Subtracts a fixed mean from each channel, and divides by a fixed deviation.

    `keras.layers.Rescaling` can do the same, but is several times slower on a clip's three
    channels, because TensorFlow does not vectorise so short a last axis.

    Args:
        mean: One value for each channel of the last axis.
        deviation: Likewise.

    Example:

    >>> np.array(ChannelNormalization(mean=[1, 2], deviation=[2, 4])(np.array([[5, 6]]))).tolist()
    [[2.0, 1.0]]
    """

    def __init__(self, mean: Iterable[float], deviation: Iterable[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean = tuple(map(float, mean))
        self.deviation = tuple(map(float, deviation))

    def call(self, inputs: Tensor) -> Tensor:
        self.compute_output_shape(inputs.shape)
        inputs = ops.cast(inputs, self.compute_dtype)
        shape = ops.shape(inputs)
        # A whole row of pixels at a time, so that the last axis is long.
        pixels = shape[-2] if len(shape) > 2 else 1
        mean, deviation = (
            ops.tile(ops.cast(each, self.compute_dtype), [pixels])
            for each in (self.mean, self.deviation)
        )
        rows = ops.reshape(inputs, (-1, pixels * len(self.mean)))
        return ops.reshape((rows - mean) * (1 / deviation), shape)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        if not input_shape[-1] == len(self.mean) == len(self.deviation):
            raise ValueError(
                "`mean` and `deviation` need one value for each channel. Received: "
                f"mean={self.mean}, deviation={self.deviation}, shape={tuple(input_shape)}"
            )
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mean": self.mean, "deviation": self.deviation}
