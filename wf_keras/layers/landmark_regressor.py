from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.events import heatmap_centroid


@keras.saving.register_keras_serializable(package="wf_keras")
class LandmarkRegressor(keras.layers.Layer):
    """Finds a landmark in an event volume, for `TemporalNormalization` to centre on (TNT, §4.3).

    Three 3×3 convolutions and a 1×1 convolution make a heatmap, and the landmark is the centroid
    of its softmax. It needs no labels: it learns from the loss of the model that it is in.

    Args:
        filters: Channels of each 3×3 convolution.

    Input shape:
        `(batch, height, width, bins)`.

    Output shape:
        `(batch, 2)`: x and y in pixels, always float32.

    Example:

    >>> np.array(LandmarkRegressor()(np.zeros((1, 4, 8, 9)))).tolist()
    [[3.5, 1.5]]
    """

    def __init__(self, filters: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        checks.check_counts(filters=filters)
        self.filters = int(filters)
        hidden = [
            keras.layers.Conv2D(
                self.filters,
                3,
                padding="same",
                activation="relu",
                kernel_initializer="he_normal",
                dtype=self.dtype_policy,
            )
            for _ in range(3)
        ]
        # A bias would cancel in the softmax.
        heatmap = keras.layers.Conv2D(1, 1, use_bias=False, dtype=self.dtype_policy)
        self.convolutions = [*hidden, heatmap]

    def build(self, input_shape: checks.Shape) -> None:
        self.compute_output_shape(input_shape)
        for convolution in self.convolutions:
            convolution.build(input_shape)
            input_shape = convolution.compute_output_shape(input_shape)

    def call(self, volume: Tensor) -> Tensor:
        for convolution in self.convolutions:
            volume = convolution(volume)
        return heatmap_centroid(volume[..., 0])

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        checks.check_shape("volume", input_shape, ("batch", "height", "width", "bins"))
        return (input_shape[0], 2)

    def compute_output_spec(self, volume: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(volume.shape), "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters}
