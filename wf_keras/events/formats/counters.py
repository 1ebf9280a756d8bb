"""Unwrapping of the fixed-width timestamp counters of binary formats."""

from collections.abc import Iterable, Iterator

import numpy as np

from wf_keras.events.recording import Columns

_PERIOD_32_BITS = 2**32
_MAX_JITTER_US = 10**6


def unwrap_counter(readings: np.ndarray, previous: int, period: int, tick_us: int) -> np.ndarray:
    """Returns the int64 values of a counter whose `readings` are modulo `period`.

    A decrease of over half the period is a wrap. An increase of nearly the whole period is a
    delayed reading from before the last wrap.

    Args:
        readings: Integers from 0 to `period - 1`.
        previous: The unwrapped value before the first reading.
        period: The counter's modulus.
        tick_us: The duration of one count.
    """
    min_step, max_step = -period // 2, period - _MAX_JITTER_US // tick_us
    wrap_count, previous_reading = divmod(int(previous), period)
    values = readings.astype(np.int64)
    steps = np.diff(values, prepend=previous_reading)
    if steps.min(initial=0) < min_step or steps.max(initial=0) > max_step:
        wrap_counts = wrap_count + (steps < min_step).cumsum() - (steps > max_step).cumsum()
        # Before the first wrap, a large step can only be a pause.
        wrap_counts -= np.minimum.accumulate(wrap_counts).clip(max=0)
        return values + wrap_counts * period
    return values + wrap_count * period


def unwrap_timestamps(chunks: Iterable[Columns]) -> Iterator[Columns]:
    """Unwraps uint32 microsecond timestamps, which wrap every 72 minutes."""
    previous = None
    for chunk in chunks:
        if not len(chunk.t):
            continue
        t = np.ascontiguousarray(chunk.t)
        previous = int(t[0]) if previous is None else previous
        wrap_count, reading = divmod(previous, _PERIOD_32_BITS)
        if max(int(t.max()), reading) - min(int(t.min()), reading) > _PERIOD_32_BITS // 2:
            t = unwrap_counter(t, previous, _PERIOD_32_BITS, tick_us=1)
        elif wrap_count:
            t = t + np.int64(wrap_count * _PERIOD_32_BITS)
        previous = int(t[-1])
        yield chunk._replace(t=t)
