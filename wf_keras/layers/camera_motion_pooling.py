from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.transforms import relative_transform

# Speeds at which a feature reaches half its range, in half frame sizes for each frame.
_SLOW_SPEED, _FAST_SPEED = 0.003, 0.03


@keras.saving.register_keras_serializable(package="wf_keras")
class CameraMotionPooling(keras.layers.Layer):
    """Summarizes the camera's motion through a clip. A static camera gives zeros.

    World layers discard this motion, so a classifier needs these features to recognize a pan.
    The velocity has four components: pan right, pan down, zoom out and roll. The features are its
    mean and its mean magnitude, each at two scales, then its trend over the clip and its jitter.

    Args:
        gain: Every feature lies between `-gain` and `gain`.

    Input shape:
        Frame-to-world transforms, `(batch, time, 3, 3)`.

    Output shape:
        `(batch, 24)`, in float32.

    Example:

    >>> pan_right = np.array([[np.eye(3), [[1, 0, 0.006], [0, 1, 0], [0, 0, 1]]]])
    >>> np.array(CameraMotionPooling()(pan_right))[0, :4].round(2).tolist()
    [0.5, 0.0, 0.0, 0.0]
    """

    CHANNEL_COUNT = 24

    def __init__(self, gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_positive(gain=gain)
        self.gain = float(gain)

    def call(self, transforms: Tensor) -> Tensor:
        self.compute_output_spec(transforms)
        transforms = ops.cast(transforms, "float32")
        steps = relative_transform(_shift_in_time(transforms), transforms)
        entries = ops.reshape(steps, (-1, ops.shape(steps)[1], 9))
        a, b, x, c, d, y, _, _, _ = ops.unstack(
            ops.divide_no_nan(entries, entries[..., 8:]), axis=-1
        )
        velocity = ops.stack([x, y, (a + d) / 2 - 1, (c - b) / 2], axis=-1)

        length = ops.shape(velocity)[1]
        times = ops.cast(ops.arange(length), "float32")[:, None] / ops.cast(length, "float32")
        mean, speed = ops.mean(velocity, axis=1), ops.mean(ops.abs(velocity), axis=1)
        trend = ops.mean((velocity - mean[:, None]) * (4 * times), axis=1)
        jitter = ops.mean(ops.abs(velocity - _shift_in_time(velocity)), axis=1)
        slow, fast = (
            ops.concatenate([mean, speed, trend], -1),
            ops.concatenate([mean, speed, jitter], -1),
        )
        features = ops.concatenate([slow / _SLOW_SPEED, fast / _FAST_SPEED], axis=-1)
        return self.gain * features / (1 + ops.abs(features))

    def compute_output_spec(self, transforms: Tensor) -> keras.KerasTensor:
        checks.check_shape("transforms", transforms.shape, ("batch", "time", 3, 3))
        return keras.KerasTensor((transforms.shape[0], self.CHANNEL_COUNT))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "gain": self.gain}


def _shift_in_time(values: Tensor) -> Tensor:
    """Returns the previous frame's values. The first frame keeps its own."""
    return ops.concatenate([values[:, :1], values[:, :-1]], axis=1)
