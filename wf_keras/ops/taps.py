"""The moments of each temporal window, as its middle frame sees them.

What a moment lacks is read through a special index, which is far cheaper than masking channels.
"""

from collections.abc import Callable
from typing import Any

from keras import ops, tree

from wf_keras.ops.compilation import Tensor, compiled_for_any_count, traced
from wf_keras.ops.transforms import relative_transform
from wf_keras.ops.warping import Samples, Size, gather, locate
from wf_keras.ops.windows import Axis

_OUTSIDE_FRAME, _OUTSIDE_CLIP = -2, -1  # The rows that `read` appends.
_WORTH_COMPILING = 100 * 100  # Pixels in a frame.


def locate_taps(
    transforms: Tensor, features: Tensor, time: Axis, interpolation: str, stand_in: bool = False
) -> Samples:
    """Finds the pixels that each temporal window reads.

    The result depends on the features' shape alone, so a graph computes it once for all the
    layers of one resolution.

    Args:
        transforms: Frame to world, `(batch, time, 3, 3)`.
        features: `(batch, time, height, width, channels)`.
        time: The temporal window.
        interpolation: `"nearest"` or `"bilinear"`.
        stand_in: Whether what is missing points to the middle frame, for `warping.gather`, and not
            to the rows that `read` appends.

    Returns:
        Tensors of `(batch * windows, height, width, taps)`. Padding in time counts as missing.
    """
    size = tuple(ops.shape(features)[2:4])
    return _locate_taps(
        transforms, size=size, time=time, interpolation=interpolation, stand_in=stand_in
    )


@traced
def _locate_taps(transforms: Tensor, *, size: Size, time: Axis, **options: Any) -> Samples:
    batch, length, _, _ = ops.shape(transforms)
    taps = (time.tap(number, length) for number in range(time.size))
    frames, padding = (ops.stack(column, axis=-1) for column in zip(*taps, strict=True))
    sources = ops.take(transforms, frames, axis=1)
    matrices = relative_transform(sources, sources[:, :, time.middle, None])
    is_middle = ops.equal(ops.arange(time.size), time.middle)[:, None, None]
    matrices = ops.where(is_middle, ops.eye(3, dtype="float32"), matrices)
    frames += ops.arange(batch, dtype="int32")[:, None, None] * length
    return for_frames_of(size, _locate_windows)(
        ops.reshape(matrices, (-1, time.size, 3, 3)),
        ops.reshape(frames, (-1, time.size)),
        ops.tile(padding, (batch, 1)),
        size=size,
        middle=time.middle,
        **options,
    )


def _locate_windows(
    matrices: Tensor,
    frames: Tensor,
    padding: Tensor,
    *,
    size: Size,
    middle: int,
    interpolation: str,
    stand_in: bool,
) -> Samples:
    pixels, shares, outside = locate(matrices, frames, size, size, interpolation)
    padding = padding[..., None, None]
    missing = ops.logical_or(outside, padding)
    if stand_in:
        pixels, shares = tree.map_structure(
            lambda each: ops.where(missing, each[:, middle, None], each), (pixels, shares)
        )
    else:
        filler = ops.cast(ops.where(padding, _OUTSIDE_CLIP, _OUTSIDE_FRAME), "int32")
        pixels = tuple(ops.where(missing, filler, each) for each in pixels)
    samples = Samples(pixels, shares, missing)
    return tree.map_structure(lambda tensor: ops.moveaxis(tensor, 1, -1), samples)


def for_frames_of(size: Size, function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles work on single pixels, if frames are of a known size that repays the wait."""
    pixels = size[0] * size[1]
    large = isinstance(pixels, int) and pixels >= _WORTH_COMPILING
    return compiled_for_any_count(function) if large else function


def only(taps: Samples, number: int) -> Samples:
    """Returns one moment of every window, without the last axis."""
    return tree.map_structure(lambda tensor: tensor[..., number], taps)


def read(features: Tensor, taps: Samples, missing: Tensor | None = None) -> Tensor:
    """Samples features. Outside the clip they are zero, and outside the frame `missing` or zero."""
    table = ops.reshape(features, (-1, features.shape[-1]))
    zero = ops.zeros(table.shape[1:], table.dtype)
    fillers = ops.stack([zero if missing is None else missing, zero])
    return gather(ops.concatenate([table, fillers]), taps)
