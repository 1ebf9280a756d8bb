"""Choosing frames by time. Files and clips in memory share this rule, so they agree exactly."""

import dataclasses
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator

# Matroska rounds times to milliseconds.
ROUNDING = 5.1e-4
# A tick takes the nearest frame. Just under a half, so that rounding never has a tie to break.
EARLY = 0.49
# Ticks this many seconds apart are cheaper to seek to than to decode up to.
_SPARSE = 5.0


def check_count(name: str, value: object) -> None:
    """Raises unless `value` is a whole number above zero."""
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")


@dataclasses.dataclass(frozen=True)
class Sampling:
    """Which frames are wanted. `read` describes the fields."""

    start: float = 0.0
    end: float = math.inf
    frame_rate: float | None = None
    length: int | None = None
    position: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise ValueError(
                "`start` and `end` are seconds, with 0 <= start < end. "
                f"Received: start={self.start}, end={self.end}"
            )
        if self.frame_rate is not None and not 0 < self.frame_rate < math.inf:
            raise ValueError(
                f"`frame_rate` must be positive. Received: frame_rate={self.frame_rate}"
            )
        if self.length is not None:
            check_count("length", self.length)
        if not 0 <= self.position <= 1:
            raise ValueError(f"`position` must be in [0, 1]. Received: position={self.position}")
        if self.position and not (self.frame_rate and self.length):
            raise ValueError(
                "`position` needs `frame_rate` and `length`. "
                f"Received: frame_rate={self.frame_rate}, length={self.length}"
            )

    def count(self, last_time: float, native_rate: float = 0.0) -> int:
        """Returns how many frames lie between `start` and `end`, whatever `length` is."""
        span = min(last_time + ROUNDING, self.end - 1e-9) - self.start
        return max(0, math.floor(span * (self.frame_rate or native_rate)) + 1)

    def select[Frame](
        self,
        timeline: Callable[[float], Iterable[tuple[float, Frame]]],
        last_time: Callable[[], float],
    ) -> Iterator[tuple[float, Frame]]:
        """Yields the wanted (time, frame) pairs, and consumes no more than it needs.

        Args:
            timeline: Given a time, yields (time, frame) in order, from that time or before it.
            last_time: Finds the time of the last frame.
        """
        rate = self.frame_rate
        if rate is None:
            start, end = self.start - 1e-9, self.end - 1e-9
            pairs = itertools.dropwhile(lambda pair: pair[0] < start, timeline(self.start))
            yield from itertools.islice(
                itertools.takewhile(lambda pair: pair[0] < end, pairs), self.length
            )
            return
        first = 0
        if self.position and self.length:
            first = int(self.position * max(0, self.count(last_time()) - self.length))
        stop = self.count(last_time() if 1 / rate >= _SPARSE else 1e9)
        steps = range(first, stop)[: self.length]
        for run in ([step] for step in steps) if 1 / rate >= _SPARSE else [steps] if steps else []:
            ticks = (self.start + step / rate for step in run)
            yield from _nearest(timeline(self.start + run[0] / rate), ticks, 1 / rate)


def _nearest[Frame](
    timeline: Iterable[tuple[float, Frame]], ticks: Iterable[float], period: float
) -> Iterator[tuple[float, Frame]]:
    """Pairs each tick with its nearest frame. Through a long pause, the frame on screen stays."""
    frames = iter(timeline)
    shown, coming = next(frames, None), next(frames, None)
    if shown is None:
        return
    for tick in ticks:
        while coming and tick >= coming[0] - EARLY * min(coming[0] - shown[0], period):
            shown, coming = coming, next(frames, None)
        if not coming and tick > shown[0] + ROUNDING:
            return
        yield tick, shown[1]
