"""The property that ties the gazes and augmentations together, and `gaze`'s own options.

Each pixel's red and green say which point of the held thing it shows. Full blue marks the pixels
that say so truly: not black borders, the moving blot, or blends with them.
"""

import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.video.scenes import paint, shaken, walk
from wf_keras import video

COUNT, HEIGHT, WIDTH = 5, 72, 96


def centres(height, width):
    y, x = np.mgrid[:height, :width]
    return np.dstack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1, np.ones_like(x)])


def placed(transforms, height, width):
    points = np.einsum("tij,hwj->thwi", transforms, centres(height, width))
    return points / points[..., 2:]


def first_view(kind, seed):
    """Films a thing that names its own points, and looks at the film."""
    random = np.random.default_rng(seed)
    camera = np.tile(np.eye(3), (COUNT, 1, 1))
    camera[:, :2, :2] *= random.uniform(0.8, 1.1, (COUNT, 1, 1))
    camera[:, :2, 2] = random.uniform(-0.15, 0.15, (COUNT, 2))
    options = {} if kind == "saccades" else {"motion": camera}
    if "pursuit" in kind:
        # The person is the square from -0.5 to 0.5, and the scene is wherever it likes.
        corner = (-0.5 - camera[:, :2, 2]) / camera[:, :1, 0]
        boxes = np.hstack([corner + 1, 1 / camera[:, [0, 1], [0, 1]]]) / 2 * (2 * [WIDTH, HEIGHT])
        options = {"boxes": boxes, "smoothing": 0, "motion": shaken(COUNT)[1]}
    else:  # Rotation, shear and perspective too.
        camera[:, [0, 1, 2, 2], [1, 0, 0, 1]] = random.uniform(-0.04, 0.04, (COUNT, 4))
    frames = np.rint(placed(camera, HEIGHT, WIDTH) * (85, 85, 127) + 128).astype(np.uint8)
    paint(frames, walk(COUNT, (*random.integers(25, 40, 2), 6, 6), (4, 2)), 0)
    return video.gaze(frames, kind, (64, 80), count=COUNT, **options)


def regaze(kind):
    return lambda view, _: video.gaze(view.frames, kind, (60, 60), motion=view.transforms, count=4)


STEPS = {
    "flip": lambda view, _: video.flip(view),
    "resize": lambda view, random: video.resize(view, random.integers(40, 100, 2)),
    "crop": lambda view, random: video.crop(
        view, random.uniform((-8, -8, 35, 35), (15, 15, 60, 60), (len(view.frames), 4))
    ),
    "random_crop": lambda view, random: video.random_crop(view, (56, 64), seed=random),
    "take": lambda view, random: video.take(view, random.integers(len(view.frames), size=4)),
    "to_length": lambda view, random: video.to_length(view, random.integers(2, 8)),
    "stabilize": lambda view, _: video.stabilize(view),
    "add_camera_motion": lambda view, random: video.add_camera_motion(view, seed=random),
    **{kind: regaze(kind) for kind in ("stabilization", "fixation", "saccades")},
}


def disagreement(view):
    """How far the worst frame is from one map of world to thing, in pixels of the film."""
    clean = np.stack(
        [cv2.erode(frame[..., 2], np.ones((5, 5)), borderValue=0) for frame in view.frames]
    )
    clean = clean == 255
    seen = np.flatnonzero(clean.sum(axis=(1, 2)) > 100)
    if len(seen) < 2:
        return None
    # Saccades make the image their world, which may be in perspective: fit a homography.
    world, named = placed(view.transforms, *clean.shape[1:])[..., :2], view.frames[..., :2] * 1.0
    fit = cv2.findHomography(world[clean][::7], named[clean][::7])[0]
    errors = cv2.perspectiveTransform(world.reshape(1, -1, 2), fit).reshape(named.shape) - named
    levels = max(np.median(np.abs(errors[index][clean[index]]), axis=0).max() for index in seen)
    return levels / (2 * 85 / WIDTH)


@pytest.mark.parametrize("kind", [kind for kind in video.GAZES if kind != "none"])
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(chain=st.lists(st.sampled_from(list(STEPS)), max_size=5), seed=st.integers(0, 2**16))
def test_what_is_held_still_has_one_world_position_after_any_chain(kind, chain, seed):
    view, random = first_view(kind, seed), np.random.default_rng(seed)
    for name in chain:
        view = STEPS[name](view, random)
    error = disagreement(view)
    assume(error is not None)
    assert error < 0.4


@pytest.mark.parametrize("kind", ["stabilization", "fixation", "pursuit_fixation", "saccades"])
def test_the_property_fails_for_one_frame_that_is_a_pixel_off(kind):
    view = first_view(kind, seed=0)
    transforms = view.transforms.copy()
    transforms[0, 0] += 2 / WIDTH * (2 if "pursuit" in kind else 1) * transforms[0, 2]
    assert disagreement(dataclasses.replace(view, transforms=transforms)) > 0.4


def test_stabilisation_estimates_the_camera_and_leaves_the_pixels():
    frames, camera = shaken(9)
    view = video.gaze(frames, size=None)
    np.testing.assert_array_equal(view.frames, frames)
    np.testing.assert_allclose(view.transforms, camera, atol=0.005)
    assert view.transforms.dtype == np.float32


def test_the_frame_is_squeezed_unless_it_is_to_be_cropped():
    frames, _ = shaken(2)
    assert (video.gaze(frames, "none", (120, 120)).crops == np.eye(3)).all()
    middle = video.gaze(frames, "none", (120, 120), crop_to_aspect_ratio=True)
    np.testing.assert_array_equal(middle.frames, frames[:, :, 20:140])


@pytest.mark.parametrize("kind", video.GAZES)
@pytest.mark.parametrize("shape", [(1, 30, 40), (3, 1, 1), (2, 300, 2)])
def test_every_gaze_takes_a_photo_and_blank_or_thin_frames(kind, shape):
    options = {"detector": lambda frame: [[0, 0, 1, 1, 1]]} if "pursuit" in kind else {}
    still = np.tile(np.eye(3), (shape[0], 1, 1))
    view = video.gaze(
        np.zeros((*shape, 3), np.uint8), kind, (8, 6), motion=still, count=shape[0], **options
    )
    assert view.frames.shape == (shape[0], 8, 6, 3)
    assert (np.linalg.det(view.transforms) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "stare"}, "kind='stare'"),
        ({"size": (0, 4)}, "height=0"),
        ({"boxes": np.ones((2, 4))}, "are for pursuit"),
        ({"motion": np.eye(3)}, "each of 2 frames"),
        ({"motion": np.zeros((2, 3, 3))}, "invertible"),
        ({"clip": np.zeros((2, 8, 8, 3))}, "dtype=float64"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        video.gaze(**{"clip": np.zeros((2, 8, 8, 3), np.uint8), **options})
