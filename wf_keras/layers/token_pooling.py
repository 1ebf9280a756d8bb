from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops import token_pooling
from wf_keras.ops.compilation import Tensor


@keras.saving.register_keras_serializable(package="wf_keras")
class AppearancePooling(keras.layers.Layer):
    """Averages the class tokens of a clip, and its patch tokens. The result has length 1.

    Input shape:
        `(batch, keys, 1 + patches, channels)`.

    Output shape:
        `(batch, 2 * channels)`, in float32.

    Example:

    >>> np.array(AppearancePooling()(np.ones((1, 4, 7, 2)))).round(3).tolist()
    [[0.5, 0.5, 0.5, 0.5]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})

    def call(self, tokens: Tensor) -> Tensor:
        self.compute_output_spec(tokens)
        return token_pooling.appearance(ops.cast(tokens, "float32"))

    def compute_output_spec(self, tokens: Tensor) -> keras.KerasTensor:
        checks.check_shape("tokens", tokens.shape, ("batch", "keys", "tokens", "channels"))
        return keras.KerasTensor((tokens.shape[0], 2 * tokens.shape[-1]))


@keras.saving.register_keras_serializable(package="wf_keras")
class MotionPooling(keras.layers.Layer):
    """Pools patch tokens by how their patches move. It has no weights; a still clip gives zeros.

    | Numbers | Meaning |
    |---|---|
    | `4 * channels` | What moves with the main horizontal motion, against it, down and up |
    | `channels` | What moves low in the moving region, less what moves high |
    | `channels` | The strongest moving token in each channel |
    | `channels` | What moves late, less what moves early |
    | `4 * keys` | Each key frame's share of motion to the right, left, down and up |
    | 6 | How fast it moves, in soft bins |
    | 1 | How much more of it goes right than left |

    Args:
        grid: Rows and columns of patches.

    Input shape:
        Tokens `(batch, keys, 1 + rows * columns, channels)`, and `WorldFlow`'s output.

    Output shape:
        `(batch, 7 * channels + 4 * keys + 7)`, in float32.

    Example:

    >>> tuple(MotionPooling((2, 3))([np.ones((1, 4, 7, 10)), np.ones((1, 4, 12, 12, 8))]).shape)
    (1, 93)
    """

    def __init__(self, grid: tuple[int, int], **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        rows, columns = grid
        checks.check_counts(rows=rows, columns=columns)
        self.grid = (int(rows), int(columns))

    def call(self, inputs: list[Tensor]) -> Tensor:
        self.compute_output_spec(inputs)
        tokens, flow = (ops.cast(each, "float32") for each in inputs)
        return token_pooling.motion(tokens[:, :, 1:], ops.stop_gradient(flow), self.grid)

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        tokens, flow = checks.pair_shapes(self, inputs, "tokens, flow")
        count = 1 + self.grid[0] * self.grid[1]
        checks.check_shape("tokens", tokens, ("batch", "keys", count, "channels"))
        batch, keys, _, channels = tokens
        checks.check_counts(keys=keys, channels=channels)
        checks.check_shape("flow", flow, ("batch", keys, "size", "size", "steps"))
        return keras.KerasTensor((batch, token_pooling.motion_channels(keys, channels)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "grid": self.grid}
