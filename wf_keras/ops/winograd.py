"""2D convolution in under half the multiplications, by Winograd's minimal filtering down columns.

Correlating r taps with m + r − 1 rows is the transpose of multiplying two polynomials, so m outputs
take m + r − 1 products: evaluate, multiply, interpolate (Lavin and Gray, 2016). Each product here
is an ordinary convolution along a row. A stride deals the rows to that many phases, which shortens
r. The same along rows would cost more in copies than it saves.
"""

import functools
import math

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor

_TILE = 7  # Output rows in a tile. Rounding errors grow quickly beyond it.


def pays(kernel_shape: tuple[int, ...], stride: int, height: int, width: int) -> bool:
    """Whether a CPU saves more than the transforms cost it, for an output of this size."""
    rows, columns, channels, filters = kernel_shape
    taps = math.ceil(rows / stride)
    used = height / (math.ceil(height / _TILE) * _TILE)
    wide = stride * columns * channels >= 192 and filters >= 64
    # The kernel is transformed at every call, so enough pixels must share it.
    return taps in (3, 4) and wide and used >= 0.8 and height * width >= filters / 2


def conv(images: Tensor, kernel: Tensor, strides: tuple[int, int]) -> Tensor:
    """Equals `ops.conv` with valid padding, to about 1e-5 of the output's spread.

    Args:
        images: Float32 `(count, height, width, channels)`. Only `count` may be unknown.
        kernel: `(rows, columns, channels, filters)`.
        strides: Down and across.
    """
    count, height, width, channels = ops.shape(images)
    rows, phases = kernel.shape[0], strides[0]
    taps = math.ceil(rows / phases)
    to_output, from_kernel, from_input = _transforms(_TILE, taps)
    points = len(from_input)
    output_height = (height - rows) // phases + 1
    tiles = math.ceil(output_height / _TILE)

    # Rows past the end feed only taps of zero and outputs that are cut off.
    point, tile, phase = np.ogrid[:points, :tiles, :phases]
    wanted = np.minimum((tile * _TILE + point) * phases + phase, height - 1).astype("int32")
    wanted = wanted[:, None] + height * ops.arange(count, dtype="int32")[:, None, None]
    strips = ops.take(ops.reshape(images, (-1, width * channels)), wanted, axis=0)
    strips = _mix(from_input, strips, (-1, phases, width, channels))
    kernel = ops.pad(kernel, [(0, taps * phases - rows), (0, 0), (0, 0), (0, 0)])
    kernels = _mix(from_kernel, kernel, (phases, *kernel.shape[1:]))

    products = [
        ops.conv(strip, part, (1, strides[1]), "valid", "channels_last")
        for strip, part in zip(ops.unstack(strips), ops.unstack(kernels), strict=True)
    ]
    row_shape = tuple(products[0].shape[2:])
    outputs = _mix(to_output, ops.stack(products), (-1, math.prod(row_shape)))
    outputs = ops.reshape(ops.swapaxes(outputs, 0, 1), (-1, tiles * _TILE, *row_shape))
    return outputs[:, :output_height] if output_height % _TILE else outputs


def _mix(matrix: np.ndarray, parts: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Returns a weighted sum of the equal parts of a tensor for each row of the matrix."""
    mixed = ops.matmul(matrix, ops.reshape(parts, (matrix.shape[1], -1)))
    return ops.reshape(mixed, (len(matrix), *shape))


@functools.cache
def _transforms(outputs: int, taps: int) -> tuple[np.ndarray, ...]:
    """Returns Lavin and Gray's Aᵀ, G and Bᵀ for F(outputs, taps)."""
    count = outputs + taps - 1
    # Near-even angles round the projective line keep the matrices well conditioned.
    slopes = np.tan(np.pi * (np.arange(1, count) / count - 0.5))
    points = np.sign(slopes) * np.abs(slopes) ** 0.7

    def evaluation(terms: int) -> np.ndarray:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(points, terms, increasing=True), at_infinity])

    matrices = evaluation(outputs).T, evaluation(taps), np.linalg.inv(evaluation(count)).T
    return tuple(matrix.astype("float32") for matrix in matrices)
