from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.events import temporal_normalization


@keras.saving.register_keras_serializable(package="wf_keras")
class TemporalNormalization(keras.layers.Layer):
    """The Temporal Normalization Transform (TNT, Eq. 13): a change of flow becomes a translation.

    Time is scaled, first event to last, to [0, `time_scale`], and each position becomes
    `(x - landmark) / time + centre`. The t and p columns are returned as they came. Events at
    time 0 leave the canvas but stay events, so the next `EventVolume` sees the same span.

    Call it on `events`, or on `[events, landmark]`. The landmark is the position, at the first
    event's time, of some fixed point of the scene. By default it is the canvas's centre.

    Args:
        height: Rows of the canvas.
        width: Columns of the canvas.
        bins: Time bins of the volume that follows.
        time_scale: The time given to the last event. By default `bins - 1`, as in §5.3. A smaller
            one squeezes late events less, and pushes more early ones off the canvas.

    Input shape:
        Events `(batch, n, 4)`, and optionally a landmark `(batch, 2)`: x and y in pixels.

    Output shape:
        `(batch, n, 4)`, always float32.

    Example:

    >>> events = np.array([[[3, 3, 0, 1], [13, 5, 500, 1]]], "float32")
    >>> np.array(TemporalNormalization(height=11, width=11)(events))[0, 1].tolist()
    [6.0, 5.0, 500.0, 1.0]
    """

    def __init__(
        self,
        height: int,
        width: int,
        bins: int = 9,
        time_scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_counts(height=height, width=width, bins=bins)
        self.height = int(height)
        self.width = int(width)
        self.bins = int(bins)
        time_scale = bins - 1 if time_scale is None else time_scale
        checks.check_positive(time_scale=time_scale)
        self.time_scale = float(time_scale)

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        centre = ((self.width - 1) / 2, (self.height - 1) / 2)
        if not isinstance(inputs, list | tuple):
            inputs = [inputs, keras.ops.convert_to_tensor([centre], "float32")]
        self.compute_output_shape([tensor.shape for tensor in inputs])
        events, landmark = inputs
        return temporal_normalization(events, landmark, centre, self.time_scale)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        if checks.is_pair(input_shape):
            input_shape, landmark_shape = input_shape
            checks.check_shape("landmark", landmark_shape, ("batch", 2))
        checks.check_events(input_shape)
        return input_shape

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        shapes = keras.tree.map_structure(lambda tensor: tensor.shape, inputs)
        return keras.KerasTensor(self.compute_output_shape(shapes), "float32")

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "height": self.height,
            "width": self.width,
            "bins": self.bins,
            "time_scale": self.time_scale,
        }
