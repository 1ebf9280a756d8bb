"""Camera motion from the pixel matrices of OpenCV, another tracker or a gyroscope."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from wf_keras.layers import checks
from wf_keras.video.motion import Motion, from_steps

_TARGETS = ("world", "next", "previous")


def from_opencv(
    matrices: Iterable[ArrayLike | None], height: int, width: int, to: str = "world"
) -> Motion:
    """Converts matrices that act on pixels (x, y, 1), with (0, 0) the top left pixel's centre.

    Example:

    >>> step = [[1, 0, -16], [0, 1, 0]]  # the scene slides 16 px left: the camera pans right
    >>> motion = from_opencv([step, None], height=48, width=64, to="next")
    >>> motion.transforms[:, 0, 2].tolist(), motion.valid.tolist()
    ([-0.5, 0.0, 0.0], [True, True, False])

    Args:
        matrices: 2×3 or 3×3 each. `None`, which OpenCV returns on failure, or NaN means unknown.
        height: Rows of the frames on which the matrices were measured.
        width: Their columns.
        to: Where a matrix takes a frame's pixels. `"world"`: into one fixed picture, with a matrix
            for every frame. `"next"`: into the next frame, with one matrix fewer than frames, as
            `cv2.estimateAffine2D(points, next_points)` and `cv2.findTransformECC(frame,
            next_frame)` give. `"previous"`: the inverses of those.

    Returns:
        A `Motion`, as from `estimate_motion`: the world is the middle frame, and a step that needs
        an unknown matrix is identity and not valid.
    """
    checks.check_counts(height=height, width=width)
    checks.check_choice("to", to, _TARGETS)
    squares = np.reshape([_square(*entry) for entry in enumerate(matrices)], (-1, 3, 3))
    if to == "world":
        if not len(squares):
            raise ValueError("`matrices` needs a matrix for every frame. Received: none")
        steps = np.linalg.inv(squares[:-1]) @ squares[1:]
    else:
        steps = np.linalg.inv(squares) if to == "next" else squares

    to_pixels = np.array([[width, 0, width - 1], [0, height, height - 1], [0, 0, 2]]) / 2
    steps = np.linalg.inv(to_pixels) @ steps @ to_pixels
    # A homography may have any scale, and a chain of large ones would overflow.
    steps /= np.where(steps[:, 2:, 2:] == 0, 1, steps[:, 2:, 2:])
    valid = np.isfinite(steps).all(axis=(1, 2))
    return from_steps(np.where(valid[:, None, None], steps, np.eye(3)), valid)


def _square(index: int, entry: ArrayLike | None) -> np.ndarray:
    matrix = np.full((3, 3), np.nan) if entry is None else np.asarray(entry, "float64")
    if matrix.shape not in ((2, 3), (3, 3)):
        raise ValueError(
            "Each of `matrices` must be 2×3, 3×3 or None. "
            f"Received: matrices[{index}].shape={matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        return np.full((3, 3), np.nan)
    matrix = np.concatenate([matrix, np.eye(3)[len(matrix) :]])
    if np.linalg.matrix_rank(matrix) < 3:
        raise ValueError(
            "Each of `matrices` must be invertible; use None for an unknown one. "
            f"Received: matrices[{index}]={matrix.tolist()}"
        )
    return matrix
