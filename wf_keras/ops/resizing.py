"""Antialiased resizing as matrix products, for ONNX and LiteRT, which cannot run TensorFlow's."""

from keras import ops

from wf_keras.ops.compilation import Tensor


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Gives the values of `keras.ops.image.resize(images, size, antialias=True)`, in float32.

    That function is several times faster on large images, so use it wherever it runs.

    Args:
        images: Integers or floats, `(count, height, width, channels)`.
        size: The new height and width.
    """
    count, height, width, channels = ops.shape(images)
    planes = ops.cast(ops.transpose(images, (0, 3, 1, 2)), "float32")
    planes = ops.reshape(planes, (-1, height, width))
    planes = filtered(planes, triangles(height, size[0]), triangles(width, size[1]))
    return ops.transpose(ops.reshape(planes, (count, channels, *size)), (0, 2, 3, 1))


def filtered(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Mixes rows and columns of `(count, height, width)` planes, by `(old, new)` weights."""
    for weights in (across, down):
        count, rows, columns = ops.shape(planes)
        planes = ops.matmul(ops.reshape(planes, (-1, columns)), weights)
        planes = ops.swapaxes(ops.reshape(planes, (count, rows, weights.shape[1])), 1, 2)
    return planes


def triangles(source: int | Tensor, size: int) -> Tensor:
    """Returns the share of each old pixel in each new one, `(source, size)`."""
    scale = ops.cast(source, "float32") / size
    old, new = (ops.cast(ops.arange(length), "float32") + 0.5 for length in (source, size))
    weights = ops.relu(ops.maximum(scale, 1.0) - ops.abs(old[:, None] - new * scale))
    return weights / ops.sum(weights, axis=0)
