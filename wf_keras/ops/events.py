"""The equations of the TNT paper, on event batches.

An event batch is float32 `(batch, n, 4)`: x, y, t in microseconds, and p, which is 0 for padding.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor, bucket, compiled
from wf_keras.ops.splatting import RUN, splat

POLARITIES = ("signed", "split", "count")

_LEAST_PADDED = 2 * RUN  # Every bucket from here on is a multiple of `RUN`.
_NEVER = 1e30
_OFF_CANVAS = -1e6


def padded_size(count: int | Tensor) -> int | Tensor:
    """Returns the length to which `pad_events` brings a batch."""
    larger = max if isinstance(count, int) else ops.maximum
    return bucket(larger(count, _LEAST_PADDED))


def pad_events(events: Tensor) -> Tensor:
    """Pads a batch to one of a few lengths, because every new length is compiled anew.

    A NumPy array stays one, since JAX would compile even the padding for each length.
    """
    library: Any = np if isinstance(events, np.ndarray) else ops
    events = np.asarray(events, "float32") if library is np else ops.cast(events, "float32")
    batch, count, columns = library.shape(events)
    missing = padded_size(count) - count
    if not isinstance(missing, int):
        # Slower than concatenation, but it makes no copy if nothing turns out to be missing.
        return ops.pad(events, ((0, 0), (0, missing), (0, 0)))
    padding = library.zeros((batch, missing, columns), "float32")
    return library.concatenate([events, padding], axis=1) if missing else events


def event_columns(events: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns x, y, t and p, each `(batch, n)`, with zeros wherever the batch is padding."""
    events = ops.cast(events, "float32")
    p = events[..., 3]
    x, y, t = (ops.where(ops.not_equal(p, 0), events[..., i], 0.0) for i in range(3))
    return x, y, t, p


def normalize_time(t: Tensor, p: Tensor) -> Tensor:
    """Scales times, first event to last, to [0, 1] (Eq. 18). A span of zero gives zeros."""
    is_event = ops.not_equal(p, 0)
    first = ops.min(ops.where(is_event, t, _NEVER), axis=1, keepdims=True)
    span = ops.max(ops.where(is_event, t, -_NEVER), axis=1, keepdims=True) - first
    return ops.where(is_event, t - first, 0.0) / ops.where(span > 0, span, 1.0)


def event_volume(
    events: Tensor,
    height: int,
    width: int,
    bins: int = 9,
    polarity: str = "signed",
    duration: float | None = None,
) -> Tensor:
    """The discretized event volume (Eqs. 18–20). See `layers.EventVolume`."""
    settings: dict[str, Any] = {
        "size": (height, width, bins),
        "polarity": polarity,
        "duration": duration,
    }

    @ops.custom_gradient
    def volume(events: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        # Cameras give whole pixels, which touch two cells and not eight.
        fixed = ops.stop_gradient(events)
        add = functools.partial(_event_volume, fixed, **settings)
        result = _either(_on_whole_pixels(fixed), lambda: add(whole=True), lambda: add(whole=False))

        # The gradient needs all eight even then, to say what a step to the next pixel would do.
        def gradient(*arguments: Tensor, upstream: Tensor | None = None) -> Tensor:
            upstream = arguments[0] if upstream is None else upstream
            return _event_volume_gradient(events, upstream, **settings)

        return result, gradient

    return volume(ops.convert_to_tensor(pad_events(events)))


def _either(
    condition: Tensor, if_true: Callable[[], Tensor], if_false: Callable[[], Tensor]
) -> Tensor:
    """`ops.cond`, but only while tracing: JAX compiles an eager one at every call."""
    try:
        chosen = if_true if bool(condition) else if_false
    except TypeError:
        return ops.cond(condition, if_true, if_false)
    return chosen()


@compiled
def _on_whole_pixels(events: Tensor) -> Tensor:
    x, y, _, _ = event_columns(events)
    return ops.all(ops.logical_and(ops.equal(x, ops.floor(x)), ops.equal(y, ops.floor(y))))


def _add_events(
    events: Tensor,
    *,
    size: tuple[int, int, int],
    polarity: str,
    duration: float | None,
    whole: bool,
) -> Tensor:
    height, width, bins = size
    x, y, t, p = event_columns(events)
    if whole:
        x, y = (ops.cast(ops.clip(each, -1, max(size)), "int32") for each in (x, y))
    t = (bins - 1) * (normalize_time(t, p) if duration is None else t / duration)
    if polarity == "split":
        volume = splat([y, x, ops.cast(p < 0, "int32"), t], ops.abs(p), (height, width, 2, bins))
        return ops.reshape(volume, (-1, height, width, 2 * bins))
    return splat([y, x, t], p if polarity == "signed" else ops.abs(p), size)


_event_volume = compiled(_add_events)


@compiled
def _event_volume_gradient(
    events: Tensor,
    upstream: Tensor,
    *,
    size: tuple[int, int, int],
    polarity: str,
    duration: float | None,
) -> Tensor:
    # Through a nested compiled call, TensorFlow would compile again for every new value.
    volume = functools.partial(_add_events, size=size, polarity=polarity, duration=duration)
    return ops.grad(lambda each: upstream * volume(each, whole=False))(events)


def temporal_normalization(
    events: Tensor, landmark: Tensor, centre: tuple[float, float], time_scale: float
) -> Tensor:
    """The Temporal Normalization Transform (Eq. 13). See `layers.TemporalNormalization`.

    Args:
        events: An event batch.
        landmark: The point that events are centred on, `(batch, 2)` or `(1, 2)`: x and y.
        centre: Where the landmark goes on the new canvas: x and y.
        time_scale: The time given to the last event. The first is at 0.
    """
    moved = _temporal_normalization(
        pad_events(events), ops.cast(landmark, "float32"), centre=centre, time_scale=time_scale
    )
    return moved[:, : ops.shape(events)[1]]


@compiled
def _temporal_normalization(
    events: Tensor, landmark: Tensor, *, centre: tuple[float, float], time_scale: float
) -> Tensor:
    x, y, t, p = event_columns(events)
    scaled = time_scale * normalize_time(t, p)
    started = scaled > 0
    # Guarded before the division, so that the gradient is finite too.
    scaled = ops.where(started, scaled, 1.0)
    x, y = (
        ops.where(
            started, (position - landmark[:, axis, None]) / scaled + centre[axis], _OFF_CANVAS
        )
        for axis, position in enumerate((x, y))
    )
    return ops.stack([x, y, t, p], axis=-1)


def heatmap_centroid(logits: Tensor) -> Tensor:
    """Returns the centroid, x and y in pixels, of the softmax of `(batch, height, width)` maps."""
    logits = ops.cast(logits, "float32")
    heat = ops.exp(logits - ops.stop_gradient(ops.max(logits, axis=(1, 2), keepdims=True)))
    heat = heat / ops.sum(heat, axis=(1, 2), keepdims=True)
    columns, rows = ops.sum(heat, axis=1), ops.sum(heat, axis=2)
    means = [
        ops.sum(mass * ops.cast(ops.arange(ops.shape(mass)[1]), "float32"), axis=1)
        for mass in (columns, rows)
    ]
    return ops.stack(means, axis=-1)
