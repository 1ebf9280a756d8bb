from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.alignment import MODELS
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.motion import camera_motion

_FRAMES = ("batch", "time", "height", "width", 3)


@keras.saving.register_keras_serializable(package="wf_keras")
class CameraMotion(keras.layers.Layer):
    """Estimates the camera's motion from frames alone (WorldFeatures, Eq. 4).

    The background of each frame is aligned to the frame before. A step that cannot be measured,
    such as a cut, a black frame or a blank wall, is identity and is marked not valid. The layer
    has no weights and passes no gradient.

    Args:
        model: The family of transforms, `"affine"` or `"homography"`.

    Input shape:
        `(batch, time, height, width, 3)`: RGB from 0 to 255, integer or float. Give frames in
        their own shape if you can: squeezed ones align less well when the camera rolls.

    Output shape:
        A pair. Float32 frame-to-world transforms, `(batch, time, 3, 3)`, in which the world is the
        middle frame; and booleans, `(batch, time)`: is the step into this frame known?

    Example:

    >>> transforms, valid = CameraMotion()(np.zeros((1, 3, 48, 64, 3), "uint8"))
    >>> np.array(valid).tolist()
    [[True, False, False]]
    """

    def __init__(self, model: str = "affine", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_choice("model", model, MODELS)
        self.model = model

    def call(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        checks.check_shape("frames", frames.shape, _FRAMES)
        return camera_motion(frames, self.model)

    def compute_output_spec(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        checks.check_shape("frames", frames.shape, _FRAMES)
        clips = tuple(frames.shape[:2])
        return keras.KerasTensor((*clips, 3, 3), "float32"), keras.KerasTensor(clips, "bool")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": self.model}
