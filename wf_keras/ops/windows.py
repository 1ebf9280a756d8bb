"""Where the windows of a convolution or pool lie, in time and in the world."""

from typing import NamedTuple

from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.transforms import compose

Length = int | Tensor
Padding = str | tuple[tuple[int, int], ...]


class Axis(NamedTuple):
    """How a window slides along one axis."""

    size: int
    stride: int = 1
    dilation: int = 1
    padding: str | tuple[int, int] = "valid"

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def middle(self) -> int:
        """The middle tap; the earlier one for an even size."""
        return (self.size - 1) // 2

    @property
    def is_identity(self) -> bool:
        """Whether each window is one cell, and there is a window for every cell."""
        return self.size == self.stride == 1 and self.padding in ("valid", "same", (0, 0))

    @property
    def keeps_grid(self) -> bool:
        """Whether each window is centred on the cell of the same number, at any input length."""
        half = self.extent // 2
        centred = self.size % 2 == 1 and self.padding in ("same", (half, half))
        return self.is_identity or (self.stride == 1 and centred)

    def pads(self, length: Length) -> tuple[Length, Length]:
        """Returns the padding before and after an input of this length."""
        if not isinstance(self.padding, str):
            return self.padding
        if self.padding == "valid":
            return 0, 0
        total = self.extent - 1 - (0 if self.stride == 1 else (length - 1) % self.stride)
        total = (total + abs(total)) // 2  # max(total, 0), for an int or a tensor
        return total // 2, total - total // 2

    def count(self, length: Length) -> Length:
        """Returns how many windows an input of this length has."""
        before, after = self.pads(length)
        return (length + before + after - self.extent) // self.stride + 1

    def tap(self, number: int, length: Length) -> tuple[Tensor, Tensor]:
        """Returns the cell nearest to one tap of every window, and whether the tap is padding."""
        starts = ops.arange(self.count(length), dtype="int32") * self.stride - self.pads(length)[0]
        cells = starts + number * self.dilation
        nearest = ops.maximum(ops.minimum(cells, length - 1), 0)
        return nearest, ops.not_equal(cells, nearest)

    def grid(self, length: Length) -> tuple[Tensor, Tensor]:
        """Returns the scale and shift that map output coordinates to input coordinates."""
        count, before, length = (
            ops.cast(value, "float32")
            for value in (self.count(length), self.pads(length)[0], length)
        )
        shift = self.stride * (count - 1) + self.extent - 2 * before - length
        return self.stride * count / length, shift / length


_EVERY_FRAME = Axis(1)


class Window(NamedTuple):
    """A window over time, height and width."""

    time: Axis
    height: Axis
    width: Axis

    @classmethod
    def of(
        cls,
        size: tuple[int, ...],
        strides: tuple[int, ...],
        padding: Padding,
        dilation_rate: tuple[int, ...] = (1, 1, 1),
    ) -> Window:
        """Makes a window from the arguments of a Keras layer."""
        paddings = [padding] * 3 if isinstance(padding, str) else padding
        return cls(*map(Axis, size, strides, dilation_rate, paddings, strict=True))  # type: ignore[arg-type]


def output_transforms(transforms: Tensor, features: Tensor, window: Window) -> Tensor:
    """Returns the exact frame-to-world transforms of a layer's output grid."""
    _, length, height, width, _ = ops.shape(features)
    if not window.time.keeps_grid:
        transforms = ops.take(transforms, window.time.tap(window.time.middle, length)[0], axis=1)
    if window.height.keeps_grid and window.width.keeps_grid:
        return transforms
    x_scale, x_shift = window.width.grid(width)
    y_scale, y_shift = window.height.grid(height)
    zero, one = ops.zeros_like(x_scale), ops.ones_like(x_scale)
    grid = ops.stack([x_scale, zero, x_shift, zero, y_scale, y_shift, zero, zero, one])
    return compose(transforms, ops.reshape(grid, (3, 3)))


def middle_frames(features: Tensor, time: Axis) -> Tensor:
    """Returns each window's middle frame, which needs no warp. Padding reads as zero."""
    if time.keeps_grid:
        return features
    frames, padding = time.tap(time.middle, ops.shape(features)[1])
    middle = ops.take(features, frames, axis=1)
    return ops.where(padding[:, None, None, None], ops.cast(0, features.dtype), middle)


def fold_time(features: Tensor) -> Tensor:
    """Reshapes `(batch, time, height, width, channels)` to a batch of images."""
    return ops.reshape(features, (-1, *ops.shape(features)[2:]))


def unfold_time(images: Tensor, like: Tensor, time: Axis = _EVERY_FRAME) -> Tensor:
    """Undoes `fold_time`, for an image from each window along the time of `like`."""
    batch, length = ops.shape(like)[:2]
    return ops.reshape(images, (batch, time.count(length), *ops.shape(images)[1:]))


def pad_images(images: Tensor, window: Window, fill: float = 0.0) -> Tensor:
    """Pads a batch of images for the spatial part of a window."""
    _, height, width, _ = ops.shape(images)
    pads = [window.height.pads(height), window.width.pads(width)]
    if all(isinstance(size, int) and size == 0 for pair in pads for size in pair):
        return images
    return ops.pad(images, [(0, 0), *pads, (0, 0)], constant_values=ops.cast(fill, images.dtype))
