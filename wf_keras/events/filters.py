"""Choosing among events. Each filter takes a structured array, and leaves it unchanged."""

import numbers

import numpy as np

from wf_keras.events.recording import LARGEST_SIDE, columns_of


def crop(events: np.ndarray, region: tuple[int, int, int, int]) -> np.ndarray:
    """Keeps the events in a region of interest, and moves its corner to (0, 0).

    Args:
        events: Structured array with fields `x`, `y`, `t` and `p`.
        region: `(top, left, height, width)` in pixels.
    """
    if not (
        np.shape(region) == (4,)
        and all(isinstance(value, numbers.Integral) for value in region)
        and min(region[:2]) >= 0
        and min(region[2:]) > 0
    ):
        raise ValueError(
            "`region` must be (top, left, height, width) in whole pixels, with a corner that is "
            f"not negative and a positive size. Received: region={region}"
        )
    top, left, height, width = map(int, region)
    x, y, _, _ = columns_of(events)
    kept = events.compress((x >= left) & (x < left + width) & (y >= top) & (y < top + height))
    if len(kept):
        kept["x"] -= left
        kept["y"] -= top
    return kept


def subsample(events: np.ndarray, max_events: int) -> np.ndarray:
    """Keeps at most `max_events`, evenly spread from the first event to the last."""
    if not isinstance(max_events, numbers.Integral) or max_events < 1:
        raise ValueError(
            f"`max_events` must be a positive integer. Received: max_events={max_events}"
        )
    if len(events) <= max_events:
        return events
    # One event from each of `max_events` equal parts. A fixed step could fall in with a pattern
    # in the readout, and keep only one polarity or every other column.
    edges = np.arange(max_events + 1) * len(events) // max_events
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    chosen[-1], chosen[0] = len(events) - 1, 0
    return events.take(chosen)


def drop_hot_pixels(events: np.ndarray, ratio: float = 5.0) -> np.ndarray:
    """Removes the events of pixels that fire far more often than those around them.

    A moving edge excites a row of pixels, and a faulty pixel fires alone. So a pixel is hot if
    its count exceeds `ratio * (n + 1)`, where `n` is the count of the second busiest of its eight
    neighbours. Taking the second finds two hot pixels side by side, and spares thin lines.
    """
    if not ratio >= 1:
        raise ValueError(f"`ratio` must be at least 1. Received: ratio={ratio}")
    x, y, _, _ = columns_of(events)
    row = LARGEST_SIDE + 1  # The spare column keeps the ends of two rows from being neighbours.
    keys = y.astype(np.int32) * row + x.astype(np.int32)
    pixels, counts = np.unique(keys, return_counts=True)
    busy = counts > ratio
    around = pixels[busy, None] + np.array([-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1])
    found = np.searchsorted(pixels, around).clip(max=len(pixels) - 1)
    neighbours = np.sort(np.where(pixels[found] == around, counts[found], 0), axis=1)
    hot = pixels[busy][counts[busy] > ratio * (neighbours[:, -2] + 1)]
    return events.compress(~np.isin(keys, hot))
