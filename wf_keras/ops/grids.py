"""What layers do to a clip's grid, as plain data, and the transforms that follow from it.

A step is one of these tuples. Sizes are for time, height and width.

- `("window", size, strides, padding, dilation_rate)`: a sliding window. Negative padding crops.
- `("repeat", factors)`: upsampling.
- `("resize", height, width)`: the same view at another resolution.
- `("slice", start, stop, step)`: some of the frames.
- `("middle", count)`: `count` frames, or as many as before, that all lie in the middle one.
"""

from collections.abc import Sequence
from typing import Any

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.windows import Axis, Length, Window, output_transforms
from wf_keras.ops.wrapping import middle_numbers

Step = tuple[Any, ...]


def follow(
    steps: Sequence[Step], transforms: Tensor, shape: Sequence[Length], time_only: bool = False
) -> Tensor:
    """Returns the exact transforms of the grid after some steps.

    Args:
        steps: In order.
        transforms: Frame to world before them, `(batch, time, 3, 3)`.
        shape: The time, height and width before them.
        time_only: Whether to leave out what they do in space.
    """
    _, height, width = shape
    for kind, *values in steps:
        length = ops.shape(transforms)[1]
        if kind == "window":
            window = Window.of(*values)
            window = Window(window.time, Axis(1), Axis(1)) if time_only else window
            canvas = ops.zeros((0, length, height, width, 0), "float32")
            transforms = output_transforms(transforms, canvas, window)
            height, width = window.height.count(height), window.width.count(width)
        elif kind == "repeat":
            time, rows, columns = values[0]
            frames = ops.arange(length * time, dtype="int32") // time
            transforms = ops.take(transforms, frames, axis=1)
            height, width = height * rows, width * columns
        elif kind == "resize":
            height, width = values
        elif kind == "slice":
            transforms = transforms[:, slice(*values)]
        else:
            transforms = ops.take(transforms, middle_numbers(length, values[0] or length), axis=1)
    return transforms


def keeps_frames(step: Step) -> bool:
    """Tells whether each output frame lies in the input frame of the same number."""
    kind, *values = step
    if kind == "window":
        return Window.of(*values).time.keeps_grid
    return kind == "resize" or (kind == "repeat" and values[0][0] == 1)


def frame_numbers(steps: Sequence[Step], length: int) -> list[int]:
    """Returns the input frame in which each output frame lies."""
    numbers = ops.reshape(ops.arange(length, dtype="int32"), (1, length, 1, 1))
    picked = follow(steps, numbers, (length, 1, 1), time_only=True)
    return ops.convert_to_numpy(picked).ravel().tolist()
