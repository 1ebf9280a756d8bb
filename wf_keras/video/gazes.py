"""The paper's eye movements behind one function: a clip goes in, frames and transforms come out."""

import dataclasses
import warnings

import numpy as np
from numpy.typing import ArrayLike

from wf_keras.gaze_names import GAZES
from wf_keras.layers.checks import check_choice
from wf_keras.video.augmentation import take
from wf_keras.video.boxes import around, to_crops
from wf_keras.video.clip import Clip, as_clip
from wf_keras.video.detection import Detector
from wf_keras.video.fixation import fixation_boxes
from wf_keras.video.motion import Motion, estimate_motion
from wf_keras.video.pursuit import (
    SMOOTHING,
    NobodyInView,
    fill_gaps,
    framed,
    smooth_track,
    track_person,
)
from wf_keras.video.saccades import saccade_boxes
from wf_keras.video.view import View, check_size


def gaze(
    clip: Clip | np.ndarray,
    kind: str = "stabilization",
    size: tuple[int, int] | None = (224, 224),
    *,
    motion: Motion | ArrayLike | None = None,
    boxes: ArrayLike | None = None,
    detector: Detector | None = None,
    smoothing: float = SMOOTHING,
    count: int = 64,
    crop_to_aspect_ratio: bool = False,
) -> View:
    """Looks at a clip: chooses which pixels to sample, and what to hold still.

    | `kind` | Pixels | Held still |
    |---|---|---|
    | `"none"` | The whole frame | The camera |
    | `"stabilization"` | The whole frame | The scene |
    | `"pursuit"` | A crop around the person | The person |
    | `"fixation"` | A crop around what moves | The scene |
    | `"pursuit_fixation"` | A crop around what moves on the person | The person |
    | `"saccades"` | `count` salient crops of the middle frame | That image |

    Example:

    ```python
    view = gaze(read("walk.mp4"), "fixation")
    model.predict({"frames": view.frames[None], "transforms": view.transforms[None]})
    ```

    Args:
        clip: A `Clip`, or uint8 RGB frames at 30 a second. Crops come from its full resolution.
        kind: The eye movement.
        size: The view's height and width. `None` is the clip's.
        motion: The camera's `Motion`, or its `(time, 3, 3)` frame-to-world transforms. By default
            it is estimated, if `kind` needs it.
        boxes: For pursuit, the person's x, y, width and height in pixels, `(time, 4)`, with NaN
            where unknown. Gaps are filled. By default, the boxes are detected.
        detector: For pursuit without `boxes`, a replacement for `detect_people`.
        smoothing: For pursuit, the seconds over which the track is smoothed. With 0, `boxes` are
            followed exactly.
        count: The number of saccades.
        crop_to_aspect_ratio: For `"none"` and `"stabilization"`, takes the middle of the frame in
            the shape of `size`, instead of squeezing all of it.

    Returns:
        A `View`. If pursuit finds nobody, it warns with `NobodyInView` and uses the whole frame.
    """
    check_choice("kind", kind, GAZES)
    clip = as_clip(clip)
    frame_size = clip.frames.shape[1:3]
    size = check_size(frame_size if size is None else size)
    if "pursuit" not in kind and not (boxes is None and detector is None):
        raise ValueError(f"`boxes` and `detector` are for pursuit. Received: kind={kind!r}")
    whole = View.of(clip.frames)

    if kind == "saccades":
        return _saccades(whole, size, count)
    if "pursuit" in kind:
        if boxes is None:
            person = track_person(clip, detector, smoothing=0)
        else:
            person = fill_gaps(boxes, clip.times)
        if person is not None:
            person = smooth_track(person, clip.times, smoothing)
            scene = None if kind == "pursuit" else _scene(clip, motion)
            return _pursuit(clip, person, size, scene)
        warnings.warn("Nobody is in view, so pursuit uses the whole frame.", NobodyInView, 2)

    view = whole if kind in ("none", "pursuit") else _scene(clip, motion)
    crops = np.eye(3)
    if "fixation" in kind:
        crops = _fixation(clip, view.crops, [view.transforms], view.valid, frame_size, size)
    elif crop_to_aspect_ratio and kind != "pursuit":
        extent, shape = np.array(frame_size[::-1]), np.array(size[::-1])
        crops = to_crops(around(extent / 2, shape * (extent / shape).min()), frame_size)
    return view.through(crops, size)


def _scene(clip: Clip, motion: Motion | ArrayLike | None) -> View:
    if motion is None:
        motion = estimate_motion(clip.frames)
    if not isinstance(motion, Motion):
        return View.of(clip.frames, motion)
    view = View.of(clip.frames, motion.transforms)
    return dataclasses.replace(view, valid=np.array(motion.valid, bool))


def _fixation(
    clip: Clip,
    crops: np.ndarray,
    worlds: list[np.ndarray],
    valid: np.ndarray,
    crop_size: tuple[int, int],
    size: tuple[int, int],
) -> np.ndarray:
    aspect = size[1] / size[0]
    boxes = fixation_boxes(clip.frames, clip.times, crops, worlds, valid, crop_size, aspect)
    return to_crops(boxes, crop_size)


def _pursuit(clip: Clip, person: np.ndarray, size: tuple[int, int], scene: View | None) -> View:
    """Follows the person. Given the `scene`, it then fixates."""
    whole = View.of(clip.frames)
    first = to_crops(framed(person, size), clip.frames.shape[1:])
    second = whole.crops
    if scene is not None:
        # The background slides behind a pursued person. That is no more salient than shake is.
        worlds = [whole.transforms, scene.transforms @ first]
        second = _fixation(clip, first, worlds, scene.valid, size, size)
    view = whole.through(first @ second, size)
    return dataclasses.replace(view, transforms=second.astype(np.float32), person=person)


def _saccades(whole: View, size: tuple[int, int], count: int) -> View:
    still = take(whole, [(len(whole.frames) - 1) // 2])
    boxes = saccade_boxes(still.frames[0], count, size[1] / size[0])
    repeated = View.of(np.broadcast_to(still.frames, (count, *still.frames.shape[1:])))
    view = repeated.through(to_crops(boxes, still.frames.shape[1:]), size)
    return dataclasses.replace(view, indices=still.indices.repeat(count))
