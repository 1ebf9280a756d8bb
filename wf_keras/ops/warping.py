"""Sampling frames at transformed positions.

Sampling has two steps. `locate` finds which pixels to read, which depends on the geometry alone,
so layers of one resolution share it. `gather` reads them.
"""

import itertools
from typing import NamedTuple

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.transforms import transform_grid

INTERPOLATIONS = ("nearest", "bilinear")

Size = tuple[int | Tensor, int | Tensor]


class Samples(NamedTuple):
    """Where each output pixel reads from. Every tensor is `(..., height, width)`."""

    pixels: tuple[Tensor, ...]
    """Flat pixel indices: one tensor for nearest sampling, four for bilinear."""
    shares: tuple[Tensor, ...]
    """The weight of each of those pixels. Nearest sampling has none."""
    missing: Tensor
    """Whether the position is outside its frame."""


def locate(
    matrices: Tensor, frames: Tensor, source_size: Size, size: Size, interpolation: str
) -> Samples:
    """Finds the pixels that a warp reads.

    Args:
        matrices: Maps from output coordinates to source coordinates, `(..., 3, 3)`.
        frames: Which frame of a flat stack each matrix reads from, `(...)`.
        source_size: The height and width of the frames that are read.
        size: The output's height and width.
        interpolation: `"nearest"` or `"bilinear"`.
    """
    x, y = transform_grid(matrices, *size)
    # Written this way round, a NaN is missing too.
    inside = ops.logical_and(ops.abs(x) <= 1, ops.abs(y) <= 1)
    height, width = source_size
    rows = _neighbours(ops.where(inside, y, 0.0), height, interpolation)
    columns = _neighbours(ops.where(inside, x, 0.0), width, interpolation)
    first_row = frames[..., None, None] * height
    corners = list(itertools.product(rows, columns))
    pixels = tuple((first_row + row) * width + column for (row, _), (column, _) in corners)
    shares = () if interpolation == "nearest" else tuple(a * b for (_, a), (_, b) in corners)
    return Samples(pixels, shares, ops.logical_not(inside))


def _neighbours(
    coordinate: Tensor, size: int | Tensor, interpolation: str
) -> list[tuple[Tensor, Tensor]]:
    size = ops.cast(size, "float32")

    # Clamped as a float: LiteRT turns a clamp to 6 into a ReLU6, which it lacks for integers.
    def pixel(index: Tensor) -> Tensor:
        return ops.cast(ops.maximum(ops.minimum(index, size - 1), 0.0), "int32")

    from_edge = (coordinate + 1) * (size / 2)
    if interpolation == "nearest":
        return [(pixel(from_edge), None)]
    below = ops.floor(from_edge - 0.5)
    fraction = from_edge - 0.5 - below
    return [(pixel(below), 1 - fraction), (pixel(below + 1), fraction)]


def gather(frames: Tensor, samples: Samples) -> Tensor:
    """Reads `(..., height, width, channels)` frames. A missing sample reads any pixel."""
    table = ops.reshape(frames, (-1, frames.shape[-1]))
    values = [ops.take(table, pixels, axis=0) for pixels in samples.pixels]
    if samples.shares:
        shares = [ops.cast(ops.expand_dims(share, -1), table.dtype) for share in samples.shares]
        values = [value * share for value, share in zip(values, shares, strict=True)]
    return sum(values[1:], values[0])


def warp(
    frames: Tensor, matrices: Tensor, size: Size | None = None, interpolation: str = "nearest"
) -> tuple[Tensor, Tensor]:
    """Samples each frame at `matrix @ point`.

    Args:
        frames: Float images, `(count, height, width, channels)`.
        matrices: Maps from output coordinates to each frame's coordinates, `(count, 3, 3)`.
        size: The output's height and width. By default, the frames' own.
        interpolation: `"nearest"`, or `"bilinear"`, which gives gradients to the matrices.

    Returns:
        The warped frames, with zeros where a sample is outside its frame, and a boolean
        `(count, height, width)` mask of those samples.
    """
    if interpolation not in INTERPOLATIONS:
        raise ValueError(
            f"`interpolation` must be one of {INTERPOLATIONS}. "
            f"Received: interpolation={interpolation!r}"
        )
    frames = ops.convert_to_tensor(frames)
    count, height, width, _ = ops.shape(frames)
    samples = locate(
        ops.cast(matrices, "float32"),
        ops.arange(count, dtype="int32"),
        (height, width),
        size or (height, width),
        interpolation,
    )
    values = gather(frames, samples)
    zero = ops.cast(0.0, values.dtype)
    return ops.where(ops.expand_dims(samples.missing, -1), zero, values), samples.missing
