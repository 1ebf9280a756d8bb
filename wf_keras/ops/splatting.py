"""Adding weighted points to a grid with the linear kernel (Eqs. 19–20 of the TNT paper)."""

import itertools
import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor

RUN = 256
"""Points are added in runs of this many, one corner of their cells after another.

A run is long enough to be vectorised, and its cells are still in the cache for the next corner.
"""


def splat(coordinates: Sequence[Tensor], weights: Tensor, size: Sequence[int]) -> Tensor:
    """Shares each point's weight among its nearest cells. Weight outside the grid is dropped.

    Args:
        coordinates: For each axis of the grid, the points' positions in cells, `(batch, n)`. Floats
            are shared between two cells. Integers name one, which halves the work.
        weights: What each point adds, `(batch, n)`, where `n` is a multiple of `RUN`.
        size: The length of each axis.

    Returns:
        A float32 grid, `(batch, *size)`.
    """
    batch, count = ops.shape(weights)
    weights, *coordinates = (
        ops.reshape(each, (batch, count // RUN, 1, RUN)) for each in (weights, *coordinates)
    )
    shared = [keras.backend.is_float_dtype(position.dtype) for position in coordinates]
    # For each axis, whether each corner is the cell below the point (0) or above it (1).
    corners = np.array([*itertools.product(*(range(1 + each) for each in shared))], "float32")

    weightless = ops.equal(weights, 0)
    weights = ops.where(weightless, 0.0, weights)  # They get no gradient, since their cells move.
    cells = ops.reshape(ops.arange(batch, dtype="int32"), (-1, 1, 1, 1))
    for position, length, above in zip(coordinates, size, corners.T[..., None], strict=True):
        cell, share = position, 1.0
        if above.any():
            below = ops.floor(position)
            cell, share = below + above, (position - below) * (2 * above - 1) + (1 - above)
        # Ids out of range raise on TensorFlow, so cells outside get a place but no weight.
        inside = ops.logical_and(cell >= 0, cell < length)
        weights = weights * ops.where(inside, share, 0.0)
        cells = cells * length + ops.cast(ops.where(inside, cell, 0), "int32")
    # Padding is spread out, because adding to one cell again and again is slow.
    cells = ops.where(weightless, np.arange(RUN, dtype="int32") % math.prod(size), cells)
    grid = ops.segment_sum(
        ops.reshape(weights, (-1,)), ops.reshape(cells, (-1,)), batch * math.prod(size)
    )
    return ops.reshape(grid, (batch, *size))
