"""OpenCV's two ways to measure camera motion.

The defaults come from `camera_motion.py tune`. RANSAC's threshold is the one with fewest misses.

Each takes uint8 RGB frames and returns pixel matrices from each frame to the one before, with
identity where OpenCV finds nothing.
"""

import contextlib
import itertools

import cv2
import numpy as np

from wf_keras.video.clip import resize_frame

TRACKS_CHOICES: dict[str, list] = {
    "threshold": [0.15, 0.3, 0.5, 0.7, 1.0],
    "window": [11, 15, 21, 31],
    "spacing": [6, 10, 15],
    "corners": [200, 400, 800],
    "quality": [0.0001, 0.001, 0.01],
    "high_pass": [None, 4.0, 8.0, 16.0],
    "round_trip": [None, 0.1, 0.5],
    "levels": [2, 3, 4],
}
ECC_CHOICES: dict[str, list] = {
    "built_in_pyramid": [False, True],
    "epsilon": [1e-1, 1e-2, 1e-3, 1e-4],
    "blur": [1, 3, 5],
    "levels": [3, 4, 5],
    "iterations": [3, 10, 30],
}


def _greys(frames: np.ndarray) -> list[np.ndarray]:
    return [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]


def _without_exposure(grey: np.ndarray, sigma: float) -> np.ndarray:
    """Removes gain and local brightness, which Lucas-Kanade takes for motion."""
    image = grey.astype("float32")
    detail = (image - cv2.GaussianBlur(image, (0, 0), sigma)) * (96 / max(image.std(), 20))
    return np.clip(128.5 + detail, 0, 255).astype("uint8")


def tracks(
    frames: np.ndarray,
    corners: int = 400,
    quality: float = 0.001,
    spacing: int = 10,
    window: int = 15,
    levels: int = 3,
    high_pass: float | None = 8.0,
    round_trip: float | None = 0.5,
    threshold: float = 0.7,
    fit: str = "affine",
) -> np.ndarray:
    """Shi-Tomasi corners, pyramidal Lucas-Kanade with a check backwards, and RANSAC."""
    greys = _greys(frames)
    images = greys if high_pass is None else [_without_exposure(g, high_pass) for g in greys]
    flow = {"winSize": (window, window), "maxLevel": levels}
    steps = np.tile(np.eye(3), (len(frames) - 1, 1, 1))
    for step, (before, after) in zip(steps, itertools.pairwise(images), strict=True):
        points = cv2.goodFeaturesToTrack(after, corners, quality, spacing)
        if points is None:
            continue
        moved, found, _ = cv2.calcOpticalFlowPyrLK(after, before, points, None, **flow)
        kept = found.ravel() == 1
        if round_trip is not None:
            back, _, _ = cv2.calcOpticalFlowPyrLK(before, after, moved, None, **flow)
            kept &= np.linalg.norm(back - points, axis=-1).ravel() < round_trip
        if kept.sum() < 4:
            continue
        estimate = {
            "similarity": cv2.estimateAffinePartial2D,
            "affine": cv2.estimateAffine2D,
            "homography": cv2.findHomography,
        }[fit]
        matrix, _ = estimate(
            points[kept], moved[kept], ransacReprojThreshold=threshold, method=cv2.RANSAC
        )
        if matrix is not None:
            step[: len(matrix)] = matrix
    return steps


def ecc(
    frames: np.ndarray,
    levels: int = 4,
    iterations: int = 10,
    epsilon: float = 1e-2,
    blur: int = 3,
    built_in_pyramid: bool = True,
    fit: str = "affine",
    size: tuple[int, int] | None = None,
) -> np.ndarray:
    """Maximises the enhanced correlation coefficient from coarse to fine, up to `size`."""
    kind, rows = (cv2.MOTION_AFFINE, 2) if fit == "affine" else (cv2.MOTION_HOMOGRAPHY, 3)
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, iterations, epsilon
    pyramids = [[resize_frame(grey, size or grey.shape)] for grey in _greys(frames)]
    for pyramid in pyramids:
        for _ in range(0 if built_in_pyramid else levels - 1):
            pyramid.insert(0, cv2.pyrDown(pyramid[0]))

    def refine(after: np.ndarray, before: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        if not built_in_pyramid:
            return cv2.findTransformECC(after, before, matrix, kind, criteria, None, blur)[1]
        settings = cv2.ECCParameters()
        settings.motionType, settings.criteria = kind, criteria
        settings.nlevels, settings.gaussFiltSize = levels, blur
        return cv2.findTransformECCMultiScale(after, before, matrix, settings)[1]

    steps = np.tile(np.eye(3), (len(frames) - 1, 1, 1))
    for step, pair in zip(steps, itertools.pairwise(pyramids), strict=True):
        for before, after in zip(*pair, strict=True):
            step[:2, 2] *= 2
            step[2, :2] /= 2
            with contextlib.suppress(cv2.error):  # raised when a level does not converge
                step[:rows] = refine(after, before, step[:rows].astype("float32"))
    return steps
