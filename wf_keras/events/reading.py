"""Opening event files, whole or as a stream."""

import contextlib
import functools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wf_keras.events import clock_restarts, ordering
from wf_keras.events.formats import OPENERS
from wf_keras.events.formats.decoder import Decoder, Hints
from wf_keras.events.gathering import gather
from wf_keras.events.prefetching import prefetched
from wf_keras.events.recording import CHUNK_EVENTS, Columns, Recording, concatenate, pack
from wf_keras.events.sensor_size import SensorSize, infer_sensor_size
from wf_keras.events.strided_sample import StridedSample

SUFFIXES = tuple(OPENERS)
# Cameras write in order of time, give or take a few microseconds.
_CAMERA_DELAY_US = 10_000
# Below this many events, a second thread costs more than it saves.
_WORTH_A_THREAD = 2**20


def read(
    path: str | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    sensor: tuple[int, int] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    time_unit: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Recording:
    """Reads an event file into memory.

    Args:
        path: A file whose suffix, in either case, is one of `SUFFIXES`.
        start: Keeps events from this time on, in seconds after the recording's first event.
        end: Keeps events before this time, in seconds after the recording's first event.
        sensor: `(height, width)`. Defaults to the size in the header, else that of the camera
            model which the header names, else the extent of all the file's events. A few events
            far outside the others are then dropped, with a warning.
        columns: For text and arrays, what each column holds, such as `"t,x,y,p"`. Any other name
            skips a column. Needed only where neither names nor values tell.
        time_unit: For text and arrays, `"s"`, `"ms"`, `"us"` or `"ns"`. Defaults to the unit in
            the column's name, else seconds if times have fractions, else microseconds.
        defaults: Values of `sensor`, `columns` and `time_unit` for files that do not state their
            own. The arguments take precedence. A default that the file's values contradict, such
            as a sensor that is too small, is ignored.

    Returns:
        A `Recording`, sorted by time. Times are the file's own, in microseconds.

    Raises:
        ValueError: If the file is truncated, foreign or ambiguous, or its clock restarts.
    """
    source = stream(
        path, start, end, sensor, columns=columns, time_unit=time_unit, defaults=defaults
    )
    if start is not None or end is not None:
        return Recording(concatenate(source), source.height, source.width, source.size_inferred)
    decoder = source._decoder
    # The limit is for a damaged header's count.
    room = min(decoder.about_events or source.path.stat().st_size // 2, 2**28)
    chunks = decoder.decode()
    if room >= _WORTH_A_THREAD and not decoder.holds_gil:
        # Gathering takes longer than most decoding, so the thread also separates the columns.
        chunks = prefetched(Columns(*map(np.ascontiguousarray, chunk)) for chunk in chunks)
    with _naming(source.path):
        recording = gather(chunks, source._sensor, room)
    events = recording.events
    size = source._resolve_size(
        (recording.height, recording.width),
        events,
        lambda: np.array_split(events, 1 + len(events) // CHUNK_EVENTS),
    )
    return Recording(source._apply_size(events, size), *size.shape, size.is_inferred)


def stream(
    path: str | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    sensor: tuple[int, int] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    time_unit: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Stream:
    """Opens an event file of any length, to go through it in chunks. Takes `read`'s arguments."""
    return Stream(Path(path), start, end, Hints.checked(sensor, columns, time_unit, defaults))


def span_in_microseconds(start: float | None, end: float | None) -> tuple[int, int]:
    """Checks and converts `read`'s `start` and `end`."""
    first, last = 0 if start is None else start, math.inf if end is None else end
    if not (isinstance(first + last, numbers.Real) and 0 <= first < last):
        raise ValueError(
            "`start` and `end` are seconds after the first event, with 0 <= start < end. "
            f"Received: start={start}, end={end}"
        )
    return round(first * 1e6), round(min(last * 1e6, 2**63))


class _Survey(NamedTuple):
    size: SensorSize
    earliest: list[int]


class Stream:
    """An event file as an iterable of `EVENT_DTYPE` arrays, in order of time. Made by `stream`.

    It can be iterated many times. One extra pass over the file finds the sensor's size if nothing
    states it, and the order of events if the format does not promise one.

    Attributes:
        path: The file.
    """

    path: Path
    _decoder: Decoder
    _sensor: tuple[int, int] | None
    _default_sensor: tuple[int, int] | None
    _span_us: tuple[int, int]

    def __init__(self, path: Path, start: float | None, end: float | None, hints: Hints) -> None:
        self._span_us = span_in_microseconds(start, end)
        path.open("rb").close()  # A missing file gets the same error whatever its format.
        with _naming(path):
            if path.suffix.lower() not in OPENERS:
                raise ValueError(
                    f"Event files end in {', '.join(SUFFIXES)}. Received: suffix={path.suffix!r}"
                )
            self._decoder = OPENERS[path.suffix.lower()](path, hints)
        self.path = path
        self._sensor = hints.sensor or self._decoder.sensor
        self._default_sensor = hints.default_sensor

    @property
    def height(self) -> int:
        """The sensor's height in pixels."""
        return self._size.shape[0]

    @property
    def width(self) -> int:
        """The sensor's width in pixels."""
        return self._size.shape[1]

    @property
    def size_inferred(self) -> bool:
        """Whether `height` and `width` are only the events' extent."""
        return self._size.is_inferred if self._default_sensor else self._sensor is None

    def __iter__(self) -> Iterator[np.ndarray]:
        size = self._size
        if self._decoder.in_order:
            monitored = clock_restarts.monitor_clock(self._unsorted())
            chunks = ordering.merge_delayed(monitored, _CAMERA_DELAY_US)
        else:
            chunks = ordering.merge_surveyed(self._unsorted(), self._survey.earliest)
        chunks = filter(len, (self._apply_size(chunk, size) for chunk in chunks))
        with _naming(self.path):
            yield from _within(chunks, *self._span_us)

    def _unsorted(self) -> Iterator[np.ndarray]:
        return (pack(columns, self._sensor) for columns in self._decoder.decode() if len(columns.t))

    @property
    def _size(self) -> SensorSize:
        return SensorSize(self._sensor) if self._sensor else self._survey.size

    @functools.cached_property
    def _survey(self) -> _Survey:
        height, width, earliest, sample = 1, 1, [], StridedSample()
        with _naming(self.path):
            for chunk in self._unsorted():
                height, width = map(max, (height, width), _extent(chunk), strict=True)
                earliest.append(int(chunk["t"].min()))
                sample.add_events(chunk)
            clock_restarts.check_clock(sample)
            size = self._resolve_size((height, width), sample.get_events(), self._unsorted)
        return _Survey(size, earliest)

    def _resolve_size(
        self,
        extent: tuple[int, int],
        sample: np.ndarray,
        read_chunks: Callable[[], Iterable[np.ndarray]],
    ) -> SensorSize:
        if self._sensor:
            return SensorSize(self._sensor)
        return infer_sensor_size(self.path, extent, self._default_sensor, sample, read_chunks)

    def _apply_size(self, events: np.ndarray, size: SensorSize) -> np.ndarray:
        """Drops outliers, and flips y in place if the file counts it upwards."""
        height, width = size.shape
        if size.has_outliers:
            events = events.compress((events["y"] < height) & (events["x"] < width))
        if self._decoder.y_upwards:
            events["y"] = height - 1 - events["y"]
        return events


def _within(chunks: Iterable[np.ndarray], start_us: int, end_us: int) -> Iterator[np.ndarray]:
    origin = None
    for chunk in chunks:
        origin = int(chunk["t"][0]) if origin is None else origin
        first, last = (ordering.count_before(chunk, origin + time) for time in (start_us, end_us))
        if first < last:
            yield chunk[first:last]
        if last < len(chunk):
            return


def _extent(events: np.ndarray) -> tuple[int, int]:
    return int(events["y"].max(initial=0)) + 1, int(events["x"].max(initial=0)) + 1


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Adds the file's name to the cause that a decoder gives."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}. {error}") from error
