"""Pooling in world coordinates. Missing samples and padding take no part."""

import functools
from collections.abc import Callable

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.taps import locate_taps, only, read
from wf_keras.ops.warping import gather
from wf_keras.ops.windows import Window, pad_images, unfold_time

_LOWEST = float("-inf")


def world_max_pool(
    features: Tensor, transforms: Tensor, window: Window, interpolation: str = "nearest"
) -> Tensor:
    """Takes each window's maximum, in the coordinates of its middle frame.

    Args:
        features: `(batch, time, height, width, channels)`.
        transforms: Frame to world, `(batch, time, 3, 3)`.
        window: The pool's size, strides and padding.
        interpolation: `"nearest"` or `"bilinear"`.
    """
    # Counting the middle frame twice changes no maximum.
    taps = locate_taps(transforms, features, window.time, interpolation, stand_in=True)
    aligned = (gather(features, only(taps, number)) for number in range(window.time.size))
    peaks = functools.reduce(ops.maximum, aligned)
    return unfold_time(_pool_images(ops.max_pool, peaks, window, _LOWEST), features, window.time)


def world_average_pool(
    features: Tensor, transforms: Tensor, window: Window, interpolation: str = "nearest"
) -> Tensor:
    """Takes each window's mean, in the coordinates of its middle frame. See `world_max_pool`."""
    taps = locate_taps(transforms, features, window.time, interpolation)
    aligned = (read(features, only(taps, number)) for number in range(window.time.size))
    present = ops.cast(ops.logical_not(taps.missing), features.dtype)
    sums = functools.reduce(ops.add, aligned), ops.sum(present, axis=-1, keepdims=True)
    total, count = (_pool_images(ops.average_pool, x, window, fill=0.0) for x in sums)
    return unfold_time(total / count, features, window.time)


def _pool_images(
    pool: Callable[..., Tensor], images: Tensor, window: Window, fill: float
) -> Tensor:
    height, width = window.height, window.width
    if height.is_identity and width.is_identity:
        return images
    return pool(
        pad_images(images, window, fill),
        (height.size, width.size),
        strides=(height.stride, width.stride),
        data_format="channels_last",
    )
