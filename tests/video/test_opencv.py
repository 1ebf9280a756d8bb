import cv2
import numpy as np
import pytest

from wf_keras.video.opencv import from_opencv

HEIGHT, WIDTH = 30, 50


def random_poses(count):
    spread = [[0.05, 0.05, 3], [0.05, 0.05, 3], [1e-3, 1e-3, 0]]
    return np.eye(3) + np.random.default_rng(0).normal(size=(count, 3, 3)) * spread


def move(matrix, points):
    return cv2.perspectiveTransform(np.array([points], "float64"), matrix)[0]


def to_frame(pixels):
    return (2 * np.asarray(pixels) + 1) / [WIDTH, HEIGHT] - 1


@pytest.mark.parametrize("count", [1, 2, 5, 300])
@pytest.mark.parametrize("to", ["world", "next", "previous"])
def test_points_land_where_opencv_puts_them(to, count):
    poses = random_poses(count)
    backwards = np.linalg.inv(poses[:-1]) @ poses[1:]
    matrices = {"world": poses, "previous": backwards, "next": np.linalg.inv(backwards)}[to]
    motion = from_opencv(-40 * matrices, HEIGHT, WIDTH, to)  # a homography's scale is arbitrary
    assert motion.valid.tolist() == [True] * count
    assert motion.transforms.dtype == np.float32
    pixels = [[0, 0], [WIDTH - 1, 4], [7, HEIGHT - 1]]
    for pose, transform in zip(poses, motion.transforms, strict=True):
        in_middle_frame = move(np.linalg.inv(poses[(count - 1) // 2]) @ pose, pixels)
        np.testing.assert_allclose(
            move(transform, to_frame(pixels)), to_frame(in_middle_frame), atol=1e-4
        )


def test_takes_what_opencv_estimates():
    points = np.random.default_rng(0).uniform(0, HEIGHT, (10, 2))
    matrix, _ = cv2.estimateAffine2D(points, points - [5, 3])
    motion = from_opencv([matrix], HEIGHT, WIDTH, to="next")
    np.testing.assert_allclose(
        motion.transforms[1], [[1, 0, 0.2], [0, 1, 0.2], [0, 0, 1]], atol=1e-5
    )


@pytest.mark.parametrize("unknown", [None, np.full((2, 3), np.nan)])
@pytest.mark.parametrize(("to", "frames"), [("next", [2]), ("previous", [2]), ("world", [1, 2])])
def test_an_unknown_matrix_gives_identity_steps(unknown, to, frames):
    matrices = list(random_poses(4))
    matrices[1] = unknown
    motion = from_opencv(matrices, HEIGHT, WIDTH, to)
    assert np.flatnonzero(~motion.valid).tolist() == frames
    for frame in frames:
        np.testing.assert_allclose(
            motion.transforms[frame], motion.transforms[frame - 1], atol=1e-6
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([np.eye(3)], 0, WIDTH), "height=0"),
        (([np.eye(3)], HEIGHT, WIDTH, "first"), "to='first'"),
        ((np.eye(3), HEIGHT, WIDTH), r"matrices\[0\].shape=\(3,\)"),
        (([np.eye(3), np.zeros((2, 3))], HEIGHT, WIDTH), r"invertible.*matrices\[1\]"),
        (([], HEIGHT, WIDTH), "a matrix for every frame"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_opencv(*arguments)
