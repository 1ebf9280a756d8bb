import numpy as np
import pytest

from tests.video.scenes import HEIGHT, WIDTH, find, paint, shaken, texture, walk
from wf_keras import video
from wf_keras.video.fixation import salient_box

MOVER = walk(9, (100, 20, 14, 14), (2, 1))


def seen_boxes(view):
    """Left, top, right and bottom of each crop, in the clip's pixels."""
    corners = view.crops @ np.array([[-1, 1], [-1, 1], [1, 1]])
    return ((corners[:, :2].swapaxes(1, 2) + 1) / 2 * (WIDTH, HEIGHT)).reshape(-1, 4)


def test_the_box_is_the_smallest_that_holds_80_percent():
    y, x = np.mgrid[:120, :160]
    saliency = np.exp(-((x - 100) ** 2 + (y - 50) ** 2) / (2 * 12**2)).astype(np.float32)
    left, top, width, height = salient_box(100 * saliency, 1.0)
    # A square holds 80% of a Gaussian when it reaches 1.618 standard deviations.
    assert width == height == pytest.approx(2 * 1.618 * 12, rel=0.05)
    np.testing.assert_allclose([left + width / 2, top + height / 2], (100.5, 50.5), atol=1)


@pytest.mark.parametrize("estimated", [False, True])
def test_what_moves_is_salient_and_shake_is_not(estimated):
    frames, camera = shaken(9)
    view = video.gaze(paint(frames, MOVER), "fixation", motion=None if estimated else camera)
    boxes, centres = seen_boxes(view), MOVER[:, :2] + 7
    assert (boxes[:, 2:] - boxes[:, :2] < 45).all()
    assert ((boxes[:, :2] < centres) & (centres < boxes[:, 2:])).all()
    np.testing.assert_allclose(view.transforms, camera @ view.crops, atol=0.01)


def test_without_alignment_shake_would_be_salient():
    frames, _ = shaken(9)
    view = video.gaze(paint(frames, MOVER), "fixation", motion=np.tile(np.eye(3), (9, 1, 1)))
    assert (seen_boxes(view)[:, 2:] - seen_boxes(view)[:, :2] > 100).all()


def test_shake_noise_and_exposure_alone_leave_the_whole_frame():
    frames, camera = shaken(9)
    random = np.random.default_rng(0)
    frames = frames * random.uniform(0.9, 1.1, (9, 1, 1, 1)) + random.normal(0, 3, frames.shape)
    view = video.gaze(frames.clip(0, 255).astype(np.uint8), "fixation", motion=camera)
    np.testing.assert_allclose(view.crops, np.tile(np.eye(3), (9, 1, 1)), atol=1e-6)


def test_a_cut_is_not_salient():
    frames = np.stack([texture(HEIGHT, WIDTH, seed=index // 5) for index in range(9)])
    motion = video.Motion(np.tile(np.eye(3), (9, 1, 1)), np.arange(9) != 5)
    boxes = seen_boxes(video.gaze(paint(frames, MOVER), "fixation", motion=motion))
    assert (boxes[:, 2:] - boxes[:, :2] < 45).all()


def test_the_crop_comes_from_full_resolution():
    frames = np.zeros((9, 4 * HEIGHT, 4 * WIDTH, 3), np.uint8)
    frames[:, :, np.arange(4 * WIDTH) % 6 < 3] = 200  # A resize to 128 px would blur these away.
    view = video.gaze(
        paint(frames, 4 * MOVER), "fixation", (128, 128), motion=np.tile(np.eye(3), (9, 1, 1))
    )
    stripes = view.frames[4, 0, :, 1]
    assert (np.diff(stripes > 100)).sum() > 30
    assert np.ptp(stripes) > 190


def test_after_pursuit_it_finds_what_moves_on_the_person():
    frames, camera = shaken(9)
    body = walk(9, (40, 15, 60, 90), (1, 0))
    body[:, :2] -= camera[:, :2, 2] * (WIDTH / 2, HEIGHT / 2)
    hand = body * (1, 1, 0, 0) + walk(9, (40, 10, 12, 12), (0, 3))
    paint(paint(frames, body, (0, 200, 200)), hand)
    first = video.gaze(frames, "pursuit", (64, 64), boxes=body, smoothing=0)
    both = video.gaze(frames, "pursuit_fixation", (64, 64), boxes=body, smoothing=0, motion=camera)
    np.testing.assert_allclose(both.crops, first.crops @ both.transforms, atol=1e-6)
    assert find(both.frames[4])[2] > 2.5 * find(first.frames[4])[2]
