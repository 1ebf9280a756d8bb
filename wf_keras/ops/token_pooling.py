"""Pooling a transformer's tokens over a clip: what is there, and what moves how.

Each weighted sum of tokens answers a question, such as "what moves up?", and a linear head learns
which answers matter.
"""

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor

_FRAME_SIDE = 111  # Speeds are in pixels a step, as if the frame were a square of this side.
_NOISE = 0.02  # A pixel's speed, below which it is still.
_STILL = 0.008  # A key frame's mean speed, below which it counts for less.
_LOG_SPEEDS = np.linspace(-2, 2, 6, dtype="float32")


def appearance(tokens: Tensor) -> Tensor:
    """Returns the mean class token and mean patch token, of one length and together of length 1."""
    parts = ops.mean(tokens[:, :, 0], axis=1), ops.mean(tokens[:, :, 1:], axis=(1, 2))
    return ops.concatenate([part / _length(part, 1e-6) for part in parts], axis=-1) * 0.5**0.5


def motion_channels(keys: int, channels: int) -> int:
    """Returns how many numbers `motion` gives for a clip."""
    return 7 * channels + 4 * keys + len(_LOG_SPEEDS) + 1


def motion(patches: Tensor, flow: Tensor, grid: tuple[int, int]) -> Tensor:
    """Describes what moves and how. A still clip gives zeros.

    Args:
        patches: Tokens, `(batch, keys, rows * columns, channels)`.
        flow: From `world_flow`, `(batch, keys, size, size, 2 * steps)`.
        grid: Rows and columns of patches.
    """
    _, keys, count, _ = patches.shape
    velocity = _directions(flow, grid)
    speed = ops.sum(velocity, axis=-1, keepdims=True)
    # Only speed above the frame's mean counts: the rest is noise, and parallax that no warp undoes.
    velocity *= ops.relu(speed - ops.mean(speed, axis=2, keepdims=True)) / (speed + 1e-3)
    shares = velocity / (ops.sum(velocity, axis=(2, 3), keepdims=True) + _STILL * count)
    weights = ops.sum(shares, axis=-1, keepdims=True)

    def sums(weighting: Tensor) -> Tensor:
        return ops.matmul(ops.swapaxes(weighting, 2, 3), patches)

    def mean_where_moving(values: Tensor) -> Tensor:
        total = ops.sum(weights, axis=2, keepdims=True) + 1e-3
        return ops.sum(weights * values, axis=2, keepdims=True) / total

    row = np.arange(count, dtype="float32")[:, None] // grid[1] / grid[0]
    below = ops.convert_to_tensor(row) - mean_where_moving(row)
    below /= ops.sqrt(mean_where_moving(below * below)) + 0.035
    movers = sums(weights)
    later = np.linspace(-1.5, 1.5, keys, dtype="float32")[:, None, None] * (keys > 1)
    log_speed = ops.log(ops.mean(mean_where_moving(speed), axis=(1, 2)) + 1e-3)
    ways = 0.55 * ops.sqrt(ops.sum(shares, axis=2))

    # The gains were chosen by cross-validation on JHMDB's training clips.
    parts = [
        2.4 * _unit(ops.sum(sums(_facing(shares)), axis=1)),  # What moves which way?
        1.4 * _unit(ops.sum(sums(weights * below), axis=1)),  # What is low, and what high?
        3.8 * _unit(ops.mean(ops.max(patches * ops.sqrt(weights), axis=2), axis=1)),
        3.4 * _flat(ops.sum(later * movers, axis=1)) / _length(_flat(ops.sum(movers, axis=1)), 1.0),
        _flat(ways),
        1.3 * ops.exp(-ops.square(log_speed - _LOG_SPEEDS)),
        # Left or right, in one loud number: a few examples find it, and other tasks easily mute it.
        ops.sum(ways[..., :1] - ways[..., 1:2], axis=1),
    ]
    return ops.concatenate(parts, axis=-1)


def _directions(flow: Tensor, grid: tuple[int, int]) -> Tensor:
    """Returns each patch's mean speed right, left, down and up: `(batch, keys, patches, 4)`."""
    _, keys, size, _, channels = flow.shape
    rows, columns = grid
    aspect = np.sqrt([columns / rows, rows / columns], dtype="float32")
    steps = ops.reshape(flow, (-1, size * size, channels // 2, 2))
    x, y = ops.unstack(steps * (aspect * _FRAME_SIDE / 2), axis=-1)
    means = [ops.mean(ops.relu(part - _NOISE), axis=-1) for part in (x, -x, y, -y)]
    planes = ops.matmul(ops.reshape(ops.stack(means, axis=1), (-1, size)), _areas(size, columns))
    planes = ops.swapaxes(ops.reshape(planes, (-1, size, columns)), 1, 2)
    planes = ops.matmul(ops.reshape(planes, (-1, size)), _areas(size, rows))
    planes = ops.transpose(ops.reshape(planes, (-1, 4, columns, rows)), (0, 3, 2, 1))
    return ops.reshape(planes, (-1, keys, rows * columns, 4))


def _areas(pixels: int, cells: int) -> np.ndarray:
    """Returns each pixel's share of each cell, `(pixels, cells)`."""
    covered = np.clip(np.arange(pixels + 1)[:, None] * cells / pixels - np.arange(cells), 0, 1)
    return np.diff(covered, axis=0).astype("float32")


def _facing(shares: Tensor) -> Tensor:
    """Turns right and left into with and against the main motion, so that mirror images agree."""
    right, left, down, up = ops.split(shares, 4, axis=-1)
    rightward = ops.sigmoid(20 * ops.sum(right - left, axis=2, keepdims=True))
    along = rightward * right + (1 - rightward) * left
    return ops.concatenate([along, right + left - along, down, up], axis=-1)


def _flat(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, int(np.prod(x.shape[1:]))))


def _length(x: Tensor, least: float) -> Tensor:
    return ops.sqrt(ops.sum(x * x, axis=-1, keepdims=True) + least)


def _unit(x: Tensor) -> Tensor:
    """Scales to length 1, unless there is next to nothing to scale."""
    return _flat(x) / _length(_flat(x), 1.0)
