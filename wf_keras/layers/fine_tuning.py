"""The functional model that holds frozen layers."""

from typing import Any

import keras


@keras.saving.register_keras_serializable(package="wf_keras")
class FineTunableModel(keras.Model):
    """A functional model on which `model.trainable = True` always unfreezes every layer.

    On TensorFlow, Keras skips the assignment of a value that an attribute already has. A model
    with a frozen backbone and a trainable top is itself trainable, so its backbone stays frozen.
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        # Passing on `trainable=True` would unfreeze the layers of a model that is being loaded.
        if kwargs.get("trainable"):
            del kwargs["trainable"]
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "trainable":
            for layer in self._flatten_layers():  # Keras has no public way to reach nested layers.
                keras.Layer.trainable.fset(layer, value)
        else:
            super().__setattr__(name, value)
