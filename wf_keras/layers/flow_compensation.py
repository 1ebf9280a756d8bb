from typing import Any

import keras

from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor
from wf_keras.ops.flow import CLOCKS, undo_flow


def check_events_and_flow(shapes: Any) -> None:
    """Requires the shapes of an event batch and of its flow."""
    if not checks.is_pair(shapes):
        raise ValueError(f"The inputs must be `[events, flow]`. Received: shapes={shapes}")
    checks.check_events(shapes[0])
    checks.check_shape("flow", shapes[1], ("batch", 2))


@keras.saving.register_keras_serializable(package="wf_keras")
class FlowCompensation(keras.layers.Layer):
    """Undoes a flow: each event moves to where its point of the scene is halfway through.

    Call it on `[events, flow]`. The t and p columns are returned as they came.

    Args:
        clock: The `clock` of the `EventFlow` that estimated the flow.

    Input shape:
        Events `(batch, n, 4)`, and the flow `(batch, 2)`: x and y in pixels over the window.

    Output shape:
        `(batch, n, 4)`, always float32.

    Example:

    >>> events = np.array([[[2, 5, 0, 1], [6, 5, 500, 1]]], "float32")
    >>> np.array(FlowCompensation()([events, np.array([[4.0, 0.0]])]))[0, :, 0].tolist()
    [4.0, 4.0]
    """

    def __init__(self, clock: str = "count", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        checks.check_choice("clock", clock, CLOCKS)
        self.clock = clock

    def call(self, inputs: list[Tensor]) -> Tensor:
        self.compute_output_spec(inputs)
        events, flow = inputs
        return undo_flow(events, flow, self.clock)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        check_events_and_flow(input_shape)
        return input_shape[0]

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        shapes = keras.tree.map_structure(lambda tensor: tensor.shape, inputs)
        return keras.KerasTensor(self.compute_output_shape(shapes), "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "clock": self.clock}
