"""What each of Keras's layers and operations does to the grid of a clip, or of one frame."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import tree

from wf_keras.conversion.graphs import Call, has_graph, inputs_of, trace
from wf_keras.layers.checks import Shape
from wf_keras.ops.grids import Step

Steps = tuple[Step, ...] | None
"""`None` stands for an output that is no longer a picture, such as a pooled vector."""
Vouched = Callable[[keras.Operation], bool]
"""Tells the layers that the user says work within each frame."""

# Operations have no public classes, so everything here goes by the name of its class.
_CELL_BY_CELL = frozenset(
    """
    Activation ActivityRegularization AlphaDropout Dense Dropout ELU GaussianDropout GaussianNoise
    Identity LeakyReLU PReLU ReLU Rescaling SpatialDropout2D SpatialDropout3D
    ChannelNormalization ClipSettings
    Add Divide Maximum Minimum Multiply Power Subtract TrueDivide Where
    Abs Absolute Cast Celu Clip Elu Equal Erf Exp Gelu Greater GreaterEqual HardSigmoid HardSilu
    HardTanh LeakyRelu Less LessEqual Log Log1p Negative Reciprocal Relu Relu6 Rsqrt Selu Sigmoid
    Sign Silu Softplus Softsign Sqrt Square StopGradient Tanh
    """.split()  # noqa: SIM905
)
_BY_CHANNEL = {"BatchNormalization", "GroupNormalization", "Normalization"}
_ALONG_AXES = {
    "LayerNormalization",
    "LogSoftmax",
    "RMSNormalization",
    "Softmax",
    "UnitNormalization",
}
_REDUCTIONS = {"Amax", "Amin", "Max", "Mean", "Min", "Std", "Sum", "Var"}
_WINDOWS = {"AveragePooling", "Conv", "DepthwiseConv", "MaxPooling", "SeparableConv"}


def kind_of(operation: keras.Operation) -> str:
    """Returns the name of a known class, without `2D` or `3D`. A subclass may do anything."""
    if not type(operation).__module__.startswith(("keras.", "wf_keras.")):
        return ""
    name = type(operation).__name__
    return name if name in _CELL_BY_CELL else name.replace("2D", "").replace("3D", "")


def steps_of(call: Call, shape: Shape, vouched: Vouched) -> Steps:
    """Returns what a call does to the grid, or raises a `ValueError` that says why it is unknown.

    Args:
        call: A call on at least one picture.
        shape: That input's shape: a clip's, or an image's inside `TimeDistributed`.
        vouched: See `Vouched`.
    """
    if getattr(call.operation, "data_format", "channels_last") != "channels_last":
        raise ValueError("only `channels_last` is supported.")
    try:
        return _known_steps(call, shape, vouched)
    except ValueError:
        if kind_of(call.operation) and is_one_cell(shape):
            return None
        raise


def _known_steps(call: Call, shape: Shape, vouched: Vouched) -> Steps:
    layer, kind, rank = call.operation, kind_of(call.operation), len(shape)
    if vouched(layer):
        return () if len(call.output_shape) == rank else None
    if kind in _CELL_BY_CELL or (kind == "Average" and isinstance(layer, keras.Layer)):
        return ()
    if kind in ("GlobalAveragePooling", "GlobalMaxPooling"):
        return None
    if kind in ("Flatten", "Reshape") and len(call.output_shape) <= 3:
        return None
    if kind == "Reshape" and call.output_shape[1:] == shape[1:]:
        return ()
    if kind in ("Reshape", "Squeeze") and rank == 5 and call.output_shape[1:] == shape[2:]:
        return None  # A clip of one frame becomes an image.
    if kind == "TimeDistributed" and rank == 5:
        if len(call.output_shape) < 5:
            return None
        frame = keras.KerasTensor((None, *shape[2:]), call.inputs[0].dtype)
        return _steps_through(layer.layer, [frame], [()], vouched)[0]
    if kind == "GetItem":
        return _index_steps(call.kwargs.get("key", call.args[-1]), rank)
    if kind in {*_BY_CHANNEL, *_ALONG_AXES, *_REDUCTIONS, "Concatenate", "Split"}:
        return _axis_steps(kind, layer, rank)
    if (step := _grid_step(kind, layer, rank)) is not None:
        return (step,)
    raise ValueError(
        "what it does to frames is not known. If it works within each frame and moves no pixel, "
        "name it in `framewise`. If it works across time, give its window in `wrap`."
    )


def is_one_cell(shape: Shape) -> bool:
    """Tells a map of one cell a frame, which has nothing to align."""
    return tuple(shape[-3:-1]) == (1, 1)


def mixes_frames(operation: keras.Operation) -> bool:
    """Tells the layers of Keras that combine the same cell of several frames."""
    size: Any = getattr(operation, "kernel_size", None) or getattr(operation, "pool_size", ())
    is_recurrent = isinstance(operation, keras.layers.ConvLSTM2D)
    return is_recurrent or (bool(kind_of(operation)) and len(size) == 3 and size[0] > 1)


def leading(pictures: Sequence[keras.KerasTensor], shape: Shape) -> keras.KerasTensor:
    """Returns the input in whose grid a merge's output lies: the first that is not broadcast."""
    for picture in pictures:
        sizes = zip(picture.shape[1:-1], shape[1:-1], strict=True)
        if all(size == wanted or (size != 1 and None in (size, wanted)) for size, wanted in sizes):
            return picture
    raise ValueError(f"no input has its output's time, height and width, {tuple(shape[1:-1])}.")


def axes_of(layer: keras.Operation, rank: int) -> set[int]:
    return set(range(rank)) if layer.axis is None else {a % rank for a in tree.flatten(layer.axis)}


def _grid_step(kind: str, layer: Any, rank: int) -> Step | None:
    def lifted(values: Sequence[Any], over_time: Any = 1) -> tuple[Any, ...]:
        return (over_time,) * (5 - rank) + tuple(values)

    ones = (1, 1, 1)
    if kind in _WINDOWS and f"{rank - 2}D" in type(layer).__name__:
        size = getattr(layer, "kernel_size", None) or layer.pool_size
        dilation = getattr(layer, "dilation_rate", ones[: rank - 2])
        return "window", lifted(size), lifted(layer.strides), layer.padding, lifted(dilation)
    if kind == "ZeroPadding" and len(layer.padding) == rank - 2:
        return "window", ones, ones, lifted(layer.padding, (0, 0)), ones
    if kind == "Cropping" and len(layer.cropping) == rank - 2:
        padding = [(-before, -after) for before, after in layer.cropping]
        return "window", ones, ones, lifted(padding, (0, 0)), ones
    if kind == "UpSampling":
        return "repeat", lifted(layer.size)
    if kind == "ConvTranspose" and type(layer).__name__.startswith(f"Conv{rank - 2}D"):
        if tuple(layer.kernel_size) != tuple(layer.strides) or any(
            tree.flatten(layer.output_padding)
        ):
            raise ValueError("a transposed convolution needs strides equal to its kernel's size.")
        return "repeat", lifted(layer.strides)
    if kind == "Resizing" and not (layer.crop_to_aspect_ratio or layer.pad_to_aspect_ratio):
        return "resize", layer.height, layer.width
    return None


def _axis_steps(kind: str, layer: Any, rank: int) -> Steps:
    axes, channels, space = axes_of(layer, rank), {rank - 1}, {rank - 3, rank - 2}
    if kind in _REDUCTIONS:
        if space <= axes:
            return None
        if layer.keepdims and axes == channels:
            return ()
        raise ValueError(
            "a reduction must take both height and width, or the channels alone with `keepdims`. "
            f"Pool over time with a 3D pooling layer. Received: axis={layer.axis}"
        )
    if kind in _ALONG_AXES and (space <= axes or rank == 4 or 1 not in axes):
        return ()
    if axes == channels or (kind == "Normalization" and not layer.axis):
        return ()
    raise ValueError(f"it must work along the channels. Received: axis={layer.axis}")


def _index_steps(key: Any, rank: int) -> Steps:
    key = list(key) if isinstance(key, list | tuple) else [key]
    whole = slice(None)
    if all(isinstance(part, int | slice) or part is Ellipsis for part in key):
        at = key.index(Ellipsis) if Ellipsis in key else len(key)
        key[at : at + 1] = [whole] * (rank - len(key) + (Ellipsis in key))
        batch, *time, rows, columns, channels = key
        if batch == rows == columns == whole and isinstance(channels, slice):
            if time in ([], [whole]):
                return ()
            if isinstance(time[0], int):
                return None
            return (("slice", time[0].start, time[0].stop, time[0].step),)
    raise ValueError("an index may only pick frames and slice channels. Crop with `Cropping3D`.")


def _steps_through(
    model: keras.Layer, inputs: list[keras.KerasTensor], before: list[Steps], vouched: Vouched
) -> list[Steps]:
    """Follows a network of images from its inputs' steps to those of its outputs."""
    graph = trace(model, inputs)
    known = dict(zip(map(id, graph.inputs), before, strict=True))
    for call in graph.calls:
        pictures = [x for x in call.inputs if known.get(id(x)) is not None]
        outputs = tree.flatten(call.outputs)
        if has_graph(call.operation) and not vouched(call.operation):
            given = inputs_of(call)
            after = _steps_through(
                call.operation, given, [known.get(id(x)) for x in given], vouched
            )
            known.update(zip(map(id, outputs), after, strict=True))
        elif pictures:
            try:
                steps = steps_of(call, pictures[0].shape, vouched)
                source = leading(pictures, call.output_shape) if steps == () else pictures[0]
            except ValueError as error:
                raise ValueError(f"it holds {described(call.operation)}, and {error}") from error
            if steps is not None:
                known.update({id(x): (*(known[id(source)] or ()), *steps) for x in outputs})
    return [known.get(id(x)) for x in tree.flatten(graph.outputs)]


def described(operation: keras.Operation) -> str:
    noun = "layer" if isinstance(operation, keras.Layer) else "operation"
    return f"{noun} '{operation.name}' ({type(operation).__name__})"
