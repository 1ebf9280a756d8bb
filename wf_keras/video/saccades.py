"""Saccades (§4.1): boxes on one photo by saliency and objectness, in an order that overlaps."""

import cv2
import numpy as np

from wf_keras.video.boxes import iou, window_sums
from wf_keras.video.clip import check_frames, resize_frame
from wf_keras.video.sampling import check_count

SCALES = (0.8, 0.25)
"""The range of a box's side, as a share of the largest that fits in the photo."""
MAX_COUNT = 1024

_WORKING_SIDE = 96
_BOXES_A_SCALE = 4
_SURROUND = 0.2
# Photographers put their subject near the middle.
_CENTRE_PRIOR = 1.5
# The radius of inhibition of return, as a share of a box's side.
_INHIBITION = 0.06


def spectral_residual(image: np.ndarray) -> np.ndarray:
    """Returns Hou and Zhang's (2007) saliency of a `(height, width, channels)` float image."""
    # Mirrored, the image has no seam at its edges for the transform to find salient.
    height, width = image.shape[:2]
    tiled = np.pad(image, ((0, height), (0, width), (0, 0)), "symmetric")
    spectrum = np.fft.fft2(tiled, axes=(0, 1))
    log_amplitude = np.log1p(np.abs(spectrum))
    trend = sum(np.roll(log_amplitude, (y, x), (0, 1)) for y in (-2, 0, 2) for x in (-2, 0, 2)) / 9
    residual = np.fft.ifft2(spectrum * np.exp(-trend), axes=(0, 1))[:height, :width]
    return (np.abs(residual) ** 2).sum(axis=-1).astype(np.float32)


def colour_contrast(lab: np.ndarray) -> np.ndarray:
    """Returns each pixel's distance from the nearest colours on the border, which is background."""
    rim = max(1, min(lab.shape[:2]) // 16)
    is_border = np.ones(lab.shape[:2], bool)
    is_border[rim:-rim, rim:-rim] = False
    border = lab[is_border]
    border = border[:: max(1, len(border) // 128)]
    squares = sum((lab[..., None, c] - border[:, c]) ** 2 for c in range(3))
    # Not the very nearest: the object may touch the border too.
    rank = len(border) // 20
    return np.sqrt(np.partition(squares, rank, axis=-1)[..., rank])


def photo_saliency(photo: np.ndarray) -> np.ndarray:
    """Returns a small map, from 0 to 1, of what is both unusual and unlike the background."""
    scale = _WORKING_SIDE / max(photo.shape[:2])
    height, width = (max(2, round(side * scale)) for side in photo.shape[:2])
    small = resize_frame(photo, (height, width))
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    unusual = cv2.GaussianBlur(spectral_residual(lab), (0, 0), 3) ** 0.25
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in (height, width))
    saliency = unusual * colour_contrast(lab) * np.exp(-_CENTRE_PRIOR * (y[:, None] ** 2 + x**2))
    return saliency / max(saliency.max(), 1e-6)


def _objectness(saliency: np.ndarray, height: int, width: int) -> np.ndarray:
    """Scores every box of one size: an object is salient, and its surroundings are not."""
    rim = max(1, min(height, width) // 4)
    inside = window_sums(cv2.integral(saliency), height, width)
    wider = window_sums(cv2.integral(np.pad(saliency, rim)), height + 2 * rim, width + 2 * rim)
    return inside - _SURROUND * (wider - inside)


def saccade_boxes(photo: np.ndarray, count: int = 64, aspect: float = 1.0) -> np.ndarray:
    """Plans a gaze path over a photo.

    Args:
        photo: uint8 RGB, `(height, width, 3)`.
        count: How many boxes.
        aspect: The boxes' width over their height.

    Returns:
        `(count, 4)` boxes inside the photo: x, y, width and height in pixels. The path begins with
        a box of the largest scale, and neighbours overlap as much as a short search can make them.
    """
    photo = check_frames(np.asarray(photo)[None])[0]
    check_count("count", count)
    if count > MAX_COUNT:
        raise ValueError(f"`count` may be up to {MAX_COUNT}. Received: count={count}")
    saliency = photo_saliency(photo)
    extent, grid = np.array(photo.shape[1::-1]), np.array(saliency.shape[::-1])
    largest = min(extent[1], extent[0] / aspect) * np.array([aspect, 1])
    boxes = []
    scales = np.geomspace(*SCALES, max(min(count, 4), count // _BOXES_A_SCALE))
    for turn, scale in enumerate(scales):
        size = scale * largest
        width, height = np.maximum(1, np.rint(size / extent * grid)).astype(int)
        scores = _objectness(saliency, height, width)
        rows, columns = (np.linspace(0, 1, n) for n in scores.shape)
        y, x = rows[:, None] * (extent[1] - size[1]), columns * (extent[0] - size[0])
        # The faint pull to the centre only decides for a blank photo.
        scores += 1e-3 * (1 - (rows[:, None] - 0.5) ** 2 - (columns - 0.5) ** 2) - scores.min()
        for _ in range(turn, count, len(scales)):
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            boxes.append([x[column], y[row, 0], *size])
            # Inhibition of return: the next box of this scale looks somewhere a little different.
            apart = ((x - x[column]) / size[0]) ** 2 + ((y - y[row]) / size[1]) ** 2
            scores *= 1 - 0.5 * np.exp(-apart / (2 * _INHIBITION**2))
    return by_overlap(np.array(boxes))


def by_overlap(boxes: np.ndarray) -> np.ndarray:
    """Orders boxes for a high sum of IoU between neighbours: greedily, then by 2-opt reversals."""
    count = len(boxes)
    # One more box, which overlaps nothing, ends the path, so that its tail can be reversed too.
    overlap = np.pad(iou(boxes[:, None], boxes), (0, 1))
    path = [int(boxes[:, 2].argmax())]
    unseen = np.ones(count, bool)
    for _ in range(count - 1):
        unseen[path[-1]] = False
        path.append(int(np.where(unseen, overlap[path[-1], :count], -1).argmax()))
    order = np.array([*path, count])
    while True:
        tails, heads = order[:-1], order[1:]
        kept = overlap[tails, heads]
        swapped = overlap[np.ix_(tails, tails)] + overlap[np.ix_(heads, heads)]
        gains = np.triu(swapped - kept - kept[:, None], 2)
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, last] < 1e-9:
            return boxes[order[:-1]]
        order[first + 1 : last + 1] = order[first + 1 : last + 1][::-1]
