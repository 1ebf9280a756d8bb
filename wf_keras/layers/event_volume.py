from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.events import POLARITIES, event_volume


@keras.saving.register_keras_serializable(package="wf_keras")
class EventVolume(keras.layers.Layer):
    """Turns events into the discretized event volume (TNT, Eqs. 18–20).

    Each event's polarity is shared linearly among the nearest pixels and time bins. Weight that
    falls outside the canvas is dropped, but those events still count towards the time span.

    Args:
        height: Rows of the canvas.
        width: Columns of the canvas.
        bins: Time bins. The first event goes to bin 0 and the last to bin `bins - 1`.
        polarity: `"signed"` adds +1 and −1, and `"count"` adds 1 for either. `"split"` gives
            `bins` channels that count ON events, then `bins` that count OFF events.
        duration: If given, the bins span from t = 0 to this many microseconds, whatever the
            events' own span. This keeps absolute speed.

    Input shape:
        `(batch, n, 4)`: x, y, t and p.

    Output shape:
        `(batch, height, width, bins)`, or `2 * bins` channels for `"split"`.

    Example:

    >>> events = np.array([[[0, 0, 0, 1], [1, 0, 500, -1]]], "float32")
    >>> np.array(EventVolume(height=1, width=2, bins=2)(events)).tolist()
    [[[[1.0, 0.0], [0.0, -1.0]]]]
    """

    def __init__(
        self,
        height: int,
        width: int,
        bins: int = 9,
        polarity: str = "signed",
        duration: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_counts(height=height, width=width, bins=bins)
        checks.check_choice("polarity", polarity, POLARITIES)
        if duration is not None:
            checks.check_positive(duration=duration)
        self.height = int(height)
        self.width = int(width)
        self.bins = int(bins)
        self.polarity = polarity
        self.duration = None if duration is None else float(duration)

    def call(self, events: Tensor) -> Tensor:
        checks.check_events(events.shape)
        volume = event_volume(
            events, self.height, self.width, self.bins, self.polarity, self.duration
        )
        return keras.ops.cast(volume, self.compute_dtype)

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        checks.check_events(input_shape)
        channels = self.bins * (2 if self.polarity == "split" else 1)
        return (input_shape[0], self.height, self.width, channels)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "height": self.height,
            "width": self.width,
            "bins": self.bins,
            "polarity": self.polarity,
            "duration": self.duration,
        }
