"""Optical flow in world coordinates: what still moves once the camera's motion is undone.

The method is Lucas and Kanade's (1981), at every pixel and from coarse to fine.
"""

import functools

from keras import ops

from wf_keras.ops import grey_images
from wf_keras.ops.compilation import Tensor, compiled, is_tensorflow_cpu
from wf_keras.ops.transforms import pixel_centres, relative_transform
from wf_keras.ops.warping import warp

SIZE = 112
"""The side of the flow's grid, whatever the frames' size and shape."""

_LEVELS = (SIZE // 4, SIZE // 2, SIZE)
_STEPS = 2
_WINDOW = 2.5  # for `blur`: a Gaussian of 1.5 pixels
_FLAT = 4.0  # a squared gradient, in grey levels a pixel, below which flow fades to zero


def world_flow(frames: Tensor, transforms: Tensor, *, window: int) -> Tensor:
    """Measures the flow of each step within windows of frames, as the middle frame sees it.

    Args:
        frames: RGB from 0 to 255, `(batch, time, height, width, 3)`.
        transforms: Frame to world, `(batch, time, 3, 3)`.
        window: Frames in a window. Windows do not overlap, and frames left over are unused.

    Returns:
        `(batch, time // window, SIZE, SIZE, 2 * (window - 1))`: x and y of each step in turn, in
        frame coordinates.
    """
    count = frames.shape[1] // window
    windows = [
        ops.reshape(each[:, : count * window], (-1, window, *each.shape[2:]))
        for each in (frames, transforms)
    ]
    if is_tensorflow_cpu():  # One at a time is as fast there, and no batch size compiles again.
        total = ops.shape(windows[0])[0]
        # `map` fails on nothing, so an empty batch gets a blank window.
        extra = [(0, ops.maximum(1 - total, 0))]
        windows = [ops.pad(each, extra + [(0, 0)] * (len(each.shape) - 1)) for each in windows]
        flow = ops.map(lambda one: _window_flow(one[0][None], one[1][None]), windows)[:total]
    else:
        flow = _window_flow(*windows)
    return ops.reshape(flow, (-1, count, SIZE, SIZE, 2 * (window - 1)))


@compiled
def _window_flow(frames: Tensor, transforms: Tensor) -> Tensor:
    window = frames.shape[1]
    grey = grey_images.grey(ops.reshape(frames, (-1, *frames.shape[2:])))
    grey = grey_images.blur(grey, SIZE, 1.4 / SIZE)
    middle = slice((window - 1) // 2, (window + 1) // 2)
    matrices = ops.reshape(relative_transform(transforms, transforms[:, middle]), (-1, 3, 3))
    warped = warp(grey[..., None], matrices, interpolation="bilinear")
    grey, aligned, missing = (ops.reshape(x, (-1, window, SIZE, SIZE)) for x in (grey, *warped))
    # Where a frame saw nothing it shows the middle one, so that no edge appears.
    aligned = ops.where(missing, grey[:, middle], aligned)
    pairs = (ops.reshape(part, (-1, SIZE, SIZE)) for part in (aligned[:, :-1], aligned[:, 1:]))
    flow = ops.reshape(ops.stack(dense_flow(*pairs), axis=1), (-1, 2 * (window - 1), SIZE, SIZE))
    return ops.transpose(flow, (0, 2, 3, 1))


def dense_flow(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """Returns how far each pixel of `(count, SIZE, SIZE)` images moves, in x and in y."""
    flow = [ops.zeros_like(before[:, :1, :1])] * 2
    for size in _LEVELS:
        pair = [before, after] if size == SIZE else _blur_each([before, after], size, 2 / size)
        # As a loop, a level's steps are traced and compiled once.
        step = functools.partial(_refine, *pair)
        flow = ops.fori_loop(0, _STEPS, step, _blur_each(flow, size, 0.0))
    return flow[0], flow[1]


def _blur_each(images: list[Tensor], size: int, detail: float) -> list[Tensor]:
    blurred = grey_images.blur(ops.concatenate(images), size, detail)
    return ops.unstack(ops.reshape(blurred, (len(images), -1, size, size)))


def _refine(first: Tensor, second: Tensor, _: Tensor, flow: list[Tensor]) -> list[Tensor]:
    """Linearises about the flow so far, and solves each window's least squares afresh."""
    (x, y), size = flow, first.shape[-1]
    pixel, centres = 2 / size, pixel_centres(size)
    warped = grey_images.read(second, centres + x, centres[:, None] + y, near_centres=True)
    mean = (first + warped) / 2
    across = _slope(mean)
    down = ops.swapaxes(_slope(ops.swapaxes(mean, 1, 2)), 1, 2)
    change = (across * x + down * y) / pixel + first - warped
    products = [across * across, across * down, down * down, across * change, down * change]
    xx, xy, yy, xt, yt = _blur_each(products, size, _WINDOW * pixel)
    xx, yy = xx + _FLAT, yy + _FLAT
    scale = pixel / (xx * yy - xy * xy)
    return [scale * (yy * xt - xy * yt), scale * (xx * yt - xy * xt)]


def _slope(images: Tensor) -> Tensor:
    """Central differences along the last axis, and zero at its ends."""
    return ops.pad((images[..., 2:] - images[..., :-2]) / 2, [(0, 0), (0, 0), (1, 1)])
