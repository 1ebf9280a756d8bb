"""Estimating the one optical flow of a window of events (TNT, Eq. 1), and undoing it.

A flow is `(batch, 2)`: how far the scene moves from the first event to the last, x and y in pixels.
"""

import math

import numpy as np
from keras import ops

from wf_keras.ops import fourier
from wf_keras.ops.compilation import Tensor, compiled
from wf_keras.ops.events import event_columns, normalize_time, pad_events
from wf_keras.ops.splatting import splat

CLOCKS = ("count", "time")

_CLOCK_KNOTS = 64
_SHORT_AXIS = 0.1  # Pixels.
_SLICES = 8
_MAX_CELLS = 256  # Larger sensors are binned, which bounds the cost of the search.
_MAX_FREQUENCY = 0.3  # Cycles a cell.
_CANDIDATES = np.linspace(-1, 1, 17, dtype="float32")
_SHRINK = 4
_FINEST_STEP = 0.3  # Cells.
_SUMMIT = 0.03  # The top share of a grid's range, whose centroid is finer than its step.


def progress(t: Tensor, p: Tensor, clock: str) -> Tensor:
    """Returns how far along the motion each event is, from 0 to 1.

    A scene fires events in proportion to the distance that it moves. So the `"count"` clock, an
    event's rank in time, stays right when the speed changes, which the `"time"` clock does not.
    """
    t = normalize_time(t, p)
    if clock == "time":
        return t
    # Ranks come from a histogram, so that simultaneous events share one whatever their order.
    t = t * (_CLOCK_KNOTS - 1)
    counts = splat([t], ops.abs(p), (_CLOCK_KNOTS,))
    ranks = ops.cumsum(counts, axis=1) - counts / 2
    knot = ops.clip(ops.floor(t), 0, _CLOCK_KNOTS - 2)
    starts = ops.expand_dims(ops.arange(ops.shape(t)[0], dtype="int32"), 1) * _CLOCK_KNOTS
    index = starts + ops.cast(knot, "int32")
    below, above = (ops.take(ops.reshape(ranks, (-1,)), index + i) for i in (0, 1))
    return normalize_time(below + (t - knot) * (above - below), p)


def undo_flow(events: Tensor, flow: Tensor, clock: str = "count") -> Tensor:
    """Moves each event to where its point of the scene is halfway through the motion."""
    moved = _undo_flow(pad_events(events), ops.cast(flow, "float32"), clock=clock)
    return moved[:, : ops.shape(events)[1]]


@compiled
def _undo_flow(events: Tensor, flow: Tensor, *, clock: str) -> Tensor:
    x, y, t, p = event_columns(events)
    late = _from_middle(progress(t, p, clock), p)
    x, y = x - flow[:, :1] * late, y - flow[:, 1:] * late
    return ops.stack([x, y, events[..., 2], p], axis=-1)


def _from_middle(along: Tensor, p: Tensor) -> Tensor:
    return (along - ops.max(along, axis=1, keepdims=True) / 2) * ops.abs(p)


def centroid_flow(events: Tensor, clock: str = "count") -> Tensor:
    """The least-squares drift of the event cloud. It needs the whole object to stay in view."""
    return _centroid_flow(pad_events(events), clock=clock)


@compiled
def _centroid_flow(events: Tensor, *, clock: str) -> Tensor:
    x, y, t, p = event_columns(events)

    def centred(values: Tensor) -> Tensor:
        return (values - _mean(values, ops.abs(p))) * ops.abs(p)

    along = centred(progress(t, p, clock))
    drift = ops.stack([ops.sum(centred(v) * along, axis=1) for v in (x, y)], axis=-1)
    return drift / ops.maximum(ops.sum(along * along, axis=1, keepdims=True), 1e-6)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    total = ops.sum(weights, axis=1, keepdims=True)
    return ops.sum(values * weights, axis=1, keepdims=True) / ops.maximum(total, 1.0)


def along_polarity_axis(events: Tensor, flow: Tensor) -> Tensor:
    """Projects a flow on the line through the centroids of the ON and of the OFF events.

    Signed events add up to the last view minus the first. For an object that stays in view on a
    plain ground, their first moment is therefore parallel to its displacement, whatever its shape
    and path. This settles the direction even for a straight stroke that moves along itself.
    """
    return _along_polarity_axis(pad_events(events), flow)


@compiled
def _along_polarity_axis(events: Tensor, flow: Tensor) -> Tensor:
    x, y, _, p = event_columns(events)
    on, off = ops.relu(p), ops.relu(-p)
    has_both = ops.minimum(ops.sum(on, axis=1) * ops.sum(off, axis=1), 1.0)[:, None]
    axis = has_both * ops.concatenate([_mean(v, on) - _mean(v, off) for v in (x, y)], axis=1)
    along, length = (ops.sum(axis * v, axis=1, keepdims=True) for v in (flow, axis))
    # An axis far shorter than a pixel says nothing, and leaves the flow as it was.
    return (along * axis + _SHORT_AXIS**2 * flow) / (length + _SHORT_AXIS**2)


def contrast_flow(
    events: Tensor, height: int, width: int, max_flow: float, clock: str = "count"
) -> Tensor:
    """The flow that makes the signed event image sharpest once it is undone.

    Cut the window into slices. The squared sum of the slices, each moved back along a flow, is a
    constant plus their cross-correlations, each read at the flow times the slices' lag. In the
    frequency domain two matrix products read those for a whole grid of flows. Each grid is centred
    on the best flow of the last, and is finer and less blurred.
    """
    events = pad_events(ops.stop_gradient(ops.cast(events, "float32")))
    cell = math.ceil(max(height, width) / _MAX_CELLS)
    slices = _slices(events, size=(height, width), cell=cell, clock=clock)
    return cell * _search(slices, reach=max_flow / cell)


@compiled
def _slices(events: Tensor, *, size: tuple[int, int], cell: int, clock: str) -> Tensor:
    x, y, t, p = event_columns(events)
    rows, columns = (math.ceil(pixels / cell) for pixels in size)
    # No event is shared between slices: it would match itself at a flow of zero.
    index = ops.minimum(ops.cast(progress(t, p, clock) * _SLICES, "int32"), _SLICES - 1)
    slices = splat([index, y / cell, x / cell], p, (_SLICES, rows, columns))
    # Saturation keeps a hot pixel, which never moves, from outvoting the scene.
    return ops.tanh(slices / (2.0 * cell**2))


@compiled
def _search(slices: Tensor, *, reach: float) -> Tensor:
    # The period is so long that no shift within reach wraps round.
    down, across = (
        fourier.frequencies(n + min(reach, n), _MAX_FREQUENCY) for n in slices.shape[2:]
    )
    across = across[across >= 0]
    correlations = _cross_spectra(*fourier.spectrum(slices, down, across))
    lags = np.arange(1, _SLICES, dtype="float32")[:, None, None] / _SLICES

    flow = ops.zeros((ops.shape(slices)[0], 2), "float32")
    while True:
        step = reach * float(_CANDIDATES[1] - _CANDIDATES[0])
        blur = np.exp(-np.add.outer(down**2, across**2) * max(step / 2, 0.5) ** 2)
        weights = blur * fourier.half_plane_weights(across)
        xs, ys = (flow[:, i, None, None, None] + reach * _CANDIDATES[:, None] for i in (0, 1))
        contrast, _ = fourier.fourier_sum(
            (correlations[0] * weights, correlations[1] * weights),
            ys * (lags * down),
            xs * (lags * across),
        )
        flow = flow + reach * _peak(ops.sum(contrast, axis=1))
        if step <= _FINEST_STEP:
            return flow
        reach /= _SHRINK


def _cross_spectra(a: Tensor, b: Tensor) -> fourier.Complex:
    """For each lag, sums the slices' spectra `a + ib` times the conjugates of earlier ones."""
    lags = range(1, _SLICES)
    real = [ops.sum(a[:, k:] * a[:, :-k] + b[:, k:] * b[:, :-k], axis=1) for k in lags]
    imaginary = [ops.sum(b[:, k:] * a[:, :-k] - a[:, k:] * b[:, :-k], axis=1) for k in lags]
    return ops.stack(real, axis=1), ops.stack(imaginary, axis=1)


def _peak(contrast: Tensor) -> Tensor:
    """Returns x and y, from −1 to 1, of each grid's summit. A flat grid gives zeros."""
    high, low = (extreme(contrast, axis=(1, 2), keepdims=True) for extreme in (ops.max, ops.min))
    summit = ops.relu(contrast - high + _SUMMIT * (high - low))
    sums = [ops.sum(ops.sum(summit, axis=axis) * _CANDIDATES, axis=1) for axis in (1, 2)]
    return ops.stack(sums, axis=-1) / ops.maximum(ops.sum(summit, axis=(1, 2)), 1e-6)[:, None]
