"""Putting events in order of time, at once or as they arrive."""

import bisect
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wf_keras.events.recording import CHUNK_EVENTS, concatenate


def sort_by_time(events: np.ndarray) -> np.ndarray:
    """Returns `events` itself if it is sorted, else a sorted copy. Ties keep their order."""
    for first in range(0, len(events), CHUNK_EVENTS):
        t = events["t"][first : first + CHUNK_EVENTS + 1].copy()
        if (t[1:] < t[:-1]).any():
            return events.take(np.argsort(events["t"], kind="stable"))
    return events


def count_before(events: np.ndarray, time: float) -> int:
    """The number of sorted events that are earlier than `time`."""
    # `np.searchsorted` would first copy the whole field.
    return bisect.bisect_left(events["t"], time, key=int)


def merge_surveyed(chunks: Iterable[np.ndarray], earliest: Sequence[int]) -> Iterator[np.ndarray]:
    """Sorts chunks in any order, given each one's earliest time.

    Only the events that a later chunk precedes are held in memory.
    """
    floors = np.minimum.accumulate([np.iinfo(np.int64).max, *reversed(earliest[1:])])[::-1]
    return _merge(zip(map(sort_by_time, chunks), floors.tolist(), strict=False))


def merge_delayed(chunks: Iterable[np.ndarray], max_delay_us: int) -> Iterator[np.ndarray]:
    """Sorts chunks in which no event is more than `max_delay_us` older than an earlier chunk's."""

    def with_floors() -> Iterator[tuple[np.ndarray, int]]:
        floor = np.iinfo(np.int64).min
        for chunk in map(sort_by_time, filter(len, chunks)):
            if chunk["t"][0] < floor:
                raise ValueError(
                    f"Time runs backwards by more than {max_delay_us} µs. "
                    f"Received: t={chunk['t'][0]} after t={floor + max_delay_us}"
                )
            floor = max(floor, int(chunk["t"][-1]) - max_delay_us)
            yield chunk, floor

    return _merge(with_floors())


def _merge(runs: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    """Merges sorted runs, each paired with a time that no later run precedes."""
    held: list[np.ndarray] = []
    for run, floor in runs:
        held.append(run)
        cuts = [count_before(run, floor + 1) if run[0]["t"] <= floor else 0 for run in held]
        ready = [run[:cut] for run, cut in zip(held, cuts, strict=True) if cut]
        held = [run[cut:] for run, cut in zip(held, cuts, strict=True) if cut < len(run)]
        if ready:
            yield ready[0] if len(ready) == 1 else sort_by_time(concatenate(ready))
    if held:
        yield sort_by_time(concatenate(held))
