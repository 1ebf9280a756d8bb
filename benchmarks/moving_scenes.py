"""Clips with known camera motion, filmed from photos, with an object that moves on its own."""

from typing import NamedTuple

import cv2
import numpy as np

HEIGHT, WIDTH = 240, 320
OBJECT_SHARE = 0.2
_OVERSAMPLING = 2  # rendered larger and averaged down, as a sensor does


class Scene(NamedTuple):
    frames: np.ndarray
    """uint8 `(time, HEIGHT, WIDTH, 3)`, unless magnified."""
    steps: np.ndarray
    """`(time − 1, 3, 3)`: pixel matrices from each frame to the one before."""


def _pose(x: float, y: float, angle: float = 0.0, scale: float = 1.0) -> np.ndarray:
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _centre(height: int, width: int) -> np.ndarray:
    return _pose((width - 1) / 2, (height - 1) / 2)


def to_pixels(height: int, width: int) -> np.ndarray:
    """Returns the map from frame coordinates to a frame's pixels."""
    return np.array([[width, 0, width - 1], [0, height, height - 1], [0, 0, 2]]) / 2


def _render(photo: np.ndarray, view: np.ndarray, magnify: int) -> np.ndarray:
    """Films a photo through `view`, which maps between pixels counted from the two centres."""
    scale = max(_OVERSAMPLING, magnify)
    height, width = HEIGHT * scale, WIDTH * scale
    shrink = _pose(0, 0, scale=1 / scale) @ np.linalg.inv(_centre(height, width))
    matrix = _centre(*photo.shape[:2]) @ view @ shrink
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpPerspective(
        photo.astype("float32"), matrix, (width, height), None, flags, cv2.BORDER_REFLECT
    )
    return cv2.resize(large, (WIDTH * magnify, HEIGHT * magnify), interpolation=cv2.INTER_AREA)


def _heading(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def film(
    background: np.ndarray,
    texture: np.ndarray | None,
    rng: np.random.Generator,
    step: float = 6.0,
    time: int = 9,
    noise: float = 3.0,
    skew: float = 0.0,
    tilt: float = 0.0,
    walk: tuple[float, float] = (3.0, 10.0),
    bars: int = 0,
    magnify: int = 1,
) -> Scene:
    """Films a photo with a shaking camera.

    Args:
        background: An RGB photo.
        texture: A photo whose centre is pasted in as a moving rectangle or ellipse, or `None`.
        rng: The source of all randomness.
        step: The mean pan in pixels a frame. Zoom and roll each move the corners about a third as
            far again.
        time: How many frames.
        noise: The standard deviation of sensor noise, in grey levels.
        skew: How far stretch and shear move the corners, in pixels a frame, roughly.
        tilt: The same for perspective.
        walk: The least and most that the object moves against the background, in pixels a frame.
        bars: Black rows at the top and at the bottom.
        magnify: Multiplies the frames' sides. Lengths and steps stay in the usual frame's pixels.
    """
    fit = 0.8 * min(background.shape[0] / HEIGHT, background.shape[1] / WIDTH)
    aspect, round_object = rng.uniform(0.6, 1.6), rng.random() < 0.5
    area = OBJECT_SHARE * HEIGHT * WIDTH * (4 / np.pi if round_object else 1)
    radii = np.sqrt([area * aspect, area / aspect]) / 2
    room = np.array([WIDTH, HEIGHT]) / 2 - radii
    place = rng.uniform(-room, room)
    size = HEIGHT * magnify, WIDTH * magnify
    grid = (np.indices(size)[::-1].transpose(1, 2, 0) - _centre(*size)[:2, 2]) / magnify

    view, frames, steps = np.eye(3), [], []
    for _ in range(time):
        pan = _heading(rng) * step * rng.uniform(0.5, 1.5)
        if np.linalg.norm(view[:2, 2] + pan) > max(25, step):  # stay on the photo
            pan *= -np.sign(pan @ view[:2, 2])
        roll, zoom = rng.normal(0, step / 600, 2)
        move = _pose(pan[0], pan[1], roll, np.exp(zoom))
        move[0, :2] += rng.normal(0, skew / 200, 2)
        move[2, :2] += rng.normal(0, tilt / 200**2, 2)
        view = view @ move
        frame = _render(background, _pose(0, 0, scale=fit) @ view, magnify)
        if texture is not None:
            place = (np.linalg.inv(move) @ [*place, 1])[:2]
            pace = _heading(rng) * rng.uniform(*walk)
            place += np.where(np.abs(place + pace) > room, -np.sign(place) * np.abs(pace), pace)
            radius = np.linalg.norm((grid - place) / radii, 2 if round_object else np.inf, axis=-1)
            cover = np.clip((1 - radius) * radii.min() + 0.5, 0, 1)[..., None]
            frame += cover * (_render(texture, _pose(*-place), magnify) - frame)
        frame = frame * rng.uniform(0.9, 1.1) + rng.uniform(-5, 5)
        frames.append(np.clip(np.rint(rng.normal(frame, noise)), 0, 255).astype("uint8"))
        steps.append(_centre(HEIGHT, WIDTH) @ move @ np.linalg.inv(_centre(HEIGHT, WIDTH)))
    clip = np.stack(frames)
    clip[:, : bars * magnify] = clip[:, (HEIGHT - bars) * magnify :] = 0
    return Scene(clip, np.stack(steps[1:]))


def corner_errors(steps: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns the mean distance, in pixels, between where two matrices put the four corners."""
    corners = np.array([[0, WIDTH - 1] * 2, [0, 0, HEIGHT - 1, HEIGHT - 1], [1] * 4])
    found, right = (moved[:, :2] / moved[:, 2:] for moved in (steps @ corners, truth @ corners))
    return np.linalg.norm(found - right, axis=1).mean(axis=1)
