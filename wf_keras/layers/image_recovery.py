from collections.abc import Sequence
from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.layers.flow_compensation import check_events_and_flow
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.recovery import CHANNELS, center_images, normalize_contrast, recover_image


@keras.saving.register_keras_serializable(package="wf_keras")
class ImageRecovery(keras.layers.Layer):
    """Recovers an image of the scene that does not depend on the direction of motion.

    Call it on `[events, flow]`, with the events that `FlowCompensation` returns. Their signed sum
    is the scene's derivative along the flow, and this layer inverts that derivative. It has no
    weights, and passes no gradient to its inputs.

    Args:
        height: Rows of the image.
        width: Columns of the image.
        channels: What to return, in order. `"dark"` is the contrast of a dark object on a plain
            ground, under a non-negative and sparse prior, and `"bright"` that of a bright one.
            `"smooth"` is log brightness about its mean, for a scene that fills the sensor.
            `"count"` is the number of events, whatever their polarity. The count and the wrong
            sign still show the direction: to train on one motion, ask for one right prior alone.
        steps: Iterations for `"dark"` and `"bright"`. Each carries an edge about a pixel further.
        normalize: Whether to scale each channel so that its marks are about 1. Otherwise values
            are log brightness in contrast thresholds, and `"count"` is for each pixel moved.
        center: Whether to shift the first channel's centre of mass to the image's centre.

    Input shape:
        Events `(batch, n, 4)`, and the flow `(batch, 2)`: x and y in pixels over the window.

    Output shape:
        `(batch, height, width, len(channels))`.

    Example:

    >>> events = keras.Input((None, 4))
    >>> flow = EventFlow(34, 34, plain_ground=True)(events)
    >>> ImageRecovery(34, 34)([FlowCompensation()([events, flow]), flow]).shape
    (None, 34, 34, 3)
    """

    def __init__(
        self,
        height: int,
        width: int,
        channels: Sequence[str] = ("dark", "bright", "count"),
        steps: int = 50,
        normalize: bool = True,
        center: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_counts(height=height, width=width, steps=steps)
        if not channels or not set(channels) <= set(CHANNELS):
            raise ValueError(
                f"`channels` must list some of {CHANNELS}. Received: channels={channels!r}"
            )
        self.height = int(height)
        self.width = int(width)
        self.channels = tuple(channels)
        self.steps = int(steps)
        self.normalize = bool(normalize)
        self.center = bool(center)

    def call(self, inputs: list[Tensor]) -> Tensor:
        check_events_and_flow(keras.tree.map_structure(lambda tensor: tensor.shape, inputs))
        events, flow = inputs
        channels = tuple(self.channels)
        images = recover_image(events, flow, self.height, self.width, channels, self.steps)
        if self.center:
            images = center_images(images)
        if self.normalize:
            images = normalize_contrast(images)
        return keras.ops.cast(images, self.compute_dtype)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        check_events_and_flow(input_shape)
        return (input_shape[0][0], self.height, self.width, len(self.channels))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "height": self.height,
            "width": self.width,
            "channels": list(self.channels),
            "steps": self.steps,
            "normalize": self.normalize,
            "center": self.center,
        }
