"""Resizing NumPy frames by the weights that `ops.resizing.filtered` takes.

A graph needs dense products, and XLA compiles again for each size. Sparse products need neither,
and are several times as fast on large frames.
"""

import functools
import os
from collections.abc import Callable

import cv2
import numpy as np
from keras import ops
from scipy.sparse import csr_array

from wf_keras.ops.compilation import Tensor
from wf_keras.threads import Threads

Weights = Callable[[int, int], Tensor]
"""Given an old and a new length, returns each old pixel's share of each new one: `(old, new)`."""

_NEGLIGIBLE = 1e-8
_MOST_THREADS = 4  # Each holds a frame as floats.


def frame_filter(
    weights: Weights, old_size: tuple[int, ...], size: tuple[int, int]
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function from a grey or RGB frame to a float32 one. It is safe in threads."""
    down, across = (_sparse(weights, *sides) for sides in zip(old_size, size, strict=True))

    def apply(frame: np.ndarray) -> np.ndarray:
        frame = frame.astype("float32", copy=False)
        for matrix in (down, across):
            mixed = matrix @ frame.reshape(len(frame), -1)
            frame = cv2.transpose(mixed.reshape(-1, *frame.shape[1:]))
        return frame

    return apply


def frame_threads() -> Threads:
    """Returns a pool in which to filter several frames at once."""
    return Threads(min(os.cpu_count() or 1, _MOST_THREADS))


@functools.lru_cache(64)
def _sparse(weights: Weights, old: int, new: int) -> csr_array:
    dense = ops.convert_to_numpy(weights(old, new)).T
    return csr_array(np.where(dense > _NEGLIGIBLE, dense, 0))
