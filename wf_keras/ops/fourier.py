"""Fourier sums as plain matrix products, which export where FFTs and complex numbers do not."""

import math

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor

Complex = tuple[Tensor, Tensor]
"""A real and an imaginary part."""


def frequencies(period: float, highest: float = 0.5) -> np.ndarray:
    """Returns a period's harmonics in radians a pixel, within ±`highest` cycles a pixel."""
    count = math.floor(highest * period)
    return (2 * np.pi * np.arange(-count, count + 1) / period).astype("float32")


def half_plane_weights(across: np.ndarray) -> np.ndarray:
    """How often each frequency ≥ 0 occurs in a real image's spectrum, which is symmetric."""
    return np.where(across == 0, 1, 2).astype("float32")


def spectrum(images: Tensor, down: np.ndarray, across: np.ndarray) -> Complex:
    """Transforms real images `(..., rows, columns)` at the given frequencies."""
    rows, columns = (ops.arange(size, dtype="float32") for size in images.shape[-2:])
    return fourier_sum((images, None), ops.outer(-down, rows), ops.outer(-across, columns))


def fourier_sum(values: Complex, row_phases: Tensor, column_phases: Tensor) -> Complex:
    """Returns `exp(i row_phases) @ values @ exp(i column_phases).T`.

    The imaginary part of `values` may be `None`.
    """
    real, imaginary = values
    cos, sin = (ops.swapaxes(wave(column_phases), -1, -2) for wave in (ops.cos, ops.sin))
    a, b = ops.matmul(real, cos), ops.matmul(real, sin)
    if imaginary is not None:
        a, b = a - ops.matmul(imaginary, sin), b + ops.matmul(imaginary, cos)
    cos, sin = ops.cos(row_phases), ops.sin(row_phases)
    return ops.matmul(cos, a) - ops.matmul(sin, b), ops.matmul(cos, b) + ops.matmul(sin, a)
