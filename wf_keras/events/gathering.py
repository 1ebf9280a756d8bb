"""Gathering all of a file's chunks in one sorted array."""

from collections.abc import Iterable

import numpy as np

from wf_keras.events import clock_restarts, ordering
from wf_keras.events.recording import EVENT_DTYPE, Columns, Recording, pack_into
from wf_keras.events.strided_sample import StridedSample


def gather(chunks: Iterable[Columns], sensor: tuple[int, int] | None, room: int) -> Recording:
    """Checks, packs and sorts chunks. Without `sensor`, the size is the extent of all events.

    The order and the extent come from each chunk's columns while those are in the processor's
    cache. From the packed array, they would cost as much again as packing it.

    Args:
        chunks: Events in any order.
        sensor: `(height, width)`, if it is known.
        room: The number of events to allocate at first. Room that is never written takes no
            memory, and too little costs a copy.
    """
    events, length = np.empty(room, EVENT_DTYPE), 0
    height, width, in_order = 1, 1, True
    for chunk in chunks:
        if not len(chunk.t):
            continue
        first, length = length, length + len(chunk.t)
        if length > len(events):
            larger = np.empty(2 * length, EVENT_DTYPE)
            larger[:first].view(np.uint8)[:] = events[:first].view(np.uint8)
            events = larger
        x, y, t, p = chunk
        t = np.ascontiguousarray(t)
        rows, columns = pack_into(events[first:length], Columns(x, y, t, p), sensor)
        height, width = max(height, rows), max(width, columns)
        follows = not first or events["t"][first - 1] <= events["t"][first]
        in_order = in_order and follows and not (t[1:] < t[:-1]).any()
    events.resize(length, refcheck=False)
    if not in_order:
        sample = StridedSample()
        sample.add_events(events)
        clock_restarts.check_clock(sample)
        events = ordering.sort_by_time(events)
    return Recording(events, *(sensor or (height, width)), size_inferred=sensor is None)
