"""The one form that events take in this package, and conversion to it."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# Coordinates are signed, so that subtracting an offset never wraps round.
EVENT_DTYPE = np.dtype([("x", np.int16), ("y", np.int16), ("t", np.int64), ("p", np.int8)])
LARGEST_SIDE = 2**15
# No event camera has more rows or columns.
MAX_CAMERA_SIDE = 2048
# Enough to hide the overhead of Python and of threads, and few enough to stay in the cache.
CHUNK_EVENTS = 100_000
# glibc returns freed memory to the system once it has twice the largest block ever freed (see
# M_MMAP_THRESHOLD in mallopt). Mapping it again for each chunk can double the time of reading.
np.empty(2**24, np.uint8)


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """Events in memory, with the size of the sensor that made them.

    Attributes:
        events: Array of `EVENT_DTYPE`, sorted by time: pixel `x` and `y` (growing downwards),
            `t` in microseconds and `p`, which is +1 or −1.
        height: Sensor height in pixels.
        width: Sensor width in pixels.
        size_inferred: Whether the size is only the events' extent. The sensor may be larger.
    """

    events: np.ndarray
    height: int
    width: int
    size_inferred: bool = False


class Columns(NamedTuple):
    """Events as four arrays of any numeric type: `t` in microseconds, `p` positive for ON."""

    x: np.ndarray
    y: np.ndarray
    t: np.ndarray
    p: np.ndarray


def columns_of(events: np.ndarray) -> Columns:
    """Views the fields of a structured array, such as tonic's, whatever their order."""
    fields = events.dtype.fields if isinstance(events, np.ndarray) else None
    if not fields or not set(Columns._fields) <= set(fields) or events.ndim != 1:
        received = (
            f"shape={events.shape}, dtype={events.dtype}"
            if isinstance(events, np.ndarray | np.generic)
            else type(events).__name__
        )
        raise ValueError(
            f"Events must be a 1D structured array with fields x, y, t and p. Received: {received}"
        )
    return Columns(events["x"], events["y"], events["t"], events["p"])


def pack(columns: Columns, sensor: tuple[int, int] | None = None) -> np.ndarray:
    """Copies columns to a new array of `EVENT_DTYPE`, and checks that they fit it and `sensor`."""
    events = np.empty(len(columns.t), EVENT_DTYPE)
    if len(events):
        pack_into(events, columns, sensor)
    return events


def pack_into(
    events: np.ndarray, columns: Columns, sensor: tuple[int, int] | None
) -> tuple[int, int]:
    """Like `pack`, into an array that is not empty. Returns the height and width of its extent."""
    x, y, t, p = columns
    events["x"], width = _pixels(x, "x", sensor)
    events["y"], height = _pixels(y, "y", sensor)
    events["t"] = whole_microseconds(t) if t.dtype.kind == "f" else t
    events["p"] = signs(p)
    return height, width


def concatenate(chunks: Iterable[np.ndarray], dtype: np.dtype = EVENT_DTYPE) -> np.ndarray:
    """Joins contiguous structured arrays of one `dtype` into a new one."""
    # As bytes, because NumPy copies structured arrays field by field.
    parts = [chunk.view(np.uint8) for chunk in chunks]
    return np.concatenate(parts).view(dtype) if parts else np.empty(0, dtype)


def whole_microseconds(t: np.ndarray) -> np.ndarray:
    """Rounds times to int64."""
    if t.dtype.kind == "f":
        t = np.rint(t)
        if not (valid := np.abs(t) < np.float64(2**63)).all():
            raise ValueError(f"Times must be finite and fit 64 bits. Received: t={t[~valid][0]}")
    return t.view(np.int64) if t.dtype == np.uint64 else t.astype(np.int64, copy=False)


def signs(p: np.ndarray) -> np.ndarray:
    """Turns polarities that are bool, 0/1 or ±1 into int8 ±1."""
    p = np.ascontiguousarray(p)
    if p.dtype != bool and len(p) and not (p.min() >= -1 and p.max() <= 1):
        wrong = p[~np.isin(p, (-1, 0, 1))][0]
        raise ValueError(f"Polarity must be bool, 0/1 or ±1. Received: p={wrong}")
    on = (p if p.dtype == bool else p > 0).view(np.int8)
    return on + on - 1


def _pixels(
    values: np.ndarray, name: str, sensor: tuple[int, int] | None
) -> tuple[np.ndarray, int]:
    """Returns checked coordinates as int16, and their extent."""
    values = np.ascontiguousarray(values)
    lowest = 0 if values.dtype.kind == "u" else values.min().item()
    highest = values.max().item()
    if not 0 <= lowest <= highest < LARGEST_SIDE:
        wrong = lowest if lowest < 0 else highest
        raise ValueError(f"Pixels must be from 0 to {LARGEST_SIDE - 1}. Received: {name}={wrong}")
    if sensor and highest >= sensor["yx".index(name)]:
        raise ValueError(
            f"An event lies outside the sensor, which is {sensor[1]} wide and {sensor[0]} high. "
            "Give the true size as sensor=(height, width) or --sensor WIDTHxHEIGHT. "
            f"Received: {name}={highest}"
        )
    same_bits = values.dtype in (np.uint16, np.int16)
    pixels = values.view(np.int16) if same_bits else values.astype(np.int16)
    if values.dtype.kind == "f" and (fractional := pixels != values).any():
        raise ValueError(f"Pixels must be whole numbers. Received: {name}={values[fractional][0]}")
    return pixels, int(highest) + 1
