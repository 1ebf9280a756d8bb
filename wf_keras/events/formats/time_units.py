"""Inference of a table's time unit from its values, and checks of the times' precision."""

import warnings
from pathlib import Path

import numpy as np

from wf_keras.events.formats.decoder import NANOSECONDS

_MIN_EVENT_COUNT = 100
_MIN_GRID_EVENT_COUNT = 20
_SAMPLE_COUNT = 4096
_MAX_RESOLUTION_US = 1000
_MIN_EPOCH_US = 1e14
_UNIT_ADVICE = "Give time_unit or --time-unit as s, ms, us or ns."


def resolve_unit(
    path: Path, columns: tuple[np.ndarray, ...], stated_unit: str | None, default_unit: str | None
) -> str:
    """Returns the time unit of a table, given x, y, t and p of its first block.

    Raises:
        ValueError: If rounding has destroyed the times, or their unit is ambiguous.
    """
    x, y, t, p = columns
    if t.dtype.kind == "f" and not np.isfinite(t).all():
        return "us"  # Packing reports the invalid value.
    magnitude = max(t.max().item(), -t.min().item())
    if default_unit in ("s", "ms") and magnitude >= _MIN_EPOCH_US:
        default_unit = None  # No clock reaches this value in either unit.
    if unit := stated_unit or default_unit:
        _check_rounding(t, magnitude, unit)
        return unit

    is_float = t.dtype.kind == "f"
    has_fractions = is_float and bool((t != np.rint(t)).any())
    unit = "ns" if magnitude >= 1e17 else "s" if has_fractions and magnitude < 1e10 else "us"
    _check_rounding(t, magnitude, unit)
    if magnitude >= 1e15:  # Only a count since 1970 is this large.
        return unit
    if (
        # Milliseconds or whole seconds since 1970 resemble microseconds of uptime.
        1e12 <= magnitude < 4e12
        or (1e9 <= magnitude < 4e9 and not has_fractions and len(t) >= 10 and np.ptp(t) <= 1)
        or (has_fractions and 1e10 <= magnitude < _MIN_EPOCH_US)
        or (is_float and not has_fractions and 0 < magnitude < 1000)
    ):
        raise ValueError(f"The unit of its times is ambiguous. {_UNIT_ADVICE} Received: t={t[-1]}")

    t_us = convert_to_microseconds(t, unit)
    t_us = np.rint(t_us - t_us.min().astype(np.float64))
    unit_name = "seconds" if unit == "s" else "microseconds"
    is_too_fast = unit == "us" and _is_too_fast(x, y, t_us, origin=t.min())
    if is_too_fast or _is_too_slow(x, y, t_us, p):
        raise ValueError(
            f"The unit of its times is ambiguous: in {unit_name}, {len(t)} events would last "
            f"{t_us.max() / 1e6:g} s, which is too {'fast' if is_too_fast else 'slow'} for an "
            f"event camera. {_UNIT_ADVICE} Received: t={t.min()} to {t.max()}"
        )
    if len(t) >= _MIN_EVENT_COUNT and (
        t_us.max() > 1000 * len(t) or (has_fractions and not (t_us[:1000] % 1000).any())
    ):
        warnings.warn(
            f"{path}: taking times such as {t[-1]} as {unit_name}, which is slow for an event "
            f"camera. Are they in another unit? {_UNIT_ADVICE}",
            stacklevel=1,
        )
    return unit


def convert_to_microseconds(t: np.ndarray, unit: str) -> np.ndarray:
    """Converts times. Raises `ValueError` if their dtype is too narrow for their magnitude."""
    if t.dtype.kind == "f" and t.dtype.itemsize < 8:
        largest = np.abs(t).max()
        if (resolution := float(np.spacing(largest))) * NANOSECONDS[
            unit
        ] > 1000 * _MAX_RESOLUTION_US:
            raise _make_precision_error(t.dtype.name, resolution, largest)
    if unit == "us":
        return t
    if t.dtype.kind != "f" and unit == "ns":
        return (t.astype(np.int64) + 500) // 1000  # float64 cannot hold nanoseconds since 1970.
    return t.astype(np.float64, copy=False) * (NANOSECONDS[unit] / 1000)


def _check_rounding(t: np.ndarray, magnitude: float, unit: str) -> None:
    """Detects large times that were rounded to about seven digits, whatever their present dtype."""
    if not 1e9 <= magnitude < 2**63:
        return
    is_float32 = t.dtype.kind == "f" and t.dtype.itemsize == 4
    values = t[:: 1 + len(t) // _SAMPLE_COUNT].astype(np.float64)
    decimal_resolution = 10.0 ** (int(np.log10(magnitude)) - 6)
    if not is_float32 and not (values.astype(np.int64) % int(decimal_resolution)).any():
        cause, resolution = (
            "a spreadsheet's number format, such as 1.58916E+15,",
            decimal_resolution,
        )
    elif (values.astype(np.float32) == values).all():
        cause, resolution = "float32", float(np.spacing(np.float32(magnitude)))
    else:
        return
    has_ties = len(np.unique(values)) <= len(values) / 2
    is_coarse = resolution * NANOSECONDS[unit] > 1000 * _MAX_RESOLUTION_US
    # Without a stated unit, seconds since 1970 differ from microseconds only by their short span.
    if (has_ties and (is_coarse or np.ptp(values) < 64 * resolution)) or (is_float32 and is_coarse):
        raise _make_precision_error(cause, resolution, t[-1])


def _make_precision_error(cause: str, resolution: float, value: np.generic) -> ValueError:
    return ValueError(
        f"Its timestamps have lost their precision: {cause} has destroyed them by rounding to "
        f"steps of {resolution:g} or more. Export the original recording again, with times as "
        f"int64, float64 or text with all digits. Received: t={value}"
    )


def _is_too_fast(x: np.ndarray, y: np.ndarray, t: np.ndarray, origin: float = 0) -> bool:
    """Returns whether times since `origin` are implausible as microseconds: a coarser unit."""
    event_count, span = len(t), t.max()
    if event_count < _MIN_EVENT_COUNT or not 0 < span <= 4 * event_count:
        return False
    # A pixel's events are often under 8 ms apart, but its refractory period exceeds 8 µs.
    # Sampling whole rows preserves those intervals.
    rows = y.astype(np.int16) % int(1 + min(event_count // _SAMPLE_COUNT, abs(y.max()) // 8))
    indices = np.flatnonzero(rows == rows[event_count // 2])
    intervals, pixels, _ = _find_pixel_repeats(x[indices], y[indices], t[indices])
    is_short = (intervals > 0) & (intervals <= 8)
    if is_short.sum() >= np.count_nonzero(intervals) / 10 and len(set(pixels[is_short])) >= 16:
        return True

    events_per_us = event_count / span
    events_per_pixel_second = 1e6 * events_per_us / ((float(x.max()) + 1) * (float(y.max()) + 1))
    is_saturated = events_per_pixel_second > 50
    is_brief = origin < span < (10_000 if is_saturated and event_count < 50_000 else 1000)
    if not ((is_brief and events_per_us >= 2) or (is_saturated and events_per_us >= 32)):
        return False
    # Cameras reach such rates only by reading out a row or a column at once.
    x, y, t = (column[:_SAMPLE_COUNT].astype(np.int64) for column in (x, y, t))
    return min(len(np.unique(t << 16 | x)), len(np.unique(t << 16 | y))) > 0.7 * len(t)


def _is_too_slow(x: np.ndarray, y: np.ndarray, t: np.ndarray, p: np.ndarray) -> bool:
    """Returns whether times from zero are implausible as microseconds: a finer unit."""
    if len(t) < _MIN_GRID_EVENT_COUNT or t.max() < (5e6 if len(t) < 10_000 else 1e6):
        return False
    # A microsecond clock written in nanoseconds steps by multiples of 1000, give or take rounding.
    steps = np.diff(t)
    steps = steps[steps != 0]
    tick_steps = np.rint(steps / 1000).astype(np.int64)
    is_on_grid = (tick_steps != 0) & (np.abs(steps - 1000 * tick_steps) <= 2)
    if is_on_grid.sum() >= max(_MIN_GRID_EVENT_COUNT / 2, 0.9 * len(steps)):
        # A coarser period, or one event at each constant step, indicates synthetic microseconds.
        period = np.gcd.reduce(tick_steps[is_on_grid])
        is_clock = (period == 1 or period % 1000 == 0) and (
            np.ptp(tick_steps) > 0 or len(steps) < len(t) / 2
        )
        if is_clock and not _is_too_fast(x, y, np.rint(t / 1000)):
            return True
    # A passing edge repeats a pixel's polarity within a second. Sensor noise is slow, but its
    # polarity alternates or is always ON.
    if t.max() < 100 * len(t):
        return False
    intervals, _, indices = _find_pixel_repeats(x, y, t)
    is_on = p > 0
    return bool(
        len(intervals) >= _MIN_EVENT_COUNT
        and np.median(intervals) > 1e6
        and 0.3 < is_on.mean() < 0.7
        and np.mean(is_on[indices[0]] == is_on[indices[1]]) > 0.7
    )


def _find_pixel_repeats(x: np.ndarray, y: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the interval, pixel key and two indices of each successive pair at one pixel."""
    keys = y.astype(np.int64) << 16 | x.astype(np.int64)
    order = np.lexsort((t, keys))
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(keys[order]) == 0]
    return t[pairs[1]] - t[pairs[0]], keys[pairs[0]], pairs
