"""Fixation (§4.3): the box around 80% of the temporal-difference saliency."""

import bisect
from collections.abc import Sequence

import cv2
import numpy as np

from wf_keras.video.boxes import window_sums
from wf_keras.video.resampling import resample

SHARE = 0.8
MOST_ZOOM = 4

_WORKING_SIDE = 128
# Seconds over which saliency is pooled, so that the gaze dwells instead of twitching.
_MEMORY = 0.25
# A change counts beyond this many grey levels, plus what this many pixels of misalignment make.
_NOISE, _MISALIGNMENT = 3.0, 0.25
# Squared grey levels. A stray pixel of noise has less, and is no reason to zoom in.
_LEAST_TOTAL = 100.0


def aligned_difference(
    image: np.ndarray, earlier: np.ndarray, transform: np.ndarray, earlier_transform: np.ndarray
) -> np.ndarray:
    """Subtracts from a float32 grey image the earlier one, seen from it: NaN where missing."""
    step = np.linalg.solve(earlier_transform.astype(np.float64), transform)
    return image - resample(earlier, step, image.shape[:2], fill=np.nan)


def motion_saliency(
    images: np.ndarray, times: np.ndarray, worlds: Sequence[np.ndarray], valid: np.ndarray
) -> np.ndarray:
    """Measures the squared change that none of `worlds` explains, pooled over nearby times.

    Args:
        images: Grey float32 `(time, height, width)`, with NaN for missing pixels.
        times: Seconds, `(time,)`.
        worlds: One or more `(time, 3, 3)` frame-to-world transforms. Pooling uses the first.
        valid: `(time,)`: whether a frame can be compared with the one before it.
    """
    instant = np.zeros_like(images)
    for now in np.flatnonzero(valid[1:]) + 1:
        pair = images[now], images[now - 1]
        changes = [_change(pair[0], aligned_difference(*pair, w[now], w[now - 1])) for w in worlds]
        instant[now] = np.nan_to_num(np.min(changes, axis=0)) ** 2

    world = worlds[0].astype(np.float64)
    decay = np.exp(-np.diff(times) / _MEMORY) * valid[1:]
    pooled = -instant
    for order in (np.arange(len(images)), np.arange(len(images))[::-1]):
        memory = np.zeros_like(images[0])
        for before, now in zip([None, *order], order, strict=False):
            if before is not None:
                step = np.linalg.solve(world[before], world[now])
                memory = resample(memory, step, memory.shape) * np.float32(decay[min(before, now)])
            memory = memory + instant[now]
            pooled[now] += memory
    return pooled


def _change(image: np.ndarray, difference: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(difference)
    if not seen.any():
        return difference
    brightness = image + 10
    exposure = np.median(difference[seen] / brightness[seen])
    size = np.abs(cv2.GaussianBlur(difference - exposure * brightness, (3, 3), 0))
    slope = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / 2
    floor = max(_NOISE, 3 * np.median(np.nan_to_num(size[seen])))
    return np.maximum(size - floor - _MISALIGNMENT * slope, 0)


def salient_box(saliency: np.ndarray, aspect: float, share: float = SHARE) -> np.ndarray:
    """Finds the smallest box that holds `share` of a `(height, width)` map.

    The box is `aspect` times as wide as high, until it meets the map's edges. With nothing salient
    it is the whole map.
    """
    height, width = saliency.shape
    integral = cv2.integral(saliency, sdepth=cv2.CV_64F)
    total = integral[-1, -1]
    if total < _LEAST_TOTAL:
        return np.array([0.0, 0, width, height])
    least = min(height, width / aspect) / MOST_ZOOM
    heights = np.geomspace(least, max(height, width / aspect), 64)
    sizes = np.minimum(np.column_stack([heights * aspect, heights]), (width, height))

    def sums(size: np.ndarray) -> np.ndarray:
        return window_sums(integral, max(1, int(size[1])), max(1, int(size[0])))

    fits = bisect.bisect_left(sizes[:-1], share * total, key=lambda size: sums(size).max())
    size, held = sizes[fits], sums(sizes[fits])
    # Where several places hold enough, take the one that is most central among them.
    places = np.argwhere(held >= max(0.99 * held.max(), min(share * total, held.max())))[:, ::-1]
    corner = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
    return np.r_[np.minimum(corner, (width, height) - size), size]


def fixation_boxes(
    frames: np.ndarray,
    times: np.ndarray,
    crops: np.ndarray,
    worlds: Sequence[np.ndarray],
    valid: np.ndarray,
    crop_size: tuple[int, int],
    aspect: float,
) -> np.ndarray:
    """Chooses where to fixate within a crop of each frame.

    Args:
        frames: The full-resolution clip.
        times: Its times.
        crops: `(time, 3, 3)`, from the region that is searched to the frame.
        worlds: Transforms from that region to each world whose motion is not salient.
        valid: Whether a frame can be compared with the one before it.
        crop_size: A height and width in the region's proportions, which the result is measured in.
        aspect: The width over the height of the boxes.

    Returns:
        `(time, 4)` boxes.
    """
    scale = _WORKING_SIDE / max(crop_size)
    height, width = (max(2, round(side * scale)) for side in crop_size)
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(np.float32) for frame in frames)
    images = np.stack(
        [resample(g, crop, (height, width), np.nan) for g, crop in zip(greys, crops, strict=True)]
    )
    unit = np.array([crop_size[1] / width, crop_size[0] / height])
    saliency = motion_saliency(images, times, worlds, valid)
    boxes = [salient_box(moment, aspect * unit[1] / unit[0]) for moment in saliency]
    return np.stack(boxes) * np.tile(unit, 2)
