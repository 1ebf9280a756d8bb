"""Convolution in world coordinates (WorldFeatures, Eqs. 1–3).

The paper warps a copy of the input for each temporal tap and runs a 3D convolution. Here time is
folded into the batch, and the convolutions are 2D.
"""

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.image_convolution import conv_images
from wf_keras.ops.taps import for_frames_of, locate_taps, only, read
from wf_keras.ops.warping import Samples
from wf_keras.ops.windows import Axis, Window, fold_time, middle_frames, unfold_time


def world_conv(
    features: Tensor,
    transforms: Tensor,
    kernel: Tensor,
    missing_kernel: Tensor | None,
    window: Window,
    interpolation: str = "nearest",
) -> Tensor:
    """Convolves each temporal window in the coordinates of its middle frame.

    Args:
        features: `(batch, time, height, width, channels)`.
        transforms: Frame to world, `(batch, time, 3, 3)`.
        kernel: `(time, height, width, channels / groups, filters)`, as `Conv3D` has it.
        missing_kernel: The kernel of the missing-data channel, `(time, height, width, 1, filters)`.
            A window of one frame misses nothing, and takes `None`.
        window: The kernel's size, strides, dilation and padding.
        interpolation: `"nearest"` or `"bilinear"`.
    """
    if missing_kernel is None:
        frames = fold_time(middle_frames(features, window.time))
        return unfold_time(
            conv_images(frames, ops.squeeze(kernel, 0), window), features, window.time
        )
    taps = locate_taps(transforms, features, window.time, interpolation)
    pointwise = window.height.is_identity and window.width.is_identity
    if pointwise and window.time.stride == 1 and kernel.shape[-1] <= features.shape[-1]:
        images = _multiply_then_align(features, kernel, missing_kernel, taps, window)
    else:
        images = _align_then_multiply(features, kernel, missing_kernel, taps, window)
    return unfold_time(images, features, window.time)


def _align_then_multiply(
    features: Tensor, kernel: Tensor, missing_kernel: Tensor, taps: Samples, window: Window
) -> Tensor:
    """The taps become the channels of one image."""
    stack = for_frames_of(ops.shape(features)[2:4], _stack_aligned)(
        taps, fold_time(features), groups=features.shape[-1] // kernel.shape[-2]
    )
    kernel = ops.moveaxis(ops.concatenate([kernel, missing_kernel], axis=-2), 0, 2)
    kernel = ops.reshape(kernel, (*kernel.shape[:2], -1, kernel.shape[-1]))
    return conv_images(stack, kernel, window)


def _stack_aligned(taps: Samples, images: Tensor, *, groups: int) -> Tensor:
    """Returns images of, group by group, each tap's channels and missing-data channel."""
    *shape, count = ops.shape(taps.missing)
    channels = images.shape[-1] // groups + 1
    table = ops.pad(ops.reshape(images, (-1, groups, channels - 1)), [(0, 0), (0, 0), (0, 1)])
    missing = ops.convert_to_tensor(([0.0] * (channels - 1) + [1.0]) * groups, images.dtype)
    stack = read(ops.reshape(table, (-1, groups * channels)), taps, missing)
    if groups > 1:
        stack = ops.swapaxes(ops.reshape(stack, (-1, count, groups, channels)), 1, 2)
    return ops.reshape(stack, (*shape, groups * count * channels))


def _multiply_then_align(
    features: Tensor, kernel: Tensor, missing_kernel: Tensor, taps: Samples, window: Window
) -> Tensor:
    """A 1×1 convolution commutes with sampling, so this samples its narrower output."""
    aligned = []
    for number, part in enumerate(ops.unstack(kernel)):
        product = _multiply_frames(features, part, number, window)
        if not (number == window.time.middle and window.time.keeps_grid):
            product = read(product, only(taps, number), missing_kernel[number, 0, 0, 0])
        aligned.append(product)
    return sum(aligned[1:], aligned[0])


def _multiply_frames(features: Tensor, kernel: Tensor, tap: int, window: Window) -> Tensor:
    """Applies one tap's kernel. Frames that the tap never reads may be left as zeros."""
    batch, length, *frame = ops.shape(features)
    early, late = _unread_frames(window.time, tap, features.shape[1], kernel.shape[-1])
    if not (early or late):
        return conv_images(fold_time(features), kernel, window)
    features = ops.slice(features, (0, early, 0, 0, 0), (batch, length - early - late, *frame))
    products = unfold_time(conv_images(fold_time(features), kernel, window), features)
    return fold_time(ops.pad(products, [(0, 0), (early, late), (0, 0), (0, 0), (0, 0)]))


def _unread_frames(time: Axis, tap: int, length: int | None, filters: int) -> tuple[int, int]:
    """Returns how many frames at each end a tap never reads, if that is worth a copy."""
    if length is None:
        return 0, 0
    first = tap * time.dilation - time.pads(length)[0]
    early, late = max(first, 0), max(length - first - time.count(length), 0)
    kept = length - early - late
    # Copying a value takes about as long as multiplying it by 32 filters.
    return (early, late) if kept > 0 and (early + late) * filters > 32 * kept else (0, 0)
