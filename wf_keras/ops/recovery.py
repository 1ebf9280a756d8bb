"""Recovering the scene from events whose flow has been undone.

Such events add up to the scene's derivative along the flow: an edge's polarity flips with the
direction, and an edge parallel to it is missing (TNT, §5.6). Inverting that derivative gives an
image that depends on neither. Events are added up on the pixels' corners, where a 2×2 difference
is centred in every direction.
"""

import numpy as np
from keras import ops

from wf_keras.ops import fourier
from wf_keras.ops.compilation import Tensor, compiled
from wf_keras.ops.events import event_columns, pad_events
from wf_keras.ops.splatting import splat

CHANNELS = ("dark", "bright", "smooth", "count")

# The cost of a unit of contrast anywhere, and the extra cost where no event was seen nearby.
_SPARSITY = 0.004
_SILENT_SPARSITY = 0.06
_SILENCE = 0.1  # Events for each pixel moved.
# The costs of a squared gradient and of a squared value.
_SMOOTHNESS = 0.03
_DECAY = 2e-4
_TINY = 1e-6


def recover_image(
    events: Tensor,
    flow: Tensor,
    height: int,
    width: int,
    channels: tuple[str, ...] = ("dark", "bright", "count"),
    steps: int = 50,
) -> Tensor:
    """Returns images `(batch, height, width, channels)`. See `layers.ImageRecovery`."""
    events, flow = (ops.stop_gradient(ops.cast(x, "float32")) for x in (events, flow))
    on, off = _event_rates(pad_events(events), flow, size=(height, width))
    return _recover(on, off, flow, channels=channels, steps=steps)


def _length(flow: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(flow * flow, axis=1))[:, None, None]


@compiled
def _event_rates(events: Tensor, flow: Tensor, *, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Returns ON and OFF events for each pixel moved, on the pixels' corners."""
    x, y, _, p = event_columns(events)
    plane = ops.cast(p < 0, "int32")
    counts = splat([plane, y + 0.5, x + 0.5], ops.abs(p), (2, size[0] + 1, size[1] + 1))
    distance = ops.maximum(_length(flow), 1.0)
    return counts[:, 0] / distance, counts[:, 1] / distance


@compiled
def _recover(
    on: Tensor, off: Tensor, flow: Tensor, *, channels: tuple[str, ...], steps: int
) -> Tensor:
    direction = flow[:, :, None, None] / ops.maximum(_length(flow), _TINY)[:, None]
    count = _mean_of_four(on + off)
    nearby = _mean_of_four(_mean_of_four(_pad(count)))
    cost = _SPARSITY + _SILENT_SPARSITY * ops.exp(-nearby / _SILENCE)
    # A dark object's leading edge fires OFF, and a bright one's ON.
    solvers = {
        "dark": lambda: _sparse_integral(on - off, direction, cost, steps),
        "bright": lambda: _sparse_integral(off - on, direction, cost, steps),
        "smooth": lambda: _smooth_integral(off - on, direction),
        "count": lambda: count,
    }
    return ops.stack([solvers[name]() for name in channels], axis=-1)


def _pad(images: Tensor) -> Tensor:
    return ops.pad(images, ((0, 0), (1, 1), (1, 1)))


def _mean_of_four(z: Tensor) -> Tensor:
    return (z[:, 1:, 1:] + z[:, :-1, :-1] + z[:, :-1, 1:] + z[:, 1:, :-1]) / 4


def _derivative(z: Tensor, direction: Tensor) -> Tensor:
    """Differences along `direction`, one row and one column fewer than `z`."""
    falling, rising = z[:, 1:, 1:] - z[:, :-1, :-1], z[:, :-1, 1:] - z[:, 1:, :-1]
    dx, dy = direction[:, 0], direction[:, 1]
    return (dx + dy) / 2 * falling + (dx - dy) / 2 * rising


def _sparse_integral(slope: Tensor, direction: Tensor, cost: Tensor, steps: int) -> Tensor:
    """Minimises ½‖derivative(image) − slope‖² + Σ cost · image over images ≥ 0, by FISTA."""
    # The reciprocal of the derivative's largest squared gain.
    rate = 1 / ops.maximum(4 * ops.max(direction * direction, axis=1), 2.0)

    def step(index: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        image, ahead = state
        residual = _derivative(_pad(ahead), direction) - slope
        better = ops.relu(ahead + rate * (_derivative(residual, direction) - cost))
        momentum = 1 - 3 / (ops.cast(index, "float32") + 3)
        return better, better + momentum * (better - image)

    return ops.fori_loop(0, steps, step, (ops.zeros_like(cost), ops.zeros_like(cost)))[0]


def _smooth_integral(slope: Tensor, direction: Tensor) -> Tensor:
    """The Wiener filter: minimises ‖derivative(image) − slope‖² plus both quadratic costs."""
    height, width = (size - 1 for size in slope.shape[1:])
    # A margin keeps one side from leaking into the other. An odd period has no Nyquist term.
    periods = [(size + size // 2 + 1) | 1 for size in (height, width)]
    down, across = map(fourier.frequencies, periods)
    across = across[across >= 0]
    y, x = down[:, None] / 2, across / 2
    gain = 2 * (
        direction[:, 0] * (np.sin(x) * np.cos(y)) + direction[:, 1] * (np.sin(y) * np.cos(x))
    )
    prior = _SMOOTHNESS * 4 * (np.sin(x) ** 2 + np.sin(y) ** 2) + _DECAY
    inverse = gain / (gain * gain + prior) * fourier.half_plane_weights(across)
    real, imaginary = fourier.spectrum(slope, down, across)
    # The derivative multiplies by i · gain, and pixels lie half a step past their corners.
    rows, columns = (ops.arange(size, dtype="float32") + 0.5 for size in (height, width))
    image, _ = fourier.fourier_sum(
        (imaginary * inverse, -real * inverse), ops.outer(rows, down), ops.outer(columns, across)
    )
    return image / (periods[0] * periods[1])


def normalize_contrast(images: Tensor) -> Tensor:
    """Scales each channel so that its marks are about 1, however little of the image they cover."""
    mass, energy = (ops.sum(v, (1, 2), keepdims=True) for v in (ops.abs(images), images * images))
    return images * (mass / ops.maximum(energy, _TINY))


def center_images(images: Tensor) -> Tensor:
    """Shifts images so that the first channel's centre of mass is at the canvas's centre."""
    mass = ops.abs(images[..., 0])
    rows, columns = (_centring_matrix(ops.sum(mass, axis=axis)) for axis in (2, 1))
    planes = ops.matmul(rows, ops.transpose(images, (0, 3, 1, 2)))
    return ops.transpose(ops.matmul(planes, ops.swapaxes(columns, -1, -2)), (0, 2, 3, 1))


def _centring_matrix(profile: Tensor) -> Tensor:
    """Returns the linear interpolation `(batch, 1, n, n)` that centres profiles `(batch, n)`."""
    size = profile.shape[1]
    position = ops.arange(size, dtype="float32") - (size - 1) / 2
    offset = ops.sum(profile * position, axis=1) / ops.maximum(ops.sum(profile, axis=1), _TINY)
    return ops.relu(1 - ops.abs(position[:, None] + offset[:, None, None, None] - position))
