from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.layers.world_layer import WorldLayer
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.convolution import world_conv
from wf_keras.ops.windows import Window


@keras.saving.register_keras_serializable(package="wf_keras")
class WorldConv3D(WorldLayer):
    """3D convolution in world coordinates (WorldFeatures, Eq. 1).

    The frames of each temporal window are aligned to its middle frame, the earlier one for an even
    size, and then convolved. A sample outside its frame reads zero and sets the paper's
    missing-data channel, whose weights, `missing_kernel`, start at zero. Under identity transforms
    the layer equals `keras.layers.Conv3D`, and `kernel` and `bias` have that layer's shapes.

    Args:
        filters: Output channels.
        kernel_size: The window's time, height and width, or one size for all three.
        strides: Likewise.
        padding: `"same"` or `"valid"` as in Keras, or explicit sizes: one for all axes, or for
            each of the three a size or a `(before, after)` pair.
        interpolation: `"nearest"` as in the paper, or `"bilinear"`, which also gives gradients to
            the transforms.

    The other arguments are those of `keras.layers.Conv3D`.

    Input shape:
        Features `(batch, time, height, width, channels)` and frame-to-world transforms
        `(batch, time, 3, 3)`.

    Output shape:
        Features as from `Conv3D`, and their transforms `(batch, new_time, 3, 3)`.

    Example:

    >>> x, m = np.ones((1, 8, 32, 32, 3)), np.tile(np.eye(3), (1, 8, 1, 1))
    >>> y, m = WorldConv3D(16, 3, strides=2)([x, m])
    >>> tuple(y.shape), tuple(m.shape)
    ((1, 4, 16, 16, 16), (1, 4, 3, 3))
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | tuple[int, int, int],
        strides: int | tuple[int, int, int] = 1,
        padding: Any = "same",
        data_format: str | None = None,
        dilation_rate: int | tuple[int, int, int] = 1,
        groups: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        super().__init__(strides, padding, data_format, interpolation, **kwargs)
        checks.check_counts(filters=filters, groups=groups)
        self.filters = int(filters)
        self.kernel_size = checks.three_counts("kernel_size", kernel_size)
        self.dilation_rate = checks.three_counts("dilation_rate", dilation_rate)
        self.groups = int(groups)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        # Under its usual name, Keras would apply it to the transforms too.
        self.feature_regularizer = keras.regularizers.get(activity_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)

    @property
    def window(self) -> Window:
        return Window.of(self.kernel_size, self.strides, self.padding, self.dilation_rate)

    def build(self, input_shape: Any) -> None:
        channels = self.check_shapes(input_shape)[-1]
        if channels is None or channels % self.groups or self.filters % self.groups:
            raise ValueError(
                "The input's channels and `filters` must both be multiples of `groups`. "
                f"Received: channels={channels}, filters={self.filters}, groups={self.groups}"
            )
        self.kernel = self.add_weight(
            name="kernel",
            shape=(*self.kernel_size, channels // self.groups, self.filters),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias = self.missing_kernel = None
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=(self.filters,),
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        if self.kernel_size[0] > 1:
            self.missing_kernel = self.add_weight(
                name="missing_kernel",
                shape=(*self.kernel_size, 1, self.filters),
                initializer="zeros",
                regularizer=self.kernel_regularizer,
            )

    def output_channels(self, channels: int | None) -> int:
        return self.filters

    def compute_features(self, features: Tensor, transforms: Tensor) -> Tensor:
        kernel, missing_kernel, bias = (
            None if weight is None else ops.cast(weight, features.dtype)
            for weight in (self.kernel, self.missing_kernel, self.bias)
        )
        outputs = world_conv(
            features, transforms, kernel, missing_kernel, self.window, self.interpolation
        )
        outputs = self.activation(outputs if bias is None else outputs + bias)
        if self.feature_regularizer is not None:
            batch = ops.cast(ops.shape(outputs)[0], outputs.dtype)
            self.add_loss(self.feature_regularizer(outputs) / batch)
        return outputs

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "dilation_rate": self.dilation_rate,
            "groups": self.groups,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
            "bias_regularizer": keras.regularizers.serialize(self.bias_regularizer),
            "activity_regularizer": keras.regularizers.serialize(self.feature_regularizer),
            "kernel_constraint": keras.constraints.serialize(self.kernel_constraint),
            "bias_constraint": keras.constraints.serialize(self.bias_constraint),
        }
