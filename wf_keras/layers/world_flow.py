from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.dense_flow import SIZE, world_flow


@keras.saving.register_keras_serializable(package="wf_keras")
class WorldFlow(keras.layers.Layer):
    """Measures the optical flow that is left when frames are aligned. It has no weights.

    The clip is cut into windows, and each window is aligned to its middle frame, as in
    `WorldConv3D`. A still scene therefore has no flow, however the camera moves. The layer follows
    steps of up to about a twentieth of the frame. Its flow is a cue and not a measurement: it fades
    to zero as the texture does. It works in float32, and passes no gradient.

    Args:
        window: Frames in a window. Windows do not overlap, and frames left over are unused.

    Input shape:
        RGB frames from 0 to 255, `(batch, time, height, width, 3)`, with a known time, height and
        width, and frame-to-world transforms `(batch, time, 3, 3)`.

    Output shape:
        `(batch, time // window, 112, 112, 2 * (window - 1))`: x and y of each step in turn, in the
        middle frame's coordinates, which run from −1 to 1.

    Example:

    >>> frames, m = np.ones((1, 10, 24, 32, 3)), np.tile(np.eye(3), (1, 10, 1, 1))
    >>> tuple(WorldFlow()([frames, m]).shape)
    (1, 2, 112, 112, 8)
    """

    def __init__(self, window: int = 5, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_counts(window=window)
        if window < 2:
            raise ValueError(f"`window` must be 2 or more. Received: window={window}")
        self.window = int(window)

    def call(self, inputs: list[Tensor]) -> Tensor:
        self.compute_output_spec(inputs)
        frames, transforms = (ops.stop_gradient(ops.cast(each, "float32")) for each in inputs)
        return world_flow(frames, transforms, window=self.window)

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        frames, transforms = checks.pair_shapes(self, inputs, "frames, transforms")
        checks.check_shape("frames", frames, ("batch", "time", "height", "width", 3))
        batch, length, height, width, _ = frames
        checks.check_counts(time=length, height=height, width=width)
        checks.check_shape("transforms", transforms, ("batch", length, 3, 3))
        checks.check_window(length, self.window)
        return keras.KerasTensor((batch, length // self.window, SIZE, SIZE, 2 * self.window - 2))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "window": self.window}
