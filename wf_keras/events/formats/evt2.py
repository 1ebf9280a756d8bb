"""Prophesee's EVT 2.0: 32-bit words, whose top four bits give their type.

An event (type 0 is OFF, 1 is ON) has 6 bits of time, then 11 of x and 11 of y. The other 28 bits
of its time are in the last TIME_HIGH word. NumPy decodes this in under half of faery's time.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from wf_keras.events.formats import counters, records
from wf_keras.events.recording import Columns

WORD_DTYPE = np.dtype("<u4")
EVENT_TYPES = (0, 1)
_ON, _FIRST_OTHER_TYPE, _TIME_HIGH = 1, 2, 8
_PERIOD = 2**28  # Of TIME_HIGH: 4.8 hours.


def decode_events(blocks: Iterable[np.ndarray], origin_us: int) -> Iterator[Columns]:
    """Decodes uint32 words that start with a TIME_HIGH, and adds `origin_us` to the timestamps."""
    time_high = None
    for block in blocks:
        is_event = block < _FIRST_OTHER_TYPE << 28
        others = np.flatnonzero(~is_event)
        ticks = np.flatnonzero(block[others] >> 28 == _TIME_HIGH)
        readings = block[others[ticks]] % _PERIOD
        time_high = readings[0] if time_high is None else time_high
        unwrapped = counters.unwrap_counter(readings, time_high, _PERIOD, tick_us=2**6)
        time_highs = np.concatenate([[time_high], unwrapped])
        time_high = time_highs[-1]
        words = records.select(block, is_event)
        # A TIME_HIGH word's index, less the non-event words before it, counts the earlier events.
        edges = np.concatenate([[0], others[ticks] - ticks, [len(words)]])
        t = ((time_highs << 6) + origin_us).repeat(edges[1:] - edges[:-1])
        t += (words >> 22).astype(np.uint8) & 0x3F
        x, y = (words >> 11).astype(np.uint16) & 0x7FF, words.astype(np.uint16) & 0x7FF
        yield Columns(x, y, t, words >= _ON << 28)
