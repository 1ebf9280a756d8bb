"""The small, square, grey images on which motion is measured.

They are `(count, size, size)`. Positions and lengths are in frame coordinates.
"""

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor, compiled
from wf_keras.ops.resizing import filtered
from wf_keras.ops.transforms import pixel_centres

SIZE = 120
"""The side of the images that are aligned, whatever the frames' size and shape."""

_LUMA = (0.299, 0.587, 0.114)
_BLUR = 0.6  # in pixels: just enough that resampling moves no edge
_BAR_LEVEL, _BAR_RANGE = 32.0, 4.0  # a black bar is darker and flatter than this, in grey levels
_BAR_RIM = 2  # pixels of picture that a bar darkens through the blur


@compiled
def working_images(frames: Tensor) -> Tensor:
    """Turns `(count, height, width, 3)` RGB frames into grey `(count, SIZE, SIZE)` images."""
    _, height, width, _ = ops.shape(frames)
    images = filtered(grey(frames), working_weights(height, SIZE), working_weights(width, SIZE))
    # A frame with a NaN becomes black, and so unknown.
    return ops.where(ops.isfinite(images), images, 0.0)


def working_weights(source: int | Tensor, size: int) -> Tensor:
    """Returns the weights by which `working_images` resizes one side."""
    return _gaussian(source, size, 2 / size)


def grey(frames: Tensor) -> Tensor:
    """Returns the brightness of RGB frames, as float32 without the last axis."""
    return sum(ops.cast(frames[..., i], "float32") * luma for i, luma in enumerate(_LUMA))


def blur(images: Tensor, size: int, detail: float | Tensor) -> Tensor:
    """Resizes to a square through a Gaussian that hides whatever is smaller than `detail`."""
    _, height, width = ops.shape(images)
    return filtered(images, _gaussian(height, size, detail), _gaussian(width, size, detail))


def _gaussian(source: int | Tensor, size: int, detail: float | Tensor) -> Tensor:
    sigma = _BLUR * ops.maximum(2 / ops.cast(source, "float32"), detail)
    distance = (pixel_centres(source)[:, None] - pixel_centres(size)) / sigma
    # Denormal weights would make the products many times slower.
    bell = ops.exp(-0.5 * ops.minimum(distance * distance, 50.0))
    return bell / ops.sum(bell, axis=0)


def without_bars(images: Tensor) -> tuple[Tensor, Tensor]:
    """Paints the picture's edge over black bars, whose sharp borders would seem a still scene.

    Returns:
        The images, and the pictures' left, top, right and bottom edges: `(4, count, 1, 1)`.
    """
    lines = ops.stack([ops.swapaxes(images, 1, 2), images])
    lightest = ops.max(lines, axis=-1)
    pictured = (lightest > _BAR_LEVEL) | (lightest - ops.min(lines, axis=-1) > _BAR_RANGE)
    index = np.arange(SIZE, dtype="int32")
    # `bars` is their thickness in pixels: (near or far side, x or y, count, 1).
    inwards = np.stack([index, index[::-1]])[:, None, None]
    bars = ops.min(ops.where(pictured, inwards, SIZE // 2), axis=-1, keepdims=True)
    bars = ops.where(bars > 0, bars + _BAR_RIM, 0)
    column, row = ops.unstack(ops.minimum(ops.maximum(index, bars[0]), SIZE - 1 - bars[1]))
    near, far = ops.unstack(ops.cast(bars, "float32") * (2 / SIZE))
    source = row[:, :, None] * SIZE + column[:, None] + _first_pixels(images)
    painted = ops.take(ops.reshape(images, (-1,)), source, axis=0)
    return painted, ops.concatenate([near - 1, 1 - far])[..., None]


def _first_pixels(images: Tensor) -> Tensor:
    count, size, _ = ops.shape(images)
    return ops.arange(count, dtype="int32")[:, None, None] * size * size


def split_position(position: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Returns the pixel at or before each position, and the fraction of the way to the next."""
    pixel = ops.clip(position * (size / 2) + (size - 1) / 2, 0.0, size - 1.001)
    whole = ops.floor(pixel)
    return whole, pixel - whole


def read(images: Tensor, x: Tensor, y: Tensor, near_centres: bool = False) -> Tensor:
    """Samples bilinearly at `(count, m, n)` positions. Those outside read the nearest edge.

    Set `near_centres` if many positions are within rounding of a pixel's centre. XLA may compute
    one twice, and round it up for the index but down for the weights, which errs by a whole pixel.
    The weights are then measured from the pixel that was really read, at some cost in time.
    """
    size = images.shape[-1]
    (left, across), (top, down) = split_position(x, size), split_position(y, size)
    # One gather of four neighbours is faster than four, each of which works out the index again.
    flat = ops.reshape(images, (-1,))
    count = ops.shape(flat)[0] - size - 1
    table = [flat[step : step + count] for step in (0, 1, size, size + 1)]
    if near_centres:
        places = np.indices((size, size), "float32")
        table += [ops.reshape(ops.zeros_like(images) + each, (-1,))[:count] for each in places]
    index = ops.cast(top * size + left, "int32") + _first_pixels(images)
    a, b, c, d, *place = ops.unstack(ops.take(ops.stack(table, axis=-1), index, axis=0), axis=-1)
    if near_centres:
        down, across = down + (top - place[0]), across + (left - place[1])
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return upper + (lower - upper) * down
