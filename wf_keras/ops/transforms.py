"""Algebra on 3×3 transforms.

A transform acts on columns (x, y, 1). x and y run from −1 to 1 between a frame's outer edges, with
y downwards, so pixel i of n has its centre at (2i + 1)/n − 1.
"""

from keras import ops

from wf_keras.ops.compilation import Tensor

_TINY = 1e-6


def compose(outer: Tensor, inner: Tensor) -> Tensor:
    """Returns `outer @ inner`, in full float32, which a GPU's matrix product is not."""
    return ops.sum(ops.expand_dims(outer, -1) * ops.expand_dims(inner, -3), axis=-2)


def _adjugate(matrices: Tensor) -> Tensor:
    def shift(rows: int, columns: int) -> Tensor:
        by_row = ops.take(matrices, [(i + rows) % 3 for i in range(3)], axis=-2)
        return ops.take(by_row, [(i + columns) % 3 for i in range(3)], axis=-1)

    return ops.swapaxes(shift(1, 1) * shift(2, 2) - shift(1, 2) * shift(2, 1), -1, -2)


def invert(matrices: Tensor) -> Tensor:
    """Inverts `(..., 3, 3)` matrices in closed form. A singular one gives zeros."""
    adjugate = _adjugate(matrices)
    determinant = ops.sum(matrices[..., :1, :] * ops.swapaxes(adjugate, -1, -2)[..., :1, :], -1)
    return ops.divide_no_nan(adjugate, ops.expand_dims(determinant, -1))


def relative_transform(source: Tensor, target: Tensor) -> Tensor:
    """Given two frame-to-world transforms, maps the target frame's points into the source frame."""
    return compose(invert(source), target)


def pixel_centres(size: int | Tensor) -> Tensor:
    """Returns the coordinates of `size` pixels along one axis."""
    return (2 * ops.cast(ops.arange(size), "float32") + 1) / ops.cast(size, "float32") - 1


def transform_grid(
    matrices: Tensor, height: int | Tensor, width: int | Tensor
) -> tuple[Tensor, Tensor]:
    """Maps every pixel centre of a frame.

    Args:
        matrices: Affine or projective transforms, `(..., 3, 3)`.
        height: Rows of the frame.
        width: Columns of the frame.

    Returns:
        x and y, each `(..., height, width)`. Points beyond the horizon land outside the frame.
    """
    x, y = pixel_centres(width), ops.expand_dims(pixel_centres(height), -1)
    # A matrix and its negative are the same transform: put the frame's centre in front.
    matrices = ops.divide_no_nan(matrices, matrices[..., 2:, 2:])
    u, v, depth = (
        row[..., 0:1] * x + row[..., 1:2] * y + row[..., 2:3] for row in ops.split(matrices, 3, -2)
    )
    in_front = depth > _TINY
    depth = ops.where(in_front, depth, 1.0)
    return ops.where(in_front, u / depth, 2.0), ops.where(in_front, v / depth, 2.0)
