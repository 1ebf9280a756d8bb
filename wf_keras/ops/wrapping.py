"""Any function across time, in world coordinates (WorldFeatures, Figs. 4 and 8).

Windows that overlap need their frames in different coordinates. So the windows are dealt to as
many copies of the clip as keep them apart, and each output is taken from its window's copy.
"""

from collections.abc import Callable

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.transforms import relative_transform
from wf_keras.ops.warping import warp
from wf_keras.ops.windows import Axis, fold_time, unfold_time

Align = Callable[[Tensor], Tensor]
"""Given a frame number for each frame of a clip, returns the clip in those frames' coordinates."""


def seen_from(
    features: Tensor, transforms: Tensor, targets: Tensor, interpolation: str
) -> tuple[Tensor, Tensor]:
    """Samples each frame on the grid whose frame-to-world transform is the frame's target.

    Returns the features, which are zero where missing, and a mask of those with one channel.
    """
    matrices = ops.reshape(relative_transform(transforms, targets), (-1, 3, 3))
    images, missing = warp(fold_time(features), matrices, interpolation=interpolation)
    return unfold_time(images, features), unfold_time(ops.expand_dims(missing, -1), features)


def by_window(
    function: Callable[[Tensor], Tensor], align: Align, length: int | Tensor, time: Axis
) -> Tensor:
    """Applies a function of clips so that each output sees its window from the middle frame.

    Args:
        function: Maps a batch of clips to another, by windows along `time`.
        align: Makes one copy of the batch.
        length: The clips' length.
        time: The function's temporal window.
    """
    copies = -(-time.extent // time.stride)
    period = copies * time.stride
    frames = ops.arange(length, dtype="int32")
    clips = []
    for copy in range(copies):
        # Each frame's place in its window. The extra period keeps the dividend positive.
        places = (frames + time.pads(length)[0] + period - copy * time.stride) % period
        middles = frames - places + time.middle * time.dilation
        clips.append(align(ops.maximum(ops.minimum(middles, length - 1), 0)))
    outputs = ops.split(function(ops.concatenate(clips)), copies)
    count = ops.shape(outputs[0])[1]
    windows = ops.arange(count, dtype="int32")
    return ops.take(ops.concatenate(outputs, axis=1), windows % copies * count + windows, axis=1)


def middle_numbers(length: int | Tensor, count: int | Tensor) -> Tensor:
    """Returns the number of a clip's middle frame, `count` times."""
    return ops.zeros((count,), "int32") + (length - 1) // 2
