"""Smooth pursuit (§4.3): from detections on key frames to one person's box in every frame."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from wf_keras.video.boxes import areas, around, centres
from wf_keras.video.clip import Clip, resize_frame
from wf_keras.video.detection import Detector, detect_people

SMOOTHING = 0.1
"""Seconds: the default standard deviation of the window that smooths a track."""

# Some detection must be this sure, or nobody is there.
_SURE = 0.7
# The costs of joining two detections, against a reward of 1 for the most prominent one.
_MOVE_COST, _COLOUR_COST = 0.3, 2.0
_COLOUR_TOLERANCE = 0.3
_FORGIVEN = 0.9
_OFF_CENTRE = 0.5
# Key frames. The person may stay hidden for this many and still be picked up again.
_LONGEST_GAP = 100


class NobodyInView(UserWarning):
    """Pursuit found no person, and used the whole frame."""


def track_person(
    clip: Clip,
    detector: Detector | None = None,
    interval: float = 0.3,
    smoothing: float = SMOOTHING,
) -> np.ndarray | None:
    """Follows the most prominent person through a clip.

    Args:
        clip: The clip.
        detector: Finds people in one frame. By default, `detect_people`.
        interval: Seconds between the key frames that the detector sees.
        smoothing: See `smooth_track`.

    Returns:
        A box for each frame, `(time, 4)`: x, y, width and height in pixels. `None` if there is
        nobody.
    """
    if not interval > 0:
        raise ValueError(f"`interval` must be positive. Received: interval={interval}")
    count = min(math.ceil(clip.duration / interval) + 1, 4 * len(clip.times))
    ticks = np.linspace(clip.times[0], clip.times[-1], count)
    keys = np.unique(np.interp(ticks, clip.times, np.arange(len(clip.times))).round().astype(int))
    found = [_checked((detector or detect_people)(clip.frames[key])) for key in keys]
    detections = np.concatenate(found)
    if not (detections[:, 4] >= _SURE).any():
        return None
    indices = np.repeat(keys, [len(people) for people in found])
    chosen = _best_chain(clip, indices, detections)
    boxes = np.full((len(clip.frames), 4), np.nan)
    boxes[indices[chosen]] = detections[chosen, :4]
    return smooth_track(_interpolated(boxes, clip.times), clip.times, smoothing)


def _checked(detections: ArrayLike) -> np.ndarray:
    people = np.asarray(detections, np.float64)
    if people.size and (people.ndim != 2 or people.shape[1] != 5):
        raise ValueError(
            "A detector must return (people, 5): x, y, width, height and score. "
            f"Received: shape={people.shape}"
        )
    people = people.reshape(-1, 5)
    return people[np.isfinite(people).all(axis=1) & (people[:, 2:] > 0).all(axis=1)]


def _best_chain(clip: Clip, indices: np.ndarray, detections: np.ndarray) -> list[int]:
    """Picks at most one detection a frame, by dynamic programming.

    Sure, large and central detections earn a reward. Jumps in place, size and colour cost, so a
    chain would rather wait for its person than move to another.
    """
    points, sides, times = centres(detections), np.sqrt(areas(detections)), clip.times[indices]
    off_centre = np.square(2 * points / clip.frames.shape[2:0:-1] - 1).sum(axis=1)
    rewards = detections[:, 4] ** 2 * sides * np.exp(-_OFF_CENTRE * off_centre)
    rewards /= rewards.max()
    colours = np.stack(
        [_colours(clip.frames[i], box) for i, box in zip(indices, detections, strict=True)]
    )
    key = np.unique(indices, return_inverse=True)[1]

    totals, previous = rewards.copy(), np.full(len(rewards), -1)
    for now in np.flatnonzero(key):
        past = np.arange(*np.searchsorted(key, [key[now] - _LONGEST_GAP, key[now]]))
        distance = np.linalg.norm(points[past] - points[now], axis=1)
        move = distance / np.sqrt(sides[past] * sides[now]) + abs(np.log(sides[past] / sides[now]))
        unlike = np.sqrt(np.maximum(1 - colours[past] @ colours[now], 0))  # Hellinger's distance.
        cost = _MOVE_COST * move**2 / (times[now] - times[past] + 0.1)
        # The shortest way here is mostly forgiven, or a runner would be lost. A jump to another
        # person still costs, because the shortest way to them is from themselves.
        cost -= _FORGIVEN * cost.min()
        gains = totals[past] - cost - _COLOUR_COST * np.maximum(unlike - _COLOUR_TOLERANCE, 0)
        if gains.max() > 0:
            previous[now] = past[gains.argmax()]
            totals[now] += gains.max()
    chain = [int(totals.argmax())]
    while previous[chain[-1]] >= 0:
        chain.append(previous[chain[-1]])
    return chain


def _colours(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Returns the square root of the colour histogram of a box's middle, where the clothes are."""
    extent = np.array(frame.shape[1::-1])
    near = (box[:2] + 0.2 * box[2:4]).clip(0, extent - 1).astype(int)
    far = (box[:2] + 0.8 * box[2:4]).clip(near + 1, extent).astype(int)
    patch = resize_frame(frame[near[1] : far[1], near[0] : far[0]], (24, 24))
    counts = cv2.calcHist([patch], [0, 1, 2], None, [4] * 3, [0, 256] * 3).ravel()
    return np.sqrt(counts / counts.sum())


def fill_gaps(boxes: ArrayLike, times: np.ndarray) -> np.ndarray | None:
    """Fills in the boxes that are NaN or empty: linearly between others, and held at the ends.

    Returns:
        `(time, 4)` boxes, or `None` if none was known.
    """
    boxes = np.asarray(boxes, np.float64)
    if boxes.shape != (len(times), 4):
        raise ValueError(
            f"`boxes` must hold x, y, width and height for each of {len(times)} frames, with NaN "
            f"where the person is not seen. Received: boxes.shape={boxes.shape}"
        )
    broken = np.isinf(boxes).any(axis=1) | (boxes[:, 2:] < 0).any(axis=1)
    if broken.any():
        raise ValueError(
            "`boxes` must be finite, with no negative width or height. "
            f"Received, for frame {broken.argmax()}: {boxes[broken.argmax()].tolist()}"
        )
    return _interpolated(boxes, times) if _known(boxes).any() else None


def _known(boxes: np.ndarray) -> np.ndarray:
    return ~np.isnan(boxes).any(axis=1) & (areas(boxes) > 0)


def _interpolated(boxes: np.ndarray, times: np.ndarray) -> np.ndarray:
    known = _known(boxes)
    filled = np.column_stack([np.interp(times, times[known], side[known]) for side in boxes.T])
    return np.where(known[:, None], boxes, filled)


def smooth_track(boxes: np.ndarray, times: np.ndarray, smoothing: float = SMOOTHING) -> np.ndarray:
    """Removes jitter from `(time, 4)` boxes by local linear fits, which do not lag a steady walk.

    Args:
        boxes: A box for every frame.
        times: The frames' times.
        smoothing: The standard deviation of each fit's Gaussian window, in seconds.
    """
    if not smoothing >= 0:
        raise ValueError(f"`smoothing` must not be negative. Received: smoothing={smoothing}")
    smooth = np.array(boxes, np.float64)
    for index, time in enumerate(times if smoothing else []):
        near = slice(*np.searchsorted(times, [time - 4 * smoothing, time + 4 * smoothing]))
        lags = (times[near] - time) / smoothing
        roots = np.exp(-(lags**2) / 4)[:, None]
        line = np.linalg.lstsq(roots * np.vander(lags, 2), roots * boxes[near])[0]
        smooth[index] = line[1]
    smooth[:, 2:] = np.maximum(smooth[:, 2:], np.min(boxes[:, 2:], axis=0))
    return smooth


def framed(boxes: np.ndarray, size: tuple[int, int], margin: float = 0.1) -> np.ndarray:
    """Grows boxes about their centres, by `margin` and to the shape of a (height, width) view."""
    shape = np.array(size[::-1])
    zoom = (boxes[:, 2:] / shape).max(axis=1, keepdims=True) * (1 + margin)
    return around(centres(boxes), zoom * shape)
