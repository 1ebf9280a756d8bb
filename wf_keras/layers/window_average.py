from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor


@keras.saving.register_keras_serializable(package="wf_keras")
class GlobalWindowAverage3D(keras.layers.Layer):
    """Averages the means of every window of one size, as PyTorchVideo's classifiers do.

    Along an axis no longer than the window, this is the plain mean. Along a longer one, cells near
    the ends are in fewer windows, and so count for less.

    Args:
        pool_size: The window's time, height and width, or one size for all three.

    Input shape:
        `(batch, time, height, width, channels)`.

    Output shape:
        `(batch, channels)`.

    Example:

    >>> x = np.reshape([8.0, 0.0, 0.0], (1, 3, 1, 1, 1))
    >>> np.array(GlobalWindowAverage3D(2)(x)).tolist()
    [[2.0]]
    """

    def __init__(self, pool_size: int | tuple[int, int, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pool_size = checks.three_counts("pool_size", pool_size)

    def call(self, inputs: Tensor) -> Tensor:
        self.compute_output_shape(inputs.shape)
        time, rows, columns = map(_shares, ops.shape(inputs)[1:4], self.pool_size, strict=True)
        shares = time[:, None, None, None] * rows[:, None, None] * columns[:, None]
        return ops.cast(ops.sum(ops.cast(inputs, "float32") * shares, (1, 2, 3)), inputs.dtype)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        checks.check_shape("input", input_shape, ("batch", "time", "height", "width", "channels"))
        return input_shape[0], input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pool_size": self.pool_size}


def _shares(length: int | Tensor, size: int) -> Tensor:
    """Returns weights along one axis, in proportion to the windows that hold each cell."""
    cells = ops.cast(ops.arange(length, dtype="int32"), "float32")
    end = ops.cast(length, "float32")
    most = ops.minimum(ops.maximum(end - size + 1, 1.0), float(size))
    windows = ops.minimum(ops.minimum(cells + 1, end - cells), most)
    return windows / ops.sum(windows)
