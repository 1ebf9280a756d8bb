from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.layers.world_layer import WorldLayer
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.pooling import world_average_pool, world_max_pool
from wf_keras.ops.windows import Window


class _WorldPool(WorldLayer):
    def __init__(
        self,
        pool_size: int | tuple[int, int, int] = (2, 2, 2),
        strides: int | tuple[int, int, int] | None = None,
        padding: Any = "valid",
        data_format: str | None = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        pool_size = checks.three_counts("pool_size", pool_size)
        strides = pool_size if strides is None else strides
        super().__init__(strides, padding, data_format, interpolation, **kwargs)
        self.pool_size = pool_size
        if not isinstance(self.padding, str) and any(
            max(pair) >= size for pair, size in zip(self.padding, self.pool_size, strict=True)
        ):
            raise ValueError(
                "`padding` must be smaller than the pool, or some windows would be empty. "
                f"Received: padding={padding!r}, pool_size={pool_size!r}"
            )

    @property
    def window(self) -> Window:
        return Window.of(self.pool_size, self.strides, self.padding)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pool_size": self.pool_size}


@keras.saving.register_keras_serializable(package="wf_keras")
class WorldMaxPool3D(_WorldPool):
    """3D max pooling in world coordinates.

    The frames of each temporal window are aligned to its middle frame, the earlier one for an even
    size, and then pooled. Samples outside their frame are ignored. Under identity transforms the
    layer equals `keras.layers.MaxPooling3D`.

    Args:
        pool_size: The window's time, height and width, or one size for all three.
        strides: Likewise. By default, `pool_size`.
        padding: As in `WorldConv3D`.
        data_format: As in Keras.
        interpolation: As in `WorldConv3D`.

    Input shape:
        Features `(batch, time, height, width, channels)` and frame-to-world transforms
        `(batch, time, 3, 3)`.

    Output shape:
        Features as from `MaxPooling3D`, and their transforms `(batch, new_time, 3, 3)`.

    Example:

    >>> x, m = np.ones((1, 8, 32, 32, 3)), np.tile(np.eye(3), (1, 8, 1, 1))
    >>> y, m = WorldMaxPool3D(3, strides=2, padding=1)([x, m])
    >>> tuple(y.shape)
    (1, 4, 16, 16, 3)
    """

    def compute_features(self, features: Tensor, transforms: Tensor) -> Tensor:
        return world_max_pool(features, transforms, self.window, self.interpolation)


@keras.saving.register_keras_serializable(package="wf_keras")
class WorldAveragePool3D(_WorldPool):
    """3D average pooling in world coordinates.

    It takes the arguments and shapes of `WorldMaxPool3D`. Each mean is over the samples that are
    inside their frames. Under identity transforms the layer equals `keras.layers.AveragePooling3D`.

    Example:

    A pool over the whole time axis is the paper's aligned global pooling.

    >>> x, m = np.ones((1, 8, 7, 7, 3)), np.tile(np.eye(3), (1, 8, 1, 1))
    >>> y, m = WorldAveragePool3D((8, 7, 7))([x, m])
    >>> tuple(y.shape)
    (1, 1, 1, 1, 3)
    """

    def compute_features(self, features: Tensor, transforms: Tensor) -> Tensor:
        return world_average_pool(features, transforms, self.window, self.interpolation)
