"""Measuring how far a model is from equivariance to optical flow (TNT, §4.1)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from wf_keras.layers import checks
from wf_keras.ops.events import event_columns, normalize_time


def add_flow(events: ArrayLike, flow: ArrayLike) -> np.ndarray:
    """Shears an event batch (Eq. 1), so that its last events move by `flow`: x and y in pixels."""
    events = np.array(events, np.float32)
    checks.check_events(events.shape)
    checks.check_shape("flow", np.shape(flow), (2,))
    events[..., :2] += _elapsed(events)[..., None] * np.asarray(flow, np.float32)
    return events


def equivariance_error(
    model: Callable[[Any], Any],
    events: ArrayLike,
    change: ArrayLike,
    shift: tuple[int, int] | None = None,
) -> float:
    """Measures how much of a model's response to a change of flow is not a translation.

    What is compared depends on the model's output:

    - Maps, `(batch, height, width, channels)`: the two maps where they overlap after the shift.
    - Events: how far each moved, less the common shift. Those at the first instant are left out.
    - Anything else, such as probabilities, has no position and is compared as it is.

    Args:
        model: A model, layer or function from an event batch to one tensor.
        events: An event batch.
        change: A flow for `add_flow` to add, or a batch of the same scenes under another motion.
            Only the second also flips polarities and hides edges, as a camera does (§5.6).
        shift: The translation to expect of a map, x and y in its cells; `(0, 0)` tests invariance.
            By default, each window's best.

    Returns:
        The relative error, averaged over windows: 0 for an equivariant model. It is about 1.4 for
        unrelated outputs, and 1 for a layer that returns events as they came.
    """
    events = np.asarray(events, np.float32)
    checks.check_events(events.shape)
    is_batch = np.ndim(change) == 3
    changed = np.asarray(change, np.float32) if is_batch else add_flow(events, change)
    checks.check_shape("change", changed.shape, (len(events), "n", 4))
    before, after = (_outputs(model, batch) for batch in (events, changed))

    if before.shape == events.shape:
        if is_batch:
            raise ValueError(
                "Events can be compared one by one only if `change` is a flow. "
                f"Received: change.shape={changed.shape}"
            )
        windows = zip(after - before, changed - events, _elapsed(events) > 0, strict=True)
        errors = [_ratio(_spread(out[kept]), _spread(into[kept])) for out, into, kept in windows]
    else:
        pairs = list(zip(before, after, strict=True))
        if before.ndim == 4:
            pairs = [
                _overlap(a, b, *(_best_shift(a, b) if shift is None else shift)) for a, b in pairs
            ]
        errors = [_ratio(np.sum((a - b) ** 2), np.sum(a**2 + b**2) / 2) for a, b in pairs]
    return float(np.mean(np.sqrt(errors)))


def _elapsed(events: np.ndarray) -> np.ndarray:
    return ops.convert_to_numpy(normalize_time(*event_columns(events)[2:]))


def _outputs(model: Callable[[Any], Any], events: np.ndarray) -> np.ndarray:
    outputs = ops.cast(model(ops.convert_to_tensor(events)), "float32")
    return ops.convert_to_numpy(outputs).astype(np.float64)


def _ratio(error: float, size: float) -> float:
    return error / size if size else 0.0


def _spread(moves: np.ndarray) -> float:
    return float(moves[:, :2].var(axis=0).sum()) if len(moves) else 0.0


def _best_shift(before: np.ndarray, after: np.ndarray) -> tuple[int, int]:
    """Returns x and y of the peak of two maps' cross-correlation."""
    period = 2 * np.array(before.shape[:2])
    a, b = (np.fft.rfft2(m - m.mean(axis=(0, 1)), period, axes=(0, 1)) for m in (before, after))
    correlation = np.fft.irfft2((b * a.conj()).sum(axis=-1), period)
    peak = np.unravel_index(correlation.argmax(), correlation.shape)
    y, x = (peak + period // 2) % period - period // 2
    return int(x), int(y)


def _overlap(
    before: np.ndarray, after: np.ndarray, x: int, y: int
) -> tuple[np.ndarray, np.ndarray]:
    height, width = before.shape[:2]
    if x % 1 or y % 1 or abs(x) >= width or abs(y) >= height:
        raise ValueError(
            f"`shift` must be whole cells within the {width}×{height} map. Received: shift={x, y}"
        )

    def part(step: int, size: int) -> slice:
        return slice(max(int(step), 0), size + min(int(step), 0))

    return before[part(-y, height), part(-x, width)], after[part(y, height), part(x, width)]
