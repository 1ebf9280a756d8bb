"""Synthetic clips in which the camera's and the people's places are known."""

import cv2
import numpy as np

HEIGHT, WIDTH = 120, 160
RED, BLUE = (255, 0, 0), (0, 0, 255)


def texture(height, width, seed=0, grain=2.0):
    noise = cv2.GaussianBlur(
        np.random.default_rng(seed).normal(size=(height, width)), (0, 0), grain
    )
    return np.dstack([(128 + 35 * noise / noise.std()).clip(30, 225).astype(np.uint8)] * 3)


def shaken(count, shake=4, seed=0):
    """Returns frames of a still scene, cut out at whole pixels, and their true transforms."""
    scene = texture(HEIGHT + 2 * shake, WIDTH + 2 * shake, seed)
    offsets = np.random.default_rng(seed).integers(0, 2 * shake + 1, (count, 2))
    transforms = np.tile(np.eye(3), (count, 1, 1))
    transforms[:, :2, 2] = 2 * (offsets - offsets[(count - 1) // 2]) / (WIDTH, HEIGHT)
    return np.stack([scene[y : y + HEIGHT, x : x + WIDTH] for x, y in offsets]), transforms


def walk(count, box, step):
    """Returns the boxes of someone who moves by (x, y) in each frame."""
    return np.array(box, float) + np.arange(count)[:, None] * (*step, 0, 0)


def paint(frames, boxes, colour=RED):
    """Paints a person in each frame whose box is not NaN."""
    for frame, box in zip(frames, boxes, strict=True):
        if not np.isnan(box).any():
            x, y, width, height = np.rint(box).astype(int)
            frame[y : y + height, x : x + width] = colour
    return frames


def find(frame, colour=RED):
    """Returns the box around a painted person, or an empty one."""
    return cv2.boundingRect((np.abs(frame - np.array(colour)).max(axis=-1) < 30).astype(np.uint8))


def detector(frame):
    """Stands in for DETR: finds the red and the blue person."""
    return np.array([(*box, 0.9) for box in (find(frame, BLUE), find(frame, RED)) if box[2]])
