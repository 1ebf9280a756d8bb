"""Warping NumPy frames. Unlike `ops.warping`, it averages when it shrinks, as pixels need."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from wf_keras.video.boxes import to_crops
from wf_keras.video.clip import resize_frame

# Bilinear sampling aliases little until it shrinks by this much.
_MOST_SHRINK = 1.5


def project(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Applies `(..., 3, 3)` transforms to `(count, 2)` points, giving `(..., count, 2)`."""
    moved = np.column_stack([points, np.ones(len(points))]) @ np.swapaxes(matrices, -1, -2)
    return moved[..., :2] / moved[..., 2:]


def outlines(matrices: np.ndarray) -> np.ndarray:
    """Returns where transforms put a frame's corners, clockwise from top left: `(..., 4, 2)`."""
    return project(matrices, np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]))


def _from_pixels(size: tuple[int, ...]) -> np.ndarray:
    height, width = size[:2]
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def resample(
    frame: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: float = 0
) -> np.ndarray:
    """Samples one frame at `matrix @ point`.

    Args:
        frame: `(height, width)` or `(height, width, 3)`, uint8 or float32.
        matrix: The `(3, 3)` map from output coordinates to the frame's.
        size: The output's height and width.
        fill: The value of samples outside the frame.
    """
    return resampler(frame.shape, matrix, size, fill)(frame)


def resampler(
    shape: tuple[int, ...], matrix: np.ndarray, size: tuple[int, int], fill: float = 0
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns `resample` for all frames of one shape, which then share the geometry's cost."""
    if np.array_equal(matrix, np.eye(3)):
        return functools.partial(resize_frame, size=size)
    part, part_size, all_inside = np.s_[:, :], (shape[0], shape[1]), False
    if np.abs(matrix[2, :2]).sum() < np.abs(matrix[2, 2]):  # No horizon is in view.
        corners = outlines(matrix)
        all_inside = np.abs(corners).max() <= 1
        near, far, part_size = _sampled_part(corners, shape, size)
        part = np.s_[near[1] : far[1], near[0] : far[0]]
        matrix = np.linalg.solve(to_crops(np.concatenate([near, far - near]), shape), matrix)
    in_pixels = np.linalg.solve(_from_pixels(part_size), matrix @ _from_pixels(size))

    def warp(image: np.ndarray, flags: int, border: int) -> np.ndarray:
        flags |= cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, in_pixels, size[::-1], flags=flags, borderMode=border)

    # A constant border would bleed into the outermost half pixel, which is inside the frame.
    outside = None
    if not all_inside:
        outside = warp(np.ones(part_size, np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) == 0

    def apply(frame: np.ndarray) -> np.ndarray:
        values = warp(resize_frame(frame[part], part_size), cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
        if outside is not None:
            values[outside] = fill
        return values

    return apply


def _sampled_part(
    corners: np.ndarray, shape: tuple[int, ...], size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """Returns the near and far corner of the pixels to read, and a size to average them to."""
    extent = np.array(shape[1::-1])
    corners = (corners + 1) / 2 * extent
    across, down = (corners[1] - corners[0]) / size[1], (corners[3] - corners[0]) / size[0]
    shrink = np.maximum(np.hypot(across, down) / _MOST_SHRINK, 1)
    near = np.floor(corners.min(axis=0) - 2 * shrink).clip(0, extent - 1).astype(int)
    far = np.ceil(corners.max(axis=0) + 2 * shrink).clip(near + 1, extent).astype(int)
    width, height = np.ceil((far - near) / shrink).astype(int).tolist()
    return near, far, (height, width)
