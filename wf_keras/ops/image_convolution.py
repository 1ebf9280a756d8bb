"""The spatial part of a window, as the 2D convolution that runs fastest for its shape.

TensorFlow's CPU kernels convolve at full speed, but take gradients at a third to a half of it.
"""

from typing import Any

from keras import ops

from wf_keras.ops import winograd
from wf_keras.ops.compilation import Tensor, is_tensorflow_cpu
from wf_keras.ops.windows import Window, pad_images


def conv_images(images: Tensor, kernel: Tensor, window: Window) -> Tensor:
    """Convolves `(count, height, width, channels)` images with a kernel as `Conv2D` has it."""
    axes = window.height, window.width
    ordinary = kernel.shape[2] == images.shape[3] and all(axis.dilation == 1 for axis in axes)
    if not (ordinary and is_tensorflow_cpu() and ops.dtype(images) == "float32"):
        return _direct(images, kernel, window)
    if all(axis.size == 1 for axis in axes):
        return _as_matrix_product(pad_images(images, window), kernel, window)
    if all(axis.keeps_grid for axis in axes):
        return _with_convolved_gradient(images, kernel, window)
    return _with_fewest_products(images, kernel, window)


def _direct(images: Tensor, kernel: Tensor, window: Window) -> Tensor:
    height, width = window.height, window.width
    strides, dilation = (height.stride, width.stride), (height.dilation, width.dilation)
    if (height.keeps_grid and width.keeps_grid) or height.padding == "same":
        return ops.conv(images, kernel, strides, "same", "channels_last", dilation)
    return ops.conv(pad_images(images, window), kernel, strides, "valid", "channels_last", dilation)


def _as_matrix_product(images: Tensor, kernel: Tensor, window: Window) -> Tensor:
    *shape, channels = ops.shape(images)
    pixels = ops.reshape(images, (-1, channels))
    if (window.height.stride, window.width.stride) != (1, 1):
        numbers = ops.reshape(ops.arange(ops.shape(pixels)[0], dtype="int32"), shape)
        numbers = numbers[:, :: window.height.stride, :: window.width.stride]
        pixels, shape = ops.take(pixels, ops.reshape(numbers, (-1,)), axis=0), ops.shape(numbers)
    products = ops.matmul(pixels, ops.reshape(kernel, kernel.shape[2:]))
    return ops.reshape(products, (*shape, kernel.shape[3]))


def _with_fewest_products(images: Tensor, kernel: Tensor, window: Window) -> Tensor:
    height, width = images.shape[1:3]
    if None not in (height, width):
        size = window.height.count(height), window.width.count(width)
        strides = window.height.stride, window.width.stride
        if winograd.pays(tuple(kernel.shape), strides[0], *size):
            return winograd.conv(pad_images(images, window), kernel, strides)
    return _direct(images, kernel, window)


def _with_convolved_gradient(images: Tensor, kernel: Tensor, window: Window) -> Tensor:
    """For a centred window, the images' gradient is a convolution with the turned kernel."""

    @ops.custom_gradient
    def convolve(images: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            turned = ops.swapaxes(ops.flip(kernel, (0, 1)), 2, 3)
            # A graph drops this second convolution, whose value the kernel's gradient never uses.
            for_kernel = ops.grad(lambda k: upstream * _with_fewest_products(images, k, window))
            return _with_fewest_products(upstream, turned, window), for_kernel(kernel)

        return _with_fewest_products(images, kernel, window), gradients

    return convolve(images, kernel)
