import math
from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.motion_energy import CHANNELS, SCALES, motion_energy


@keras.saving.register_keras_serializable(package="wf_keras")
class MotionEnergy(keras.layers.Layer):
    """Measures which way each part of an event volume moves. It has no weights.

    The first 8 channels are rightward and downward motion, from −1 to 1, at scales of 1, 2, 4 and
    8 pixels a bin. The next 8 are those times the cell's x about the centre, and the last 8 times
    its y. So a global average still tells a shift from a turn or a zoom, and each from its reverse.

    Args:
        cell: The side of one output cell in pixels, a multiple of 8.

    Input shape:
        `(batch, height, width, bins)`, with a known height and width.

    Output shape:
        `(batch, ceil(height / cell), ceil(width / cell), 24)`.

    Example:

    >>> leftwards = np.eye(8)[None, None, ::-1]
    >>> bool(MotionEnergy()(leftwards)[0, 0, 0, 0] < 0)
    True
    """

    def __init__(self, cell: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        checks.check_counts(cell=cell)
        if cell % SCALES[-1]:
            raise ValueError(f"`cell` must be a multiple of {SCALES[-1]}. Received: cell={cell}")
        self.cell = int(cell)

    def call(self, volume: Tensor) -> Tensor:
        self.compute_output_shape(volume.shape)
        energy = motion_energy(keras.ops.cast(volume, "float32"), cell=self.cell)
        return keras.ops.cast(energy, self.compute_dtype)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        checks.check_shape("volume", input_shape, ("batch", "height", "width", "bins"))
        batch, height, width, _ = input_shape
        checks.check_counts(height=height, width=width)
        return (batch, math.ceil(height / self.cell), math.ceil(width / self.cell), CHANNELS)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cell": self.cell}
