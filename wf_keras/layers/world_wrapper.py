from numbers import Real
from typing import Any

import keras
from keras import ops

from wf_keras.layers import checks
from wf_keras.layers.world_layer import WorldLayer
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.windows import Axis, Window, output_transforms
from wf_keras.ops.wrapping import by_window, middle_numbers, seen_from


@keras.saving.register_keras_serializable(package="wf_keras")
class WorldWrapper(WorldLayer):
    """Runs any layer that works across time in world coordinates (WorldFeatures, Fig. 4).

    Each output frame is what `layer` gives when the frames of its temporal window are aligned to
    the window's middle frame. Under identity transforms the result is `layer`'s own. A window of k
    frames at stride 1 takes k aligned copies of the clip, and so k times the layer's work.

    Args:
        layer: A layer or model from one clip `(batch, time, height, width, channels)` to another.
        size: The time, height and width of the inputs on which one output depends, or one size for
            all three. If it is `None`, the window and the next three arguments are read from a
            `Conv3D`, 3D pooling or `ConvLSTM2D` layer.
        strides: The window's steps.
        padding: How `layer` pads, as in `WorldConv3D`. The wrapper itself adds no padding.
        dilation_rate: The spacing of the window's cells.
        whole_clip: Whether an output may depend on every frame, as in a recurrent layer or
            attention. The clip is then aligned once, to its middle frame, where every output lies.
            A layer that returns one image gives a clip of one frame. True for `ConvLSTM2D`.
        fill: What a sample outside its frame reads: a number, or `"middle"` for the middle frame's
            own value there, which a maximum then ignores.
        missing_channel: Whether to give `layer` one more channel, which marks those samples.
        interpolation: As in `WorldConv3D`.

    Input shape:
        Features `(batch, time, height, width, channels)` and frame-to-world transforms
        `(batch, time, 3, 3)`.

    Output shape:
        Features as from `layer`, and their transforms `(batch, new_time, 3, 3)`.

    Example:

    >>> x, m = np.ones((1, 8, 6, 6, 3)), np.tile(np.eye(3), (1, 8, 1, 1))
    >>> difference = keras.layers.Lambda(lambda clip: clip[:, 1:] - clip[:, :-1])
    >>> y, m = WorldWrapper(difference, size=(2, 1, 1), padding="valid")([x, m])
    >>> tuple(y.shape), tuple(m.shape)
    ((1, 7, 6, 6, 3), (1, 7, 3, 3))
    """

    def __init__(
        self,
        layer: keras.Layer,
        size: int | tuple[int, int, int] | None = None,
        strides: int | tuple[int, int, int] = 1,
        padding: Any = "same",
        dilation_rate: int | tuple[int, int, int] = 1,
        whole_clip: bool = False,
        fill: float | str = 0.0,
        missing_channel: bool = False,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        if not isinstance(layer, keras.Layer):
            raise ValueError(f"`layer` must be a Keras layer or model. Received: layer={layer!r}")
        checks.check_choice(
            "data_format", getattr(layer, "data_format", "channels_last"), ("channels_last",)
        )
        if not isinstance(fill, Real) and fill != "middle":
            raise ValueError(f"`fill` must be a number or 'middle'. Received: fill={fill!r}")
        whole_clip = whole_clip or isinstance(layer, keras.layers.ConvLSTM2D)
        if size is None:
            size, strides, padding, dilation_rate = _window_of(layer, whole_clip)
        super().__init__(strides, padding, None, interpolation, **kwargs)
        self.layer = layer
        self.size = checks.three_counts("size", size)
        self.dilation_rate = checks.three_counts("dilation_rate", dilation_rate)
        self.whole_clip = whole_clip
        self.fill = fill if isinstance(fill, str) else float(fill)
        self.missing_channel = missing_channel

    @property
    def window(self) -> Window:
        window = Window.of(self.size, self.strides, self.padding, self.dilation_rate)
        return window._replace(time=Axis(1)) if self.whole_clip else window

    def build(self, input_shape: Any) -> None:
        self.compute_output_shape(input_shape)

    def compute_output_shape(self, input_shape: Any) -> tuple[checks.Shape, checks.Shape]:
        batch, *lengths, channels = self.check_shapes(input_shape)
        channels = channels and channels + self.missing_channel
        clip = keras.KerasTensor((None, *lengths, channels))
        _, time, *rest = self._apply(clip).shape
        return (batch, time, *rest), (batch, time, 3, 3)

    def _apply(self, clips: Tensor) -> Tensor:
        """Calls the layer, and requires the output that the stated window implies."""
        outputs = self.layer(clips)
        if self.whole_clip and len(getattr(outputs, "shape", ())) == 4:
            outputs = ops.expand_dims(outputs, 1)
        time, *size = self.count_windows([clips.shape, (None, None, 3, 3)])
        expected = (None if self.whole_clip else time, *size)
        shape = getattr(outputs, "shape", ())
        if len(shape) != 5 or any(
            None not in (got, wanted) and got != wanted
            for got, wanted in zip(shape[1:4], expected, strict=True)
        ):
            raise ValueError(
                f"Layer '{self.layer.name}' should give one clip whose time, height and width are "
                f"{expected}, by size={self.size}, strides={self.strides} and "
                f"padding={self.padding!r}. Received: {tuple(shape) or 'several outputs'}"
            )
        return outputs

    def call(self, inputs: list[Tensor], training: bool | None = None) -> tuple[Tensor, Tensor]:
        features, transforms = self.checked(inputs)
        length = ops.shape(features)[1]

        def align(middles: Tensor) -> Tensor:
            targets = ops.take(transforms, middles, axis=1)
            clip, missing = seen_from(features, transforms, targets, self.interpolation)
            if self.fill != 0:
                fill = ops.take(features, middles, axis=1) if self.fill == "middle" else self.fill
                clip = ops.where(missing, ops.cast(fill, clip.dtype), clip)
            if self.missing_channel:
                clip = ops.concatenate([clip, ops.cast(missing, clip.dtype)], axis=-1)
            return clip

        if self.whole_clip:
            outputs = self._apply(align(middle_numbers(length, length)))
            middles = middle_numbers(length, ops.shape(outputs)[1])
            transforms = ops.take(transforms, middles, axis=1)
        else:
            outputs = by_window(self._apply, align, length, self.window.time)
        outputs = ops.cast(outputs, self.compute_dtype)
        return outputs, output_transforms(transforms, features, self.window)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["data_format"]
        return {
            **config,
            "layer": keras.saving.serialize_keras_object(self.layer),
            "size": self.size,
            "dilation_rate": self.dilation_rate,
            "whole_clip": self.whole_clip,
            "fill": self.fill,
            "missing_channel": self.missing_channel,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> WorldWrapper:
        return cls(**{**config, "layer": keras.saving.deserialize_keras_object(config["layer"])})


def _window_of(layer: keras.Layer, whole_clip: bool) -> tuple[Any, Any, Any, Any]:
    """Returns the size, strides, padding and dilation of a layer that states them."""
    if isinstance(layer, keras.layers.ConvLSTM2D):
        return (
            (1, *layer.kernel_size),
            (1, *layer.strides),
            layer.padding,
            (1, *layer.dilation_rate),
        )
    if isinstance(layer, keras.layers.Conv3D):
        return layer.kernel_size, layer.strides, layer.padding, layer.dilation_rate
    if isinstance(layer, keras.layers.MaxPooling3D | keras.layers.AveragePooling3D):
        return layer.pool_size, layer.strides, layer.padding, 1
    if whole_clip:
        return 1, 1, "same", 1
    raise ValueError(
        f"Layer '{layer.name}' does not say how many frames it mixes. Give its window's `size`, or "
        f"`whole_clip=True`. Received: a {type(layer).__name__} and size=None"
    )
