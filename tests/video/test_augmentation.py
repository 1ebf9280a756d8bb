import dataclasses

import numpy as np
import pytest

from tests.video.scenes import HEIGHT, WIDTH, shaken
from wf_keras import video


@pytest.fixture
def view():
    return video.View.of(*shaken(6))


def test_a_flip_is_exact(view):
    flipped = video.flip(view)
    np.testing.assert_array_equal(flipped.frames, view.frames[:, :, ::-1])
    np.testing.assert_array_equal(flipped.transforms, view.transforms * (-1, 1, 1))


def test_a_crop_of_whole_pixels_is_a_slice(view):
    cropped = video.crop(view, (40, 0, 80, 60))
    np.testing.assert_array_equal(cropped.frames, view.frames[:, :60, 40:120])
    crop = [[0.5, 0, 0], [0, 0.5, -0.5], [0, 0, 1]]
    np.testing.assert_allclose(cropped.transforms, view.transforms @ crop, atol=1e-6)


def test_a_crop_may_rest_and_move(view):
    lefts = [0, 0, 9, 9, 0, 30]
    expected = [
        frame[:60, left : left + 80] for frame, left in zip(view.frames, lefts, strict=True)
    ]
    np.testing.assert_array_equal(
        video.crop(view, [(x, 0, 80, 60) for x in lefts]).frames, expected
    )


def test_a_crop_is_black_outside_the_frame(view):
    expected = np.pad(view.frames[:, :20, :15], ((0, 0), (10, 0), (5, 0), (0, 0)))
    np.testing.assert_array_equal(video.crop(view, (-5, -10, 20, 30)).frames, expected)
    assert not video.crop(view, (500, 500, 20, 30)).frames.any()


def test_a_resize_averages_and_keeps_the_transforms(view):
    small = video.resize(view, (30, 40))
    means = view.frames.reshape(6, 30, 4, 40, 4, 3).mean(axis=(2, 4))
    np.testing.assert_allclose(small.frames, means, atol=0.51)
    np.testing.assert_array_equal(small.transforms, view.transforms)


def test_a_shrinking_crop_does_not_alias():
    stripes = np.zeros((1, 400, 400, 3), np.uint8)
    stripes[:, :, ::2] = 200
    small = video.crop(video.View.of(stripes), (10, 10, 350, 350), (32, 32))
    assert np.abs(small.frames - 100.0).max() < 15


def test_stabilisation_warps_every_frame_onto_the_middle_one(view):
    still = video.stabilize(view)
    inner = np.s_[..., 8:-8, 8:-8, :]
    np.testing.assert_array_equal(still.frames[2], view.frames[2])
    assert np.abs(still.frames[inner] - view.frames[2][inner].astype(int)).max() <= 1
    assert (still.transforms == view.transforms[2]).all()
    assert (still.frames == 0).any()


def test_synthetic_motion_is_linear_between_three_locations_at_30_to_300_percent():
    still = video.View.of(np.zeros((9, 4, 4, 3), np.uint8))
    paths = np.stack([video.add_camera_motion(still, seed=seed).transforms for seed in range(60)])
    bends = np.abs(np.diff(paths, 2, axis=1)).max(axis=(0, 2, 3))
    assert np.flatnonzero(bends > 1e-5).tolist() == [3]
    scales = paths[..., 0, 0]
    assert 0.3 <= scales.min() < 0.35
    assert 2.7 < scales.max() <= 3
    np.testing.assert_array_equal(video.add_camera_motion(still, seed=0).transforms, paths[0])


def test_a_random_crop_stays_inside_the_frame(view):
    for seed in range(10):
        assert video.random_crop(view, (HEIGHT // 2, WIDTH // 2), 0.3, seed).frames.min() >= 30


def test_sampling_in_time_keeps_unknown_steps_unknown(view):
    cut = dataclasses.replace(view, valid=np.arange(6) != 3)
    taken = video.take(cut, [0, 2, 4, 4, 5, 1])
    assert taken.valid.tolist() == [True, True, False, True, True, False]
    np.testing.assert_array_equal(taken.frames[2], view.frames[4])
    assert video.to_length(view, 3).indices.tolist() == [1, 3, 5]
    assert video.to_length(view, 12).indices.tolist() == np.arange(6).repeat(2).tolist()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (video.crop, {"box": (0, 0, 0, 5)}, "positive width"),
        (video.resize, {"size": 64}, "size=64"),
        (video.resize, {"size": (10**5, 10**5)}, "8 GiB"),
        (video.take, {"indices": [6]}, "from 0 to 5"),
        (video.random_crop, {"least": 0}, "least=0"),
        (video.add_camera_motion, {"scales": (2, 1)}, "in order"),
    ],
)
def test_bad_arguments(view, function, options, message):
    with pytest.raises(ValueError, match=message):
        function(view, **options)
