"""The parts of a vision transformer (Dosovitskiy et al., 2021) for a clip's key frames."""

from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.ops import attention
from wf_keras.ops.compilation import Tensor


@keras.saving.register_keras_serializable(package="wf_keras")
class KeyFrameTokens(keras.layers.Layer):
    """Turns the middle frame of each window into a class token and a token for each patch.

    Args:
        units: Channels of a token.
        patch_size: The side of a patch, which must divide the frame's.
        window: Frames in a window, as in `WorldFlow`.

    Input shape:
        `(batch, time, height, width, channels)`, with only the batch unknown.

    Output shape:
        `(batch, time // window, 1 + patches, units)`. Patches go row by row.

    Example:

    >>> tuple(KeyFrameTokens(8, patch_size=4, window=5)(np.ones((1, 10, 8, 12, 3))).shape)
    (1, 2, 7, 8)
    """

    def __init__(self, units: int, patch_size: int, window: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        checks.check_counts(units=units, patch_size=patch_size, window=window)
        self.units, self.patch_size, self.window = int(units), int(patch_size), int(window)

    def build(self, input_shape: checks.Shape) -> None:
        count = self.compute_output_shape(input_shape)[2]
        shape = (self.patch_size, self.patch_size, input_shape[-1], self.units)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer="glorot_uniform")
        # A position's embedding includes the projection's bias, or the class token.
        self.positions = self.add_weight(
            name="positions", shape=(count, self.units), initializer="random_normal"
        )

    def call(self, frames: Tensor) -> Tensor:
        _, keys, count, _ = self.compute_output_shape(frames.shape)
        frames = frames[:, (self.window - 1) // 2 : keys * self.window : self.window]
        images = ops.reshape(frames, (-1, *frames.shape[2:]))
        patches = ops.conv(images, self.kernel, self.patch_size, "valid", "channels_last")
        patches = ops.reshape(patches, (-1, keys, count - 1, self.units))
        return ops.pad(patches, [(0, 0), (0, 0), (1, 0), (0, 0)]) + self.positions

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, int, int, int]:
        checks.check_shape("frames", input_shape, ("batch", "time", "height", "width", "channels"))
        batch, length, height, width, _ = input_shape
        checks.check_counts(time=length, height=height, width=width)
        checks.check_window(length, self.window)
        if height % self.patch_size or width % self.patch_size:
            raise ValueError(
                f"The frames' height and width must be multiples of {self.patch_size}. "
                f"Received: height={height}, width={width}"
            )
        return batch, length // self.window, 1 + height * width // self.patch_size**2, self.units

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "patch_size": self.patch_size, "window": self.window}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable(package="wf_keras")
class TransformerBlock(keras.layers.Layer):
    """Self-attention within each frame, then a perceptron. Each is normalised first, and residual.

    Args:
        heads: Attention heads, which must divide the channels.

    Input and output shape:
        `(batch, time, tokens, channels)`, with known tokens and channels.

    Example:

    >>> tuple(TransformerBlock(heads=2)(np.ones((1, 2, 7, 8))).shape)
    (1, 2, 7, 8)
    """

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        checks.check_counts(heads=heads)
        self.heads = int(heads)

    def build(self, input_shape: Any) -> None:
        checks.check_shape("tokens", input_shape, ("batch", "time", "tokens", "channels"))
        channels = input_shape[-1]
        if channels is None or channels % self.heads:
            raise ValueError(
                f"The channels must be a multiple of `heads`. Received: {channels=}, {self.heads=}"
            )

        def norm(name: str) -> keras.Layer:
            layer = keras.layers.LayerNormalization(
                epsilon=attention.EPSILON, dtype=self.dtype_policy, name=name
            )
            layer.build((None, channels))
            return layer

        def dense(name: str, inputs: int, units: int) -> keras.Layer:
            layer = keras.layers.Dense(units, dtype=self.dtype_policy, name=name)
            layer.build((None, inputs))
            return layer

        self.attention_norm = norm("attention_norm")
        self.query_key_value = dense("query_key_value", channels, 3 * channels)
        self.projection = dense("projection", channels, channels)
        self.perceptron_norm = norm("perceptron_norm")
        self.expansion = dense("expansion", channels, 4 * channels)
        self.reduction = dense("reduction", 4 * channels, channels)

    def call(self, tokens: Tensor, training: bool | None = None) -> Tensor:
        norms = self.attention_norm, self.perceptron_norm
        denses = self.query_key_value, self.projection, self.expansion, self.reduction
        # Only the inner layers know about mixed precision and quantisation.
        if training or any(layer.dtype_policy.name != "float32" for layer in denses):
            return attention.block(tokens, norms, denses, self.heads)
        weights = [(x.gamma, x.beta) for x in norms], [(x.kernel, x.bias) for x in denses]
        # A compiled function takes no variables. Reshaping reads them without a copy.
        values = keras.tree.map_structure(lambda each: ops.reshape(each, each.shape), weights)
        return attention.compiled_block(tokens, *values, heads=self.heads)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}
