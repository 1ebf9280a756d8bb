"""A contrast-threshold event camera that watches an image under known motion."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from wf_keras.events.recording import EVENT_DTYPE, Recording

Seed = int | Sequence[int] | np.random.Generator | None

THRESHOLD = 0.2
# Light that reaches a pixel even from a black scene. It keeps the logarithm finite.
_BLACK_LEVEL = 0.05
_MAX_PATH = 10_000

# Measured on real N-MNIST recordings, and never tuned on a score.
DIGIT_SENSOR = 34
DIGIT_DURATION = 0.105
DIGIT_DISTANCE = 5.3
DIGIT_EDGE_EVENTS = 5.6


def simulate(
    image: np.ndarray,
    translation: tuple[float, float] = (0.0, 0.0),
    rotation: float = 0.0,
    zoom: float = 1.0,
    *,
    height: int | None = None,
    width: int | None = None,
    duration: float = 0.1,
    threshold: float = THRESHOLD,
    mismatch: float = 0.1,
    seed: Seed = None,
) -> Recording:
    """Records an image that moves at a constant rate.

    A pixel fires whenever its log brightness is `threshold` away from the level at its last event.
    Halfway through the recording the image is upright, at its own scale and centred on the sensor.
    Beyond its borders, its outermost pixels repeat.

    Args:
        image: Grey `(rows, columns)` or RGB `(rows, columns, 3)`; integers from 0 to 255, or
            floats from 0 to 1.
        translation: Displacement over the recording in pixels, x to the right and y downwards.
        rotation: Degrees turned clockwise over the recording, about the image's centre.
        zoom: The image's last size divided by its first.
        height: Sensor height. Defaults to the image's.
        width: Sensor width. Defaults to the image's.
        duration: Length of the recording in seconds.
        threshold: Change in log brightness that fires an event.
        mismatch: Relative spread of the threshold between pixels.
        seed: Seed for each pixel's threshold and its state at the start.
    """
    import cv2  # Here, so that reading events does not wait for it.

    grey = _grey(image)
    height = grey.shape[0] if height is None else height
    width = grey.shape[1] if width is None else width
    positive = {"height": height, "width": width, "zoom": zoom, "duration": duration}
    for name, value in (positive | {"threshold": threshold}).items():
        if not 0 < value < math.inf:
            raise ValueError(f"`{name}` must be a positive number. Received: {name}={value}")
    if not 0 <= mismatch <= 1:
        raise ValueError(f"`mismatch` must be from 0 to 1. Received: mismatch={mismatch}")

    rng = np.random.default_rng(seed)
    sensitivity = np.exp(mismatch * rng.standard_normal(height * width, np.float32)) / threshold
    poses = _poses(grey.shape, (height, width), translation, rotation, zoom)
    views = (
        cv2.warpAffine(grey, pose, (width, height), borderMode=cv2.BORDER_REPLICATE)
        for pose in poses
    )
    signals = (np.log(view.ravel() + _BLACK_LEVEL) * sensitivity for view in views)
    # The camera was on before the recording, so pixels start anywhere between two events.
    start = 2 * rng.random(height * width, np.float32) - 1
    pixel, step, polarity = map(np.concatenate, zip(*_crossings(signals, start), strict=True))

    events = np.empty(len(pixel), EVENT_DTYPE)
    events["y"], events["x"] = np.divmod(pixel, width)
    events["t"] = step * (duration * 1e6 / (len(poses) - 1))
    events["p"] = polarity
    return Recording(events, height, width)


def simulate_digit(digit: np.ndarray, direction: float, seed: Seed = None) -> Recording:
    """Records an MNIST digit as N-MNIST's camera would, but in any direction at a constant speed.

    The digit is dark on a light ground, and crosses the centre of a 34×34 sensor by 5.3 pixels in
    105 ms. A full-contrast edge fires 5.6 events a pixel.

    Args:
        digit: `(28, 28)` or `(28, 28, 1)`, light on dark as in MNIST; 0 to 255, or floats to 1.
        direction: Degrees clockwise from rightwards: 90 is downwards.
        seed: See `simulate`.
    """
    # On average half a threshold of an edge's contrast is left over and fires nothing.
    ink = (1 + _BLACK_LEVEL) * math.exp(-THRESHOLD * (DIGIT_EDGE_EVENTS + 0.5)) - _BLACK_LEVEL
    return simulate(
        np.pad(1 - (1 - ink) * _grey(digit), 1, constant_values=1),
        displacement(DIGIT_DISTANCE, direction),
        height=DIGIT_SENSOR,
        width=DIGIT_SENSOR,
        duration=DIGIT_DURATION,
        seed=seed,
    )


def displacement(distance: float, direction: float) -> tuple[float, float]:
    """Returns x and y of a move of `distance` pixels, `direction` degrees clockwise from right."""
    angle = math.radians(direction)
    return distance * math.cos(angle), distance * math.sin(angle)


def _grey(image: np.ndarray) -> np.ndarray:
    import cv2

    image = np.asarray(image)
    if image.ndim < 2 or image.shape[2:] not in [(), (1,), (3,)] or not image.size:
        raise ValueError(f"An image must be grey or RGB. Received: shape={image.shape}")
    grey = image.astype(np.float32) / (255 if image.dtype.kind in "iu" else 1)
    # Resizing filters overshoot a little, which is no reason to refuse an image.
    if not -0.5 <= grey.min() <= grey.max() <= 1.5:
        raise ValueError(
            "An image must hold integers from 0 to 255 or floats from 0 to 1. "
            f"Received: {image.dtype} from {image.min()} to {image.max()}"
        )
    if grey.shape[2:] == (3,):
        grey = cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
    return grey.reshape(image.shape[:2]).clip(0, 1)


def _poses(
    image_size: tuple[int, ...],
    sensor_size: tuple[int, int],
    translation: tuple[float, float],
    rotation: float,
    zoom: float,
) -> np.ndarray:
    """Returns image-to-sensor matrices `(steps + 1, 2, 3)`, at most about a pixel apart."""
    # As complex numbers x + iy, a turn and a zoom are one product.
    growth, shift = complex(math.log(zoom), math.radians(rotation)), complex(*translation)
    image_centre, centre = (complex(w - 1, h - 1) / 2 for h, w in (image_size, sensor_size))
    path = abs(shift) + abs(growth) * abs(centre)
    if not path <= _MAX_PATH:
        raise ValueError(
            f"No point may move more than {_MAX_PATH:,} pixels in one recording. "
            f"Received: translation={translation}, rotation={rotation}, zoom={zoom}"
        )
    times = np.linspace(-0.5, 0.5, max(math.ceil(path), 1) + 1)
    linear = np.exp(growth * times)
    columns = np.stack([linear, 1j * linear, centre + shift * times - linear * image_centre], -1)
    return np.stack([columns.real, columns.imag], axis=1)


def _crossings(
    signals: Iterator[np.ndarray], start: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields each step's events in order: pixel, time in steps, and polarity.

    Args:
        signals: Every pixel's log brightness in thresholds, taken to be linear between steps.
        start: How far each pixel begins from the level of its last event, from −1 to 1.
    """
    before = next(signals)
    level = before - start
    for step, after in enumerate(signals):
        change = (after - level).astype(np.int32)
        firing = np.flatnonzero(change != 0)
        counts = np.abs(change[firing])
        pixel = np.repeat(firing, counts)
        nth = np.arange(1, len(pixel) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
        polarity = np.sign(change[pixel])
        covered = (level[pixel] - before[pixel]) * polarity + nth
        fraction = covered / np.maximum(np.abs(after[pixel] - before[pixel]), 1e-6)
        # Sixteen bits resolve a step finely enough, and NumPy sorts them in linear time.
        ticks = (fraction.clip(0, 1) * 0xFFFF).astype(np.uint16)
        order = np.argsort(ticks, kind="stable")
        yield pixel[order], step + ticks[order] / 0x10000, polarity[order]
        level[firing] += change[firing]
        before = after
