"""What a gaze sees: frames, and the transforms that place them in a world."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from wf_keras.video.clip import MAX_BYTES, check_frames
from wf_keras.video.resampling import resampler
from wf_keras.video.sampling import check_count


def check_size(size: tuple[int, int]) -> tuple[int, int]:
    """Returns `size` as a (height, width) tuple, or raises."""
    if np.shape(size) != (2,):
        raise ValueError(f"`size` must be (height, width). Received: size={size!r}")
    check_count("height", size[0])
    check_count("width", size[1])
    return int(size[0]), int(size[1])


def check_transforms(transforms: ArrayLike, count: int) -> np.ndarray:
    """Returns `count` transforms as float64, or raises if they cannot be inverted."""
    matrices = np.asarray(transforms, np.float64)
    if matrices.shape != (count, 3, 3):
        raise ValueError(
            f"Expected one 3×3 transform for each of {count} frames. "
            f"Received: shape={matrices.shape}"
        )
    broken = np.flatnonzero(np.linalg.det(np.nan_to_num(matrices, posinf=0, neginf=0)) == 0)
    broken = np.union1d(broken, np.flatnonzero(~np.isfinite(matrices).all(axis=(1, 2))))
    if broken.size:
        raise ValueError(
            "Transforms must be finite and invertible. "
            f"Received, for frame {broken[0]}: {matrices[broken[0]].tolist()}"
        )
    return matrices


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """The input of a World model, and a record of where its pixels came from.

    Attributes:
        frames: uint8 RGB, `(time, height, width, 3)`.
        transforms: float32 `(time, 3, 3)`, frame to world. The world is what the gaze holds still.
        crops: `(time, 3, 3)`, from each frame's coordinates to those of the clip's frame.
        indices: `(time,)`: which of the clip's frames each one shows.
        valid: `(time,)`: false where the camera's step into a frame is unknown, as at a cut.
        person: The boxes that pursuit followed, `(time, 4)` in the clip's pixels. `None` if it
            found nobody, and for other gazes.
    """

    frames: np.ndarray
    transforms: np.ndarray
    crops: np.ndarray
    indices: np.ndarray
    valid: np.ndarray
    person: np.ndarray | None = None

    @classmethod
    def of(cls, frames: np.ndarray, transforms: ArrayLike | None = None) -> View:
        """Views whole frames as they are. The transforms are identity by default."""
        frames = check_frames(frames)
        count = len(frames)
        identity = np.tile(np.eye(3), (count, 1, 1))
        matrices = identity if transforms is None else check_transforms(transforms, count)
        valid = np.ones(count, bool)
        return cls(frames, matrices.astype(np.float32), identity, np.arange(count), valid)

    def through(self, crops: np.ndarray, size: tuple[int, int] | None = None) -> View:
        """Resamples the frames and keeps the world where it is: M becomes M @ A.

        Args:
            crops: A, from new frame coordinates to old: `(3, 3)` or `(time, 3, 3)`. Samples
                outside the old frame are black.
            size: The new height and width. By default, the old ones.
        """
        size = check_size(self.frames.shape[1:3] if size is None else size)
        shape = (len(self.frames), *size, 3)
        if np.prod(shape, dtype=float) > MAX_BYTES:
            raise ValueError(f"A view may take {MAX_BYTES / 2**30:g} GiB. Received: shape={shape}")
        crops = np.broadcast_to(crops, self.crops.shape)
        frames = np.empty(shape, np.uint8)
        for index, (frame, crop) in enumerate(zip(self.frames, crops, strict=True)):
            if not (index and np.array_equal(crop, crops[index - 1])):
                resample = resampler(frame.shape, crop, size)
            frames[index] = resample(frame)
        transforms = (self.transforms @ crops).astype(np.float32)
        return dataclasses.replace(
            self, frames=frames, transforms=transforms, crops=self.crops @ crops
        )
