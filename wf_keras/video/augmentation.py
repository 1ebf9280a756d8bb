"""Augmentations and the paper's comparisons. Each maps a view to a view with the same world."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from wf_keras.video.boxes import around, to_crops
from wf_keras.video.sampling import check_count
from wf_keras.video.view import View

Seed = int | np.random.Generator | None


def resize(view: View, size: tuple[int, int]) -> View:
    """Resizes the frames to (height, width). The transforms do not change."""
    return view.through(np.eye(3), size)


def crop(view: View, box: ArrayLike, size: tuple[int, int] | None = None) -> View:
    """Crops every frame.

    Args:
        view: The view to crop.
        box: x, y, width and height in the view's pixels: `(4,)`, or `(time, 4)` for a moving crop.
        size: The result's height and width. By default, the (first) box's.
    """
    boxes = np.asarray(box, np.float64)
    fits = boxes.shape in ((4,), (len(view.frames), 4))
    if not (fits and np.isfinite(boxes).all() and (boxes[..., 2:] > 0).all()):
        raise ValueError(
            "`box` must be x, y and a positive width and height, once or for each frame. "
            f"Received: box={np.array2string(boxes, threshold=8)}"
        )
    width, height = (max(1, round(side)) for side in boxes.reshape(-1, 4)[0, 2:])
    return view.through(to_crops(boxes, view.frames.shape[1:]), size or (height, width))


def random_crop(
    view: View, size: tuple[int, int] | None = None, least: float = 0.7, seed: Seed = None
) -> View:
    """Crops all frames alike, to between `least` and all of each side, and resizes to `size`."""
    if not 0 < least <= 1:
        raise ValueError(f"`least` must be in (0, 1]. Received: least={least}")
    random = np.random.default_rng(seed)
    scale = random.uniform(least, 1)
    return view.through(_windows(random.uniform(-1, 1, 2) * (1 - scale), np.array(scale)), size)


def flip(view: View) -> View:
    """Mirrors the frames left to right."""
    return view.through(np.diag([-1.0, 1, 1]))


def take(view: View, indices: ArrayLike) -> View:
    """Samples in time: keeps the frames at `indices`, in that order, repeats allowed."""
    chosen, count = np.asarray(indices), len(view.frames)
    is_list = chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu"
    if not (is_list and 0 <= chosen.min() <= chosen.max() < count):
        raise ValueError(
            f"`indices` must be a list of integers from 0 to {count - 1}. "
            f"Received: indices={np.array2string(chosen, threshold=8)}"
        )
    # A longer step is known only if every step within it is.
    shots = np.cumsum(~view.valid)[chosen]
    return View(
        view.frames[chosen],
        view.transforms[chosen],
        view.crops[chosen],
        view.indices[chosen],
        np.diff(shots, prepend=shots[0]) == 0,
        None if view.person is None else view.person[chosen],
    )


def to_length(view: View, length: int) -> View:
    """Gives exactly `length` frames, evenly spread: some are skipped, or each is held longer."""
    check_count("length", length)
    return take(view, (2 * np.arange(length) + 1) * len(view.frames) // (2 * length))


def stabilize(view: View) -> View:
    """Warps every frame onto the middle one: the paper's explicit "++" baseline (§4.2).

    What leaves the middle frame is lost, and what a frame did not see is black. All transforms
    come out equal, so an ordinary 3D network can take the frames alone.
    """
    transforms = view.transforms.astype(np.float64)
    middle = transforms[(len(transforms) - 1) // 2]
    still = view.through(np.linalg.solve(transforms, middle[None]))
    equal = np.tile(middle.astype(np.float32), (len(transforms), 1, 1))
    return dataclasses.replace(still, transforms=equal)


def add_camera_motion(
    view: View,
    size: tuple[int, int] | None = None,
    locations: int = 3,
    scales: tuple[float, float] = (0.3, 3.0),
    seed: Seed = None,
) -> View:
    """Films the view with a camera that moves linearly between random locations (§4.2).

    Args:
        view: The view to film.
        size: The result's height and width. By default, the view's.
        locations: How many places the camera visits.
        scales: The least and greatest share of each side that the camera sees, drawn uniformly in
            the logarithm. Under 1 it stays inside the frame; over 1 it sees the whole frame.
        seed: An integer or a NumPy generator.
    """
    check_count("locations", locations)
    if not 0 < scales[0] <= scales[1] < np.inf:
        raise ValueError(f"`scales` must be positive and in order. Received: scales={scales}")
    random = np.random.default_rng(seed)
    scale = np.exp(random.uniform(np.log(scales[0]), np.log(scales[1]), locations))
    x, y = random.uniform(-1, 1, (2, locations)) * np.abs(1 - scale)
    progress = np.linspace(0, locations - 1, len(view.frames))
    x, y, scale = (np.interp(progress, np.arange(locations), stops) for stops in (x, y, scale))
    return view.through(_windows(np.column_stack([x, y]), scale), size)


def _windows(offsets: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Returns crops from centres in frame coordinates, whose frame is two units on each side."""
    return to_crops(around(offsets + 1, 2 * scales[..., None]), (2, 2))
