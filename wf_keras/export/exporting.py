"""Writing an export, and keeping it only if it answers as the Keras model does."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import keras

from wf_keras.export import litert, onnx, saved_model, signatures, verification
from wf_keras.files import atomic_path
from wf_keras.layers import checks
from wf_keras.layers.metadata import labels_of, settings_of
from wf_keras.ops.compilation import uncompiled

_FORMATS = {"savedmodel": saved_model, "onnx": onnx, "litert": litert}
_SUFFIXES = {".onnx": "onnx", ".tflite": "litert"}


@dataclasses.dataclass(frozen=True)
class Export:
    """What `export` wrote.

    Attributes:
        format: `"savedmodel"`, `"onnx"` or `"litert"`.
        inputs: The shape of each input, in which `None` is any size.
        difference: The largest difference from the Keras model's probabilities, on trial inputs.
    """

    format: str
    inputs: dict[str, checks.Shape]
    difference: float


def export(
    model: keras.Model,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    batch_size: int | None = None,
    event_count: int | None = None,
    clip_length: int | None = None,
    frame_size: tuple[int, int] | None = None,
) -> Export:
    """Writes a classifier with its preprocessing and labels, loads it, and compares its answers.

    The export takes `events`, an event batch in the model's sensor coordinates, or `frames`, uint8
    videos at the model's frame rate. It returns the `probabilities` and `label` that `predict`
    gives for each row, and computes in float32 even if the model has mixed precision. If the
    model's gaze cannot go inside a graph, the export takes the `frames` and `transforms` of that
    gaze, and a warning says so.

    Every size is free unless it is given, but for the batch of a video model in LiteRT, which is 1.

    Args:
        model: A classifier with an `EventSettings` or `ClipSettings` layer.
        path: A new file, or for a SavedModel a new or empty directory. It appears only when the
            export is complete and agrees with `model`.
        format: `"savedmodel"`, `"onnx"` or `"litert"`. By default, ONNX if `path` ends in `.onnx`,
            LiteRT if it ends in `.tflite`, and otherwise a SavedModel.
        batch_size: For ONNX or LiteRT, fixes the number of rows.
        event_count: Likewise, fixes the events in a row, which the caller pads with zeros. A row
            longer than one window is then a run-time error.
        clip_length: Likewise, fixes the frames in a row, which may span several clips.
        frame_size: Likewise, fixes the frames' height and width.

    Raises:
        ValueError: If the model does not convert, or the export answers differently.
        OSError: If `path` exists or cannot be written.
    """
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            "Exporting needs the TensorFlow backend. "
            f"Received: KERAS_BACKEND={keras.backend.backend()}"
        )
    path = Path(path)
    format = _SUFFIXES.get(path.suffix.lower(), "savedmodel") if format is None else format
    checks.check_choice("format", format, _FORMATS)
    _check_unused(path, format)
    settings = settings_of(model)
    labels_of(model)  # Refuses what is not a classifier.
    sizes = signatures.Sizes(batch_size, event_count, clip_length, frame_size)
    writer = _FORMATS[format]
    specs = signatures.input_specs(settings, writer.choose_sizes(settings, sizes))

    with atomic_path(path) as unfinished, _in_float32(model):
        # A server may lack XLA, and would compile again for every new shape if it had it.
        with uncompiled():
            writer.write(model, specs, unfinished)
        difference = verification.verify(model, specs, lambda: writer.load(unfinished))
        _check_unused(path, format)
    if "transforms" in specs:
        warnings.warn(
            f"The gaze {settings.settings['gaze']!r} cannot go inside a graph, so the export takes "
            "its `frames` and `transforms`. Make them with `zoo.preprocess` or `video.gaze`.",
            stacklevel=2,
        )
    return Export(format, {name: tuple(spec.shape) for name, spec in specs.items()}, difference)


def _check_unused(path: Path, format: str) -> None:
    """`atomic_path` refuses a directory that is not empty, but would replace a file."""
    if path.exists() and not (format == "savedmodel" and path.is_dir()):
        raise FileExistsError(f"{path} exists already. Choose another name, or remove it.")


@contextlib.contextmanager
def _in_float32(model: keras.Model) -> Iterator[None]:
    """Suspends mixed precision, which is slow on a CPU and which the converters refuse."""
    # Keras has no public way to reach the layers inside a layer.
    policies = [(layer, layer.dtype_policy) for layer in model._flatten_layers()]
    mixed = [(layer, policy) for layer, policy in policies if policy.name.startswith("mixed_")]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy
