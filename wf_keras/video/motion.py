"""Camera motion of a clip in memory."""

from typing import NamedTuple

import cv2
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from wf_keras.layers import checks
from wf_keras.ops.alignment import IDENTITY, MODELS, align
from wf_keras.ops.grey_images import SIZE, working_weights
from wf_keras.ops.motion import PAIRS_AT_ONCE, chain
from wf_keras.video.filtering import frame_filter, frame_threads

_STRIP_PIXELS = 50_000  # As floats, this many stay in a core's cache.


class Motion(NamedTuple):
    """The camera's motion through a clip."""

    transforms: np.ndarray
    """Float32 `(time, 3, 3)`, frame to world. The world is the middle frame."""
    valid: np.ndarray
    """Boolean `(time,)`: is the step into this frame known? An unknown step is identity."""


def estimate_motion(frames: ArrayLike, model: str = "affine") -> Motion:
    """Estimates the camera's motion by aligning the background of neighbouring frames.

    This is `layers.CameraMotion` for one NumPy clip. It works through a few frames at a time, so
    its memory does not grow with the clip. The first call compiles, which takes a few seconds.
    Other lengths and frame sizes reuse that.

    Args:
        frames: RGB from 0 to 255, `(time, height, width, 3)`, integer or float.
        model: The family of transforms, `"affine"` or `"homography"`.

    Returns:
        The transforms, and which steps are known. Cuts, black frames and blank walls are not.
    """
    return from_steps(*estimate_steps(frames, model))


def estimate_steps(frames: ArrayLike, model: str = "affine") -> tuple[np.ndarray, np.ndarray]:
    """Returns `(time − 1, 3, 3)` maps from each frame to the one before, and which are known."""
    frames = np.asarray(frames)
    checks.check_choice("model", model, MODELS)
    checks.check_shape("frames", frames.shape, ("time", "height", "width", 3))
    if frames.size == 0:
        raise ValueError(f"`frames` must not be empty. Received: frames.shape={frames.shape}")
    if frames.dtype.kind not in "uif":
        raise ValueError(f"`frames` must be integer or float. Received: dtype={frames.dtype}")
    if frames.dtype.kind == "f" and 0 < frames.max() <= 1:
        raise ValueError(
            "`frames` must run from 0 to 255, not to 1: multiply them by 255. "
            f"Received: frames.max()={frames.max()}"
        )

    aspect = np.float32(frames.shape[2] / frames.shape[1])
    steps = np.zeros((len(frames) - 1, 3, 3), "float32")
    valid = np.zeros(len(frames) - 1, bool)
    images = np.zeros((PAIRS_AT_ONCE + 1, SIZE, SIZE), "float32")
    shrink = frame_filter(working_weights, frames.shape[1:3], (SIZE, SIZE))

    def working_image(frame: np.ndarray) -> np.ndarray:
        image = shrink(_grey(frame))
        # As in the layer, one NaN spoils the whole frame.
        return image if np.isfinite(image).all() else np.zeros_like(image)

    with frame_threads() as pool:
        coming = pool.map(working_image, frames[1 : PAIRS_AT_ONCE + 1])
        images[-1] = working_image(frames[0])
        for start in range(0, len(steps), PAIRS_AT_ONCE):
            run = [images[-1], *coming]
            images[: len(run)] = run
            # The next chunk is shrunk while this one is aligned.
            coming = pool.map(working_image, frames[start + len(run) :][:PAIRS_AT_ONCE])
            found = map(ops.convert_to_numpy, align(images, aspect, model=model))
            chunk = slice(start, start + PAIRS_AT_ONCE)
            steps[chunk], valid[chunk] = (part[: len(run) - 1] for part in found)
    return steps, valid


def _grey(frame: np.ndarray) -> np.ndarray:
    grey = np.empty(frame.shape[:2], "float32")
    rows = max(1, _STRIP_PIXELS // frame.shape[1])
    for strip in (slice(top, top + rows) for top in range(0, len(frame), rows)):
        cv2.cvtColor(frame[strip].astype("float32"), cv2.COLOR_RGB2GRAY, grey[strip])
    return grey


def from_steps(steps: np.ndarray, valid: np.ndarray) -> Motion:
    """Chains `(time − 1, 3, 3)` maps from each frame to the one before."""
    # `chain` compiles for each length, so clips are padded to a few, about their middle frame.
    time, padded = len(steps) + 1, 257
    while padded < time:
        padded = 8 * padded - 7
    first = padded // 2 - (time - 1) // 2
    links = np.tile(IDENTITY, (1, padded, 1, 1))
    links[0, first + 1 : first + time] = steps
    transforms = ops.convert_to_numpy(chain(links))[0, first : first + time]
    return Motion(transforms.copy(), np.concatenate([[True], valid]))
