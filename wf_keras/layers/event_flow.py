from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.flow import CLOCKS, along_polarity_axis, centroid_flow, contrast_flow


@keras.saving.register_keras_serializable(package="wf_keras")
class EventFlow(keras.layers.Layer):
    """Estimates how far the scene moves from a window's first event to its last.

    The whole scene is taken to move as one (TNT, Eq. 1). No events give zeros.

    Args:
        height: Rows of the sensor.
        width: Columns of the sensor.
        method: `"contrast"` finds the flow that makes the events sharpest, and suits any scene.
            `"centroid"` is the drift of their centroid: cheaper and noisier, and wrong when the
            scene fills the sensor.
        plain_ground: Whether the scene is an object that stays in view on a plain ground, and is
            all darker or all brighter than it. The direction is then taken from the offset
            between ON and OFF events, which is exact even for thin strokes and bent paths.
        max_flow: How far `"contrast"` searches along each axis, in pixels. By default a quarter
            of the sensor's longer side.
        clock: `"count"` takes distance to grow with the number of events so far, which allows the
            speed to change. `"time"` takes the speed to be constant, which allows objects to enter.

    Input shape:
        `(batch, n, 4)`: x, y, t and p.

    Output shape:
        `(batch, 2)`: x and y in pixels, always float32.

    Example:

    >>> dot = np.array([[[8 + t / 4, 16, t, 1] for t in range(17)]], "float32")
    >>> np.array(EventFlow(height=34, width=34)(dot)).round().astype(int).tolist()
    [[4, 0]]
    """

    def __init__(
        self,
        height: int,
        width: int,
        method: str = "contrast",
        plain_ground: bool = False,
        max_flow: float | None = None,
        clock: str = "count",
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_counts(height=height, width=width)
        checks.check_choice("method", method, ("contrast", "centroid"))
        checks.check_choice("clock", clock, CLOCKS)
        max_flow = max(height, width) / 4 if max_flow is None else max_flow
        checks.check_positive(max_flow=max_flow)
        self.height = int(height)
        self.width = int(width)
        self.method = method
        self.plain_ground = bool(plain_ground)
        self.max_flow = float(max_flow)
        self.clock = clock

    def call(self, events: Tensor) -> Tensor:
        checks.check_events(events.shape)
        if self.method == "contrast":
            flow = contrast_flow(events, self.height, self.width, self.max_flow, self.clock)
        else:
            flow = centroid_flow(events, self.clock)
        return along_polarity_axis(events, flow) if self.plain_ground else flow

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        checks.check_events(input_shape)
        return (input_shape[0], 2)

    def compute_output_spec(self, events: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(events.shape), "float32")

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "height": self.height,
            "width": self.width,
            "method": self.method,
            "plain_ground": self.plain_ground,
            "max_flow": self.max_flow,
            "clock": self.clock,
        }
