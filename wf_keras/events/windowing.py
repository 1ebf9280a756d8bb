"""Cutting a recording or a live source into windows, with only a window's events in memory."""

import dataclasses
import itertools
import numbers
import os
from collections.abc import Iterable, Iterator

import numpy as np

from wf_keras.events import filters, ordering
from wf_keras.events.reading import Stream, stream
from wf_keras.events.recording import (
    CHUNK_EVENTS,
    EVENT_DTYPE,
    Recording,
    columns_of,
    concatenate,
    pack,
    whole_microseconds,
)

Source = str | os.PathLike[str] | Stream | Recording | np.ndarray | Iterable[np.ndarray]

MAX_EMPTY_WINDOWS = 10_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Window:
    """Events with `start <= t < end`.

    Attributes:
        events: Array of `EVENT_DTYPE`, sorted by time. It may be empty.
        start: In microseconds, on the source's clock.
        end: Likewise.
    """

    events: np.ndarray
    start: int
    end: int


def windows(
    source: Source,
    duration_us: int | None = None,
    count: int | None = None,
    *,
    overlap: float = 0.0,
    origin_us: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    drop_hot_pixels: bool = False,
    max_events: int | None = None,
    max_delay_us: int = 1000,
    skip_pauses: bool = False,
) -> Iterator[Window]:
    """Cuts events into windows of one duration, or of one number of events.

    Windows go on until one holds the last event, so the last may be partly filled. A pause gives
    empty windows of the duration. A source with no events gives no windows.

    Args:
        source: A path, a `Stream`, a `Recording`, a structured array with `t` in microseconds,
            or any iterable of such arrays, such as a camera's.
        duration_us: The length of each window in microseconds. Give this or `count`.
        count: The number of events in each window, inside `region` and before the other filters.
        overlap: The fraction of each window that the next one repeats, from 0 to below 1.
        origin_us: When the first window starts, on the source's clock. Earlier events are
            dropped. Defaults to the time of the first event.
        region: `(top, left, height, width)` to keep; see `crop`.
        drop_hot_pixels: Whether to remove each window's hot pixels; see `drop_hot_pixels`.
        max_events: A cap on each window's events; see `subsample`.
        max_delay_us: For an iterable, how much older than the newest event so far an event may be.
            Windows wait this long before they close. Other sources may be in any order.
        skip_pauses: Whether to leave out the empty windows of a pause. Otherwise a pause of more
            than `MAX_EMPTY_WINDOWS` is an error.

    Returns:
        An iterator of `Window`s, which reads the source only as far as it needs.
    """
    size = count if duration_us is None else duration_us
    if size is None or None not in (duration_us, count) or not (size >= 1 and size % 1 == 0):
        raise ValueError(
            "Give either `duration_us` (microseconds) or `count`, as a positive whole number. "
            f"Received: duration_us={duration_us}, count={count}"
        )
    if not 0 <= overlap < 1:
        raise ValueError(f"`overlap` must be a fraction, 0 <= overlap < 1. Received: {overlap=}")
    if not isinstance(max_delay_us, numbers.Integral) or max_delay_us < 0:
        raise ValueError(f"`max_delay_us` must be an integer, 0 or more. Received: {max_delay_us=}")
    size, stride = int(size), max(1, round(size * (1 - overlap)))

    def cropped(events: np.ndarray) -> np.ndarray:
        return events if region is None else filters.crop(events, region)

    def thinned(events: np.ndarray) -> np.ndarray:
        events = filters.drop_hot_pixels(events) if drop_hot_pixels else events
        return events if max_events is None else filters.subsample(events, max_events)

    thinned(cropped(np.empty(0, EVENT_DTYPE)))  # Refuses bad settings now, not at the first window.
    chunks = _sorted_chunks(source, max_delay_us)
    if origin_us is not None:
        origin_us = int(origin_us)
        chunks = (chunk[ordering.count_before(chunk, origin_us) :] for chunk in chunks)
    if count is not None:
        cut = _by_count(map(cropped, chunks), size, stride)
        return (Window(thinned(window.events), window.start, window.end) for window in cut)
    # Cropping comes second here, so that a region does not move the windows.
    cut = _by_duration(filter(len, chunks), size, stride, origin_us, skip_pauses)
    return (Window(thinned(cropped(window.events)), window.start, window.end) for window in cut)


def _sorted_chunks(source: Source, max_delay_us: int) -> Iterator[np.ndarray]:
    if isinstance(source, str | os.PathLike):
        source = stream(source)
    if isinstance(source, Stream):
        return iter(source)
    if isinstance(source, Recording):
        source = source.events
    if not isinstance(source, np.ndarray):
        return ordering.merge_delayed((pack(columns_of(chunk)) for chunk in source), max_delay_us)
    firsts = range(0, len(columns_of(source).t), CHUNK_EVENTS)
    parts = [columns_of(source[first : first + CHUNK_EVENTS]) for first in firsts]
    earliest = [int(whole_microseconds(part.t).min()) for part in parts]
    return ordering.merge_surveyed(map(pack, parts), earliest)


def _by_duration(
    chunks: Iterator[np.ndarray], duration: int, stride: int, origin: int | None, skip_pauses: bool
) -> Iterator[Window]:
    first = next(chunks, None)
    if first is None:
        return
    start = int(first["t"][0]) if origin is None else origin
    held = []
    for chunk in itertools.chain([first], chunks):
        held.append(chunk)
        if (latest := int(chunk["t"][-1])) < start + duration:
            continue
        events = concatenate(held)
        while start + duration <= latest:
            empty = (int(events["t"][0]) - start - duration) // stride + 1
            if empty > 0 and skip_pauses:
                start += empty * stride
                continue
            if empty > MAX_EMPTY_WINDOWS:
                raise ValueError(
                    f"A pause may last {MAX_EMPTY_WINDOWS:,} windows, so a time is likely wrong. "
                    f"Received: no event from t={start} to t={events['t'][0]} µs"
                )
            inside = events[: ordering.count_before(events, start + duration)]
            # A copy, so that a window shares no memory with the next and keeps no chunk alive.
            yield Window(concatenate([inside]), start, start + duration)
            start += stride
            events = events[ordering.count_before(events, start) :]
        held = [events]
    yield Window(concatenate(held), start, start + duration)


def _by_count(chunks: Iterator[np.ndarray], count: int, stride: int) -> Iterator[Window]:
    def window(parts: list[np.ndarray]) -> Window:
        events = concatenate(parts)
        return Window(events, int(events["t"][0]), int(events["t"][-1]) + 1)

    held, length, repeated = [], 0, 0
    for chunk in filter(len, chunks):
        held.append(chunk)
        length += len(chunk)
        if length < count:
            continue
        events = concatenate(held)
        while len(events) >= count:
            yield window([events[:count]])
            events = events[stride:]
        held, length, repeated = [events], len(events), count - stride
    if length > repeated:
        yield window(held)
