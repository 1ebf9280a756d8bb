"""Layers that change no value. They carry a model's labels and preprocessing inside the model."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras

from wf_keras.gaze_names import GAZES
from wf_keras.layers import checks
from wf_keras.ops.compilation import Tensor


class _Note(keras.layers.Layer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})

    def call(self, inputs: Tensor) -> Tensor:
        return inputs

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(inputs.shape, inputs.dtype)


@keras.saving.register_keras_serializable(package="wf_keras")
class EventSettings(_Note):
    """Records the sensor and the window that an event model expects. Put it after the input.

    Args:
        height: Rows of the sensor.
        width: Columns of the sensor.
        duration: The length of one window, in microseconds.
        reader_defaults: The `sensor`, `columns` and `time_unit` of `events.read`, for files that do
            not state their own.
    """

    def __init__(
        self,
        height: int,
        width: int,
        duration: int,
        reader_defaults: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        checks.check_counts(height=height, width=width, duration=duration)
        self.height = int(height)
        self.width = int(width)
        self.duration = int(duration)
        self.reader_defaults = reader_defaults or {}

    @property
    def reader_defaults(self) -> dict[str, Any]:
        return json.loads(self._reader_defaults_json)

    @reader_defaults.setter
    def reader_defaults(self, options: Mapping[str, Any]) -> None:
        # As text, because Keras and TensorFlow replace a container attribute with a tracked one.
        self._reader_defaults_json = json.dumps(dict(options), default=int)

    @property
    def settings(self) -> dict[str, Any]:
        return {"height": self.height, "width": self.width, "duration": self.duration}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.settings, "reader_defaults": self.reader_defaults}


@keras.saving.register_keras_serializable(package="wf_keras")
class ClipSettings(_Note):
    """Records the clips that a video model expects. Put it after the input of frames.

    Args:
        length: Frames in one clip.
        height: Rows of a frame.
        width: Columns of a frame.
        frame_rate: Frames a second.
        gaze: The eye movement that makes the frames and transforms. See `video.gaze`.
    """

    def __init__(
        self,
        length: int,
        height: int,
        width: int,
        frame_rate: float,
        gaze: str = "stabilization",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        checks.check_counts(length=length, height=height, width=width)
        checks.check_positive(frame_rate=frame_rate)
        checks.check_choice("gaze", gaze, GAZES)
        self.length = int(length)
        self.height = int(height)
        self.width = int(width)
        self.frame_rate = float(frame_rate)
        self.gaze = gaze

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "length": self.length,
            "height": self.height,
            "width": self.width,
            "frame_rate": self.frame_rate,
            "gaze": self.gaze,
        }

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.settings}


@keras.saving.register_keras_serializable(package="wf_keras")
class Labels(_Note):
    """Records the name of each of a classifier's outputs. Make it the last layer.

    Args:
        labels: One name for each class, in the order of the outputs.
    """

    def __init__(self, labels: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(labels, str):
            raise ValueError(f"`labels` must be a list of names. Received: labels={labels!r}")
        self.labels = tuple(map(str, labels))
        repeated = [label for label, count in Counter(self.labels).items() if count > 1]
        if repeated:
            raise ValueError(f"`labels` must all differ. Received more than once: {repeated}")

    def build(self, input_shape: checks.Shape) -> None:
        checks.check_shape("scores", input_shape, ("batch", len(self.labels)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "labels": list(self.labels)}


def settings_of(model: keras.Model) -> EventSettings | ClipSettings:
    """Returns the layer that records a model's preprocessing, from any depth of nesting."""
    for layer in _backwards(model):
        if isinstance(layer, EventSettings | ClipSettings):
            return layer
    raise ValueError(
        f"Model '{model.name}' does not say what input it expects. Put a "
        "`wf_keras.layers.EventSettings` or `ClipSettings` layer after its input."
    )


def labels_of(model: keras.Model) -> tuple[str, ...]:
    """Returns a classifier's labels, or its class numbers if it does not end in `Labels`."""
    last = next(_backwards(model))
    shapes = [output.shape for output in model.outputs]
    if len(shapes) != 1 or len(shapes[0]) != 2 or shapes[0][1] == 1:
        raise ValueError(
            f"Model '{model.name}' is not a classifier, whose one output has shape "
            f"(batch, classes), with two classes or more. Received: output shapes {shapes}"
        )
    if isinstance(last, Labels):
        return tuple(last.labels)
    if not _outputs_class_scores(final_layer := _last_step(model)):
        raise ValueError(
            f"Model '{model.name}' has no top, so its outputs are features and not class scores. "
            "Add one with `zoo.with_new_head` or `zoo.train`. If they are class scores, end the "
            f"model in `wf_keras.layers.Labels`. Received: last layer '{final_layer.name}'"
        )
    return tuple(map(str, range(shapes[0][1])))


def _outputs_class_scores(layer: keras.Layer) -> bool:
    """Tells whether a layer is a softmax, a sigmoid, or a dense layer that returns logits."""
    activation = getattr(layer, "activation", None)
    return (
        activation in (keras.activations.softmax, keras.activations.sigmoid)
        or isinstance(layer, keras.layers.Softmax)
        or (isinstance(layer, keras.layers.Dense) and _is_linear(layer))
    )


def as_probabilities(model: keras.Model, outputs: Tensor) -> Tensor:
    """Returns a classifier's outputs in float32, after a softmax if they are logits."""
    outputs = keras.ops.cast(outputs, "float32")
    return keras.ops.softmax(outputs) if _is_linear(_last_step(model)) else outputs


def is_multi_label(model: keras.Model) -> bool:
    """Tells whether a classifier ends in a sigmoid, and so scores each label on its own."""
    return getattr(_last_step(model), "activation", None) is keras.activations.sigmoid


def _last_step(model: keras.Model) -> keras.Layer:
    return next(layer for layer in _backwards(model) if not _changes_nothing(layer))


def _changes_nothing(layer: keras.Layer) -> bool:
    """Tells the layers that only record or cast, such as a linear activation to float32."""
    is_cast = isinstance(layer, keras.layers.Activation) and _is_linear(layer)
    return is_cast or isinstance(layer, _Note | keras.layers.Identity)


def _is_linear(layer: keras.Layer) -> bool:
    return getattr(layer, "activation", None) is keras.activations.linear


def _backwards(model: keras.Model) -> Iterator[keras.Layer]:
    """Yields a model's layers from last to first, with nested models opened."""
    if not isinstance(model, keras.Model):
        raise ValueError(f"Expected a Keras model, as `zoo.load` returns. Received: {model!r}")
    for layer in reversed(model.layers):
        yield from _backwards(layer) if isinstance(layer, keras.Model) else [layer]
