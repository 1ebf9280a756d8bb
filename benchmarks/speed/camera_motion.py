"""`video.estimate_motion` against OpenCV's pyramidal ECC, on photos filmed under known motion.

The two minimise different things. So a peer counts if we are at least as near to the truth.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import zoo
from benchmarks.camera_motion import Method, film_many, find_photos, ours
from benchmarks.motion_peers import ecc
from benchmarks.moving_scenes import HEIGHT, WIDTH, corner_errors, to_pixels
from benchmarks.speed.races import Race, Work
from wf_keras import video

_FRAMES = 33
# ECC follows a moving object, so it is at its best without one.
_SCENES: list[tuple[str, int, dict[str, Any]]] = [
    ("4 still scenes", 4, {"texture": None}),
    ("4 scenes with a moving object", 4, {}),
    ("a still scene", 1, {"texture": None, "magnify": 4}),
]


def races(data: Path | None, scratch: Path) -> Iterator[Race]:
    samples = [zoo.sample("stairs.mp4"), zoo.sample("push.mp4")]
    photos = find_photos(data / "cub")[1::2] if data else samples
    # The samples are too small to be filmed at the large size.
    for number, (name, count, condition) in enumerate(_SCENES if data else _SCENES[:-1]):
        scenes = [*film_many(photos, count, seed=2000, time=_FRAMES, **condition)]
        np.save(file := scratch / f"{number}.npy", [scene.frames for scene in scenes])
        truth = np.concatenate([scene.steps for scene in scenes])
        _, height, width, _ = scenes[0].frames.shape
        # A larger frame needs a taller pyramid for the same motion.
        whole = functools.partial(ecc, levels=4 + round(np.log2(width / WIDTH)))
        methods: dict[str, Method] = {"ECC": whole}
        if width > WIDTH:
            methods[f"ECC at {WIDTH}×{HEIGHT}"] = _shrunk
        peers = {
            f"{label}, threads={threads}": functools.partial(_peer, file, method, threads)
            for label, method in methods.items()
            for threads in (1, cv2.getNumberOfCPUs())
        }
        yield Race(
            f"Camera motion, {name} of {_FRAMES}×{width}×{height}",
            functools.partial(_ours, file),
            peers,
            goal=2,
            agree=functools.partial(_no_worse, truth),
            turns=3,
        )


def _no_worse(truth: np.ndarray, found: np.ndarray, peers: np.ndarray) -> bool:
    errors = [corner_errors(steps, truth) for steps in (found, peers)]
    own, other = (np.array([np.median(each), np.mean(each > 1)]) for each in errors)
    return bool((own <= other).all())


def _shrunk(frames: np.ndarray) -> np.ndarray:
    return ecc(frames, size=(HEIGHT, WIDTH))


def _ours(file: Path) -> Work:
    _ = video.estimate_motion  # Imports Keras.
    return _each_clip(file, ours)


def _peer(file: Path, method: Method, threads: int) -> Work:
    cv2.setNumThreads(threads)
    return _each_clip(file, method)


def _each_clip(file: Path, method: Method) -> Work:
    """The work gives steps in the pixels of the usual frame, as the truth is."""
    clips = np.load(file)
    size = (HEIGHT, WIDTH) if method is _shrunk else clips.shape[2:4]
    to_usual = to_pixels(HEIGHT, WIDTH) @ np.linalg.inv(to_pixels(*size))
    return lambda: to_usual @ np.concatenate([*map(method, clips)]) @ np.linalg.inv(to_usual)
