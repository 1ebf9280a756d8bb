"""Local evidence of motion: how far each patch of a grey image has moved since the one before.

Patches lie on a fixed square grid. Their pixels are `(pairs, patches, pixels)`, and what is known
of each patch is `(pairs, 1, patches)`. Lengths are in frame coordinates.
"""

from typing import NamedTuple

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.grey_images import SIZE, blur, read, split_position

GRID = 10
CENTRE_Y, CENTRE_X = (2 * np.indices((GRID, GRID), "float32").reshape(2, -1) + 1) / GRID - 1

_TRACKING_SIZE = SIZE // 2
_TRACKING_STRIDES = np.array([6, 3, 1], "int32")
_TRACKING_STEPS = 2
_CORRELATED_PIXELS = 8.0  # blurred pixels are not independent witnesses
_LEAST_NOISE = 0.02  # a variance in grey levels: what is left of rounding to 8 bits


class Shifts(NamedTuple):
    """Each patch's shift, and the symmetric 2×2 precision (inverse covariance) of that shift.

    The precision is low for a blank or badly matched patch, and along a straight edge.
    """

    x: Tensor
    y: Tensor
    xx: Tensor
    xy: Tensor
    yy: Tensor
    correlation: Tensor
    """Of the patch with its match, from −1 to 1."""
    contrast: Tensor
    """The larger standard deviation of the two, in grey levels."""

    @classmethod
    def zeros(cls, pairs: int) -> Tensor:
        """Returns blank fields, stacked as a loop carries them."""
        return ops.zeros((len(cls._fields), pairs, 1, GRID**2), "float32")


class Patches:
    """A square of samples around each grid point, in every image but the first.

    Args:
        images: Consecutive grey images.
        edges: Of their pictures, from `without_bars`.
        stride: Pixels between samples. At 1 the patches tile the image; above, they overlap.
    """

    def __init__(self, images: Tensor, edges: Tensor, stride: int | Tensor = 1) -> None:
        size = images.shape[-1]
        self.side = side = size // GRID
        self.spacing = ops.cast(stride, "float32") * (2 / size)
        self.before, self.edges_before = images[:-1], edges[:, :-1]

        # A rim of two samples serves the derivatives.
        offsets = ops.multiply(np.arange(-2, side + 2, dtype="int32") - side // 2, stride)
        lines = offsets + np.arange(side // 2, size, side, dtype="int32")[:, None]
        pixels = ops.clip(lines, 0, size - 1)
        index = pixels[:, None, :, None] * size + pixels[None, :, None, :]
        self.rimmed = ops.take(ops.reshape(images[1:], (-1, size * size)), index, axis=1)
        positions = (2 * ops.cast(lines[:, 2:-2], "float32") + 1) / size - 1
        self.x, self.y = (
            ops.reshape(ops.broadcast_to(u, (GRID, GRID, side, side)), (GRID**2, side**2))
            for u in (positions[None, :, None, :], positions[:, None, :, None])
        )
        self.inside = self._within(edges[:, 1:], self.x, self.y)
        self.grey = self._neighbours(0, 0)
        self.dx = (self._neighbours(1, 0) - self._neighbours(-1, 0)) / (2 * self.spacing)
        self.dy = (self._neighbours(0, 1) - self._neighbours(0, -1)) / (2 * self.spacing)

    def _neighbours(self, right: int, down: int) -> Tensor:
        rows, columns = (slice(2 + by, 2 + by + self.side) for by in (down, right))
        return ops.reshape(self.rimmed[..., rows, columns], (-1, GRID**2, self.side**2))

    def _within(self, edges: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Leaves out the outermost samples too, which the blur distorts."""
        left, top, right, bottom = ops.unstack(edges)
        room = ops.minimum(ops.minimum(x - left, right - x), ops.minimum(y - top, bottom - y))
        return room > 0.75 * self.spacing

    def interpolation_errors(self) -> list[tuple[Tensor, Tensor]]:
        """Returns, for x and y, the terms in f″ and f‴ of linear interpolation's error."""
        terms = []
        for right, down in ((1, 0), (0, 1)):
            a, b, c, d = (self._neighbours(by * right, by * down) for by in (-2, -1, 1, 2))
            # Differences understate f‴ at the frequencies that the blur lets through.
            terms.append(((b + c) / 2 - self.grey, 1.7 / 6 * ((d - a) / 2 - c + b)))
        return terms

    def as_if_read(self, x: Tensor, y: Tensor, errors: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Gives the patches the errors that `read` makes at (x, y), so that the two cancel.

        Left alone, they shift fine texture by up to 0.02 px, the same way in every patch.
        """
        grey = self.grey
        for position, (second, third) in zip((x, y), errors, strict=True):
            _, t = split_position(position, SIZE)
            grey = grey + t * (1 - t) * (second + (1 - 2 * t) * third)
        return grey

    def compare(
        self, grey: Tensor, match: Tensor, x: Tensor, y: Tensor, pulling: Tensor = True
    ) -> tuple[Shifts, Tensor]:
        """Takes one Gauss-Newton step for each patch, whatever the change of exposure.

        Args:
            grey: The patches' grey levels.
            match: The earlier image's, at (x, y).
            x: Where each sample is now thought to have been.
            y: Likewise.
            pulling: Which samples may move their patch.

        Returns:
            The shifts that remain, and the `(pairs, 1, 1)` gain from `match` to `grey`.
        """
        seen = ops.cast(self.inside & self._within(self.edges_before, x, y), "float32")
        pulling = seen * ops.cast(pulling, "float32")
        level = self.grey[..., :1]  # keeps the squares small, for float32's sake
        columns = seen, seen * (grey - level), seen * (match - level)
        columns = ops.stack([*columns, pulling * self.dx, pulling * self.dy], axis=2)
        # One product gives every sum. Each patch loses its own mean, so light may change unevenly.
        sums = ops.transpose(ops.einsum("bnip,bnjp->bnij", columns, columns), (2, 3, 0, 1))
        count = ops.maximum(sums[0, 0], 1.0)
        moments = sums[1:, 1:] - sums[:1, 1:] * sums[1:, :1] / count
        return _gauss_newton(ops.reshape(moments, (16, -1, 1, GRID**2)), count[:, None])


def _gauss_newton(moments: Tensor, count: Tensor) -> tuple[Shifts, Tensor]:
    """Solves from the 4×4 centred moments of grey (g), match (m), and the gradient (x, y)."""
    gg, gm, gx, gy, _, mm, mx, my, _, _, xx, xy, _, _, _, yy = ops.unstack(moments)
    least = count * _LEAST_NOISE
    spread, match_spread = (ops.sqrt(ops.relu(square) + least) for square in (gg, mm))
    correlation = gm / (spread * match_spread)
    likeness = ops.square(ops.relu(correlation))

    # All patches share one gain, in which those that match have equal say.
    say = (likeness * likeness + 1e-6) / (spread + match_spread)
    gain = ops.sum(say * spread, -1, True) / ops.sum(say * match_spread, -1, True)
    pull_x, pull_y = gx - gain * mx, gy - gain * my
    damping = 0.005 * (xx + yy) + least
    determinant = (xx + damping) * (yy + damping) - xy * xy
    x = ((yy + damping) * pull_x - xy * pull_y) / determinant
    y = ((xx + damping) * pull_y - xy * pull_x) / determinant

    unexplained = ops.maximum(gg + gain * (gain * mm - 2 * gm) - x * pull_x - y * pull_y, least)
    trust = likeness * count / (_CORRELATED_PIXELS * unexplained)
    contrast = ops.maximum(spread, match_spread) / ops.sqrt(count)
    return Shifts(x, y, trust * xx, trust * xy, trust * yy, correlation, contrast), gain


def track(images: Tensor, edges: Tensor) -> Shifts:
    """Follows each patch into the image before, on its own, from coarse to fine."""
    size = _TRACKING_SIZE

    def descend(level: Tensor, fields: Tensor) -> Tensor:
        stride = ops.take(_TRACKING_STRIDES, level, axis=0)
        spacing = ops.cast(stride, "float32") * (2 / size)
        patches = Patches(blur(images, size, spacing), edges, stride)

        def improve(_: Tensor, fields: Tensor) -> Tensor:
            x, y = patches.x + fields[0, :, 0, :, None], patches.y + fields[1, :, 0, :, None]
            step, _ = patches.compare(patches.grey, read(patches.before, x, y), x, y)
            moved = fields[:2] + ops.clip(ops.stack(step[:2]), -spacing, spacing)
            return ops.concatenate([moved, ops.stack(step[2:])])

        return ops.fori_loop(0, _TRACKING_STEPS, improve, fields)

    start = Shifts.zeros(images.shape[0] - 1)
    return Shifts(*ops.unstack(ops.fori_loop(0, len(_TRACKING_STRIDES), descend, start)))
