"""Checks of arguments and input shapes, worded alike in every layer."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

Shape = Sequence[int | None]


def check_counts(**arguments: Any) -> None:
    """Requires each argument to be a whole number of at least one."""
    for name, value in arguments.items():
        if not isinstance(value, Integral) or int(value) < 1:
            raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")


def three_counts(name: str, value: Any) -> tuple[int, int, int]:
    """Returns a count for time, height and width, given three or one for all."""
    counts = value if isinstance(value, list | tuple) else [value] * 3
    if len(counts) != 3 or not all(isinstance(n, Integral) and int(n) > 0 for n in counts):
        raise ValueError(
            f"`{name}` must be a positive integer or three of them. Received: {name}={value!r}"
        )
    time, height, width = map(int, counts)
    return time, height, width


def check_positive(**arguments: Any) -> None:
    """Requires each argument to be a number above zero."""
    for name, value in arguments.items():
        if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
            raise ValueError(f"`{name}` must be a positive number. Received: {name}={value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Requires an argument to be one of `choices`."""
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {tuple(choices)}. Received: {name}={value!r}")


def check_shape(name: str, shape: Any, expected: Sequence[int | str]) -> None:
    """Requires one tensor's shape to fit `expected`, in which a string stands for any size."""
    fits = len(shape) == len(expected) and all(
        size is None or (isinstance(size, int) and (isinstance(wanted, str) or size == wanted))
        for size, wanted in zip(shape, expected, strict=True)
    )
    if not fits:
        raise ValueError(
            f"`{name}` must have shape ({', '.join(map(str, expected))}). "
            f"Received: {name}.shape={tuple(shape)}"
        )


def check_events(shape: Any) -> None:
    """Requires the shape of an event batch."""
    check_shape("events", shape, ("batch", "n", 4))


def is_pair(shapes: Any) -> bool:
    """Tells the shapes of two tensors from the shape of one."""
    return len(shapes) == 2 and not any(size is None or isinstance(size, int) for size in shapes)


def pair_shapes(layer: Any, inputs: Any, names: str) -> tuple[Any, Any]:
    """Returns the shapes of the two tensors on which a layer must be called."""
    if not (isinstance(inputs, list | tuple) and len(inputs) == 2):
        raise ValueError(
            f"Layer '{layer.name}' must be called on a pair, [{names}]. Received: {inputs!r:.200}"
        )
    return tuple(inputs[0].shape), tuple(inputs[1].shape)


def check_window(length: int, window: int) -> None:
    """Requires a clip to hold at least one window."""
    if length < window:
        raise ValueError(f"The clip is shorter than a window. Received: {length=}, {window=}")
