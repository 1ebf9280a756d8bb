"""What every format is given, and what it gives back.

A format is a function from a path and `Hints` to a `Decoder`. It raises `ValueError` with the
cause; the caller adds the file's name.
"""

import contextlib
import numbers
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wf_keras.events.recording import LARGEST_SIDE, Columns

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Hints(NamedTuple):
    """What the caller knows about a file; see `events.read`.

    The `default_` fields apply only where neither the other fields nor the file state a value.
    """

    sensor: tuple[int, int] | None
    columns: list[str] | None
    time_unit: str | None
    default_sensor: tuple[int, int] | None = None
    default_columns: list[str] | None = None
    default_time_unit: str | None = None

    @classmethod
    def checked(
        cls,
        sensor: tuple[int, int] | None = None,
        columns: str | Sequence[str] | None = None,
        time_unit: str | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> Hints:
        if defaults:
            if not set(defaults) <= {"sensor", "columns", "time_unit"}:
                raise ValueError(
                    "`defaults` may have the keys sensor, columns and time_unit. "
                    f"Received: {defaults=}"
                )
            return cls(*cls.checked(sensor, columns, time_unit)[:3], *cls.checked(**defaults)[:3])
        if sensor is not None:
            if np.shape(sensor) != (2,) or not all(
                isinstance(side, numbers.Integral) and 0 < side <= LARGEST_SIDE for side in sensor
            ):
                raise ValueError(
                    f"`sensor` must be (height, width), each an integer from 1 to {LARGEST_SIDE}. "
                    f"Received: {sensor=}"
                )
            sensor = int(sensor[0]), int(sensor[1])
        names = None
        if columns is not None:
            listed = re.split(r"[,\s]+", columns.strip()) if isinstance(columns, str) else columns
            names = [name.lower() for name in (listed[0] if len(listed) == 1 else listed)]
            if any(names.count(name) != 1 for name in Columns._fields):
                raise ValueError(
                    "`columns` must name each of x, y, t and p once, such as 't,x,y,p'. "
                    f"Received: {columns=}"
                )
        if time_unit is not None and time_unit not in NANOSECONDS:
            raise ValueError(f"`time_unit` must be s, ms, us or ns. Received: {time_unit=}")
        return cls(sensor, names, time_unit)


class Decoder(NamedTuple):
    """An opened file.

    Attributes:
        decode: Goes through the file from its start, a chunk at a time.
        sensor: `(height, width)`, if the file states it or names its camera.
        in_order: Whether the format keeps events in order of time.
        about_events: The number of events or a little more, if the file's size tells it.
        holds_gil: Whether no other thread can run while `decode` works.
        y_upwards: Whether `decode` counts y from the bottom row. The reader then flips it, because
            the height may be known only after decoding.
    """

    decode: Callable[[], Iterator[Columns]]
    sensor: tuple[int, int] | None = None
    in_order: bool = False
    about_events: int | None = None
    holds_gil: bool = False
    y_upwards: bool = False


@contextlib.contextmanager
def blaming_the_file(kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns the `errors` that a library raises on a bad file into `ValueError`."""
    try:
        yield
    except BaseException as error:
        # A panic in a Rust library arrives as a class that cannot be imported.
        if not isinstance(error, errors) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"It is truncated, damaged or not {kind}: {error}") from error
