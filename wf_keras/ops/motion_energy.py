"""Local direction of motion in an event volume, from opponent correlations of its time bins."""

from keras import ops

from wf_keras.ops.compilation import Tensor, compiled

SCALES = (1, 2, 4, 8)
CHANNELS = 6 * len(SCALES)

# A cell with far fewer events than the mean is mostly noise, and is damped.
_QUIET = 0.1


@compiled
def motion_energy(volume: Tensor, *, cell: int) -> Tensor:
    """Returns `(batch, rows, columns, CHANNELS)`. See `layers.MotionEnergy`."""
    _, height, width, _ = volume.shape
    volume = ops.pad(volume, ((0, 0), (0, -height % cell), (0, -width % cell), (0, 0)))
    energies = [_opponent_energy(_pool(volume, scale), cell // scale) for scale in SCALES]
    local = ops.concatenate(energies, axis=-1)
    # A cell's position, from −2 to 2, has about unit variance over the canvas.
    y, x = (4 * (ops.arange(size, dtype="float32") + 0.5) / size - 2 for size in local.shape[1:3])
    return ops.concatenate([local, local * x[:, None], local * y[:, None, None]], axis=-1)


def _opponent_energy(volume: Tensor, cell: int) -> Tensor:
    """How much better each bin matches the next one a pixel onwards than a pixel back."""
    padded = ops.pad(volume, ((0, 0), (0, 1), (0, 1), (0, 0)))
    products = [
        volume[..., :-1] * onwards[..., 1:] - volume[..., 1:] * onwards[..., :-1]
        for onwards in (padded[:, :-1, 1:], padded[:, 1:, :-1])
    ]
    opponent = _pool(ops.stack([ops.sum(product, axis=-1) for product in products], -1), cell)
    energy = _pool(ops.sum(volume * volume, axis=-1, keepdims=True), cell)
    floor = _QUIET * ops.mean(energy, axis=(1, 2), keepdims=True) + 1e-12
    return opponent / (energy + floor)


def _pool(images: Tensor, size: int) -> Tensor:
    return ops.average_pool(images, size, size, data_format="channels_last") if size > 1 else images
