import numpy as np
import pytest

from tests.video.scenes import BLUE, HEIGHT, WIDTH, detector, find, paint, walk
from wf_keras import video


def clip_of(red, blue=None):
    frames = np.full((len(red), HEIGHT, WIDTH, 3), 100, np.uint8)
    if blue is not None:
        paint(frames, blue, BLUE)
    return video.Clip(paint(frames, red), np.arange(len(red)) / 30)


def test_the_detector_sees_only_key_frames():
    red, seen = walk(61, (10, 30, 20, 50), (2, 0)), []
    track = video.track_person(clip_of(red), lambda frame: seen.append(1) or detector(frame))
    np.testing.assert_allclose(track, red, atol=1e-6)
    assert len(seen) == 8


def test_it_keeps_to_one_person_who_crosses_another_that_is_sometimes_surer():
    red, blue = walk(61, (5, 30, 24, 54), (2, 0)), walk(61, (130, 20, 22, 50), (-2, 0))
    turn = iter(range(99))

    def fickle(frame):
        people = detector(frame)
        people[next(turn) % 2, 4] = 0.95
        return people

    np.testing.assert_allclose(video.track_person(clip_of(red, blue), fickle), red, atol=1)


@pytest.mark.parametrize(("colour", "x"), [(BLUE, 45), ((255, 0, 0), 135)], ids=["near", "alike"])
def test_it_waits_for_a_hidden_person_instead_of_taking_another(colour, x):
    red, other = walk(61, (10, 30, 30, 60), (0, 0)), walk(61, (x, 30, 14, 32), (0, 0))
    visible = red.copy()
    visible[20:40] = np.nan
    clip = clip_of(visible)
    paint(clip.frames, other, colour)

    def both(frame):
        return np.array([(*find(frame[:, :42]), 0.9), (*other[0], 0.9)])

    np.testing.assert_allclose(video.track_person(clip, both), red, atol=1e-6)


def test_a_small_fast_runner_is_not_lost():
    red = walk(37, (2, 50, 8, 20), (4, 0))
    np.testing.assert_allclose(video.track_person(clip_of(red), detector), red, atol=1e-6)


def test_smoothing_removes_jitter_without_lag():
    true, times = walk(90, (10, 30, 20, 50), (3, 1)), np.arange(90) / 30
    noisy = true + np.random.default_rng(0).normal(0, 2, true.shape)
    error = video.smooth_track(noisy, times) - true
    assert error.std() < 0.8
    assert np.abs(error.mean(axis=0)).max() < 0.5


def test_the_person_stays_centred_in_proportion_through_gaps_in_given_boxes():
    red = walk(20, (10, 30, 20, 40), (5, 1))
    given = red.copy()
    given[5:12] = np.nan
    view = video.gaze(clip_of(red), "pursuit", (88, 120), boxes=given)
    np.testing.assert_allclose(view.person, red, atol=1e-6)
    np.testing.assert_array_equal(view.transforms, np.tile(np.eye(3), (20, 1, 1)))
    for frame in view.frames:
        np.testing.assert_allclose(find(frame), (40, 4, 40, 80), atol=2)


def test_given_boxes_are_smoothed_unless_asked_not_to():
    red = walk(20, (10, 30, 20, 40), (5, 1))
    given = red + np.arange(20)[:, None] % 2 * (4, 0, 0, 0)
    smooth = video.gaze(clip_of(red), "pursuit", (8, 8), boxes=given).person
    assert np.abs(np.diff(smooth, 2, axis=0)).max() < 1
    exact = video.gaze(clip_of(red), "pursuit", (8, 8), boxes=given, smoothing=0).person
    np.testing.assert_array_equal(exact, given)


@pytest.mark.parametrize(
    "options",
    [
        {"detector": lambda frame: []},
        {"detector": lambda frame: [[5, 5, 20, 40, 0.4]]},
        {"boxes": np.full((3, 4), np.nan)},
    ],
)
def test_with_nobody_in_view_it_uses_the_whole_frame_and_says_so(options):
    clip = clip_of(walk(3, (10, 30, 20, 40), (5, 1)))
    with pytest.warns(video.NobodyInView, match="whole frame"):
        view = video.gaze(clip, "pursuit", None, **options)
    assert view.person is None
    np.testing.assert_array_equal(view.frames, clip.frames)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boxes": np.ones((2, 4))}, "each of 3 frames"),
        ({"boxes": -np.ones((3, 4))}, "no negative width"),
        ({"detector": lambda frame: np.ones((1, 4))}, r"must return \(people, 5\)"),
        ({"boxes": np.ones((3, 4)), "smoothing": -1}, "smoothing=-1"),
    ],
)
def test_bad_boxes(options, message):
    with pytest.raises(ValueError, match=message):
        video.gaze(np.zeros((3, 8, 8, 3), np.uint8), "pursuit", **options)
