"""Inputs on which an export is compared with its model.

They move, as real input does. On noise or zeros, flow and camera motion find nothing, and so an
export in which they are broken would pass.
"""

import cv2
import keras
import numpy as np

from wf_keras import events, layers
from wf_keras.export.signatures import Specs
from wf_keras.layers.metadata import settings_of
from wf_keras.video.resampling import resample

_EVENT_COUNTS = (50_000, 3_000)
_WINDOW_COUNTS = (1, 2.4)
_TRAVEL = 6.0  # Pixels in a window.
# How far each entry of a frame's affine transform strays from identity.
_SHAKE = np.array([[0.01, 0.01, 0.04], [0.01, 0.01, 0.04], [0, 0, 0]])


def trial_inputs(model: keras.Model, specs: Specs) -> list[dict[str, np.ndarray]]:
    """Returns two batches, which differ in every free size. One has several windows or clips."""
    settings, rng = settings_of(model), np.random.default_rng(0)
    if isinstance(settings, layers.EventSettings):
        fixed = _fill(specs["events"].shape[:2], model.inputs[0].shape[:2])
        shapes = [_fill(fixed, free) for free in zip((1, 2), _EVENT_COUNTS, strict=True)]
        window_counts = (1, 1) if fixed[1] else _WINDOW_COUNTS
        return [
            {"events": np.stack([_simulate_row(settings, count, span, rng) for _ in range(batch)])}
            for (batch, count), span in zip(shapes, window_counts, strict=True)
        ]
    # The first has several clips and is downscaled. The second is short and mostly upscaled.
    large = (1, settings.length + 3, settings.height + 101, settings.width + 140)
    small = (2, max(settings.length // 2, 1), 97, 131)
    batches = []
    for free in (large, small):
        batch, length, height, width = _fill(specs["frames"].shape[:4], free)
        clips = [_clip(length, (height, width), rng) for _ in range(batch)]
        batches.append({name: np.stack([clip[name] for clip in clips]) for name in specs})
    return batches


def _fill(fixed: tuple, free: tuple) -> tuple:
    return tuple(size or default for size, default in zip(fixed, free, strict=True))


def _simulate_row(
    settings: layers.EventSettings, count: int, window_count: float, rng: np.random.Generator
) -> np.ndarray:
    """Returns `(count, 4)`: the events of dark blobs that cross a light ground, then padding."""
    blots = np.pad(rng.random((5, 5), np.float32) < 0.4, 1)
    size = (max(settings.width, 8), max(settings.height, 8))
    image = cv2.resize(np.float32(1) - blots * np.float32(0.8), size)
    recording = events.simulate(
        image,
        events.displacement(_TRAVEL * window_count, rng.uniform(0, 360)),
        duration=settings.duration * window_count / 1e6,
        seed=rng,
    )
    rows = events.to_batch([events.subsample(recording.events, count - count // 10)])[0]
    rows = rows[rows[:, 2] < settings.duration * window_count]
    return np.pad(rows, ((0, count - len(rows)), (0, 0)))


def _clip(length: int, size: tuple[int, int], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Returns a shaking camera's view of a textured scene, through which a square moves."""
    coarse, fine = (cv2.resize(rng.uniform(0, 127, (n, n, 3)), (256, 256)) for n in (4, 48))
    scene = (coarse + fine).astype("uint8")
    transforms = np.eye(3) + rng.uniform(-1, 1, (length, 3, 3)) * _SHAKE
    frames = []
    for left, transform in zip(np.linspace(60, 150, length, dtype=int), transforms, strict=True):
        world = scene.copy()
        world[100:148, left : left + 48] = 255 - scene[:48, :48]
        frames.append(resample(world, np.diag([0.8, 0.8, 1]) @ transform, size))
    return {"frames": np.stack(frames), "transforms": transforms.astype("float32")}
