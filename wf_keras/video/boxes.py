"""Boxes: `(..., 4)` arrays of x, y, width and height, in pixels from a frame's top left corner."""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    """Returns each box's centre, `(..., 2)`."""
    return boxes[..., :2] + boxes[..., 2:4] / 2


def around(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Makes boxes from their centres and their (width, height)."""
    return np.concatenate(np.broadcast_arrays(points - sizes / 2, sizes), axis=-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    """Returns each box's area, `(...)`."""
    return boxes[..., 2] * boxes[..., 3]


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns the area that boxes share. The leading axes broadcast."""
    near = np.maximum(a[..., :2], b[..., :2])
    far = np.minimum(a[..., :2] + a[..., 2:4], b[..., :2] + b[..., 2:4])
    return np.maximum(far - near, 0).prod(axis=-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns intersection over union. The leading axes broadcast."""
    shared = intersection(a, b)
    return shared / (areas(a) + areas(b) - shared)


def to_crops(boxes: np.ndarray, frame_size: tuple[int, ...]) -> np.ndarray:
    """Returns `(..., 3, 3)` maps from each box's coordinates to its (height, width) frame's."""
    extent = np.array([frame_size[1], frame_size[0]])
    crops = np.zeros((*boxes.shape[:-1], 3, 3))
    crops[..., [0, 1], [0, 1]] = boxes[..., 2:4] / extent
    crops[..., :2, 2] = 2 * centres(boxes) / extent - 1
    crops[..., 2, 2] = 1
    return crops


def window_sums(integral: np.ndarray, height: int, width: int) -> np.ndarray:
    """Sums an image over every box of one size, given its `cv2.integral`. Indexed by [y, x]."""
    rows = integral[height:] - integral[:-height]
    return rows[:, width:] - rows[:, :-width]
