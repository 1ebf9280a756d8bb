import itertools

import numpy as np
import pytest

from tests.video.scenes import texture
from wf_keras import video
from wf_keras.video.boxes import iou
from wf_keras.video.saccades import by_overlap


def photo_with_object(x, y):
    photo = texture(240, 320, grain=8) // 3 + np.array([20, 90, 20], np.uint8)
    photo[y : y + 60, x : x + 60] = texture(60, 60, seed=1) * np.array([1, 0, 0], np.uint8)
    return photo


def test_iou():
    boxes = np.array([[0.0, 0, 4, 2], [2, 1, 4, 2], [9, 9, 1, 1]])
    np.testing.assert_allclose(iou(boxes, boxes[0]), [1, 2 / 14, 0])


@pytest.mark.parametrize(("x", "y"), [(30, 30), (230, 150)])
def test_boxes_of_several_scales_land_on_an_object_far_from_the_centre(x, y):
    boxes = video.saccade_boxes(photo_with_object(x, y))
    assert len(np.unique(boxes, axis=0)) == 64
    assert boxes[:, 2].max() > 3 * boxes[:, 2].min()
    holds_it = (np.abs(boxes[:, :2] + boxes[:, 2:] / 2 - (x + 30, y + 30)) < boxes[:, 2:] / 2).all(
        1
    )
    assert holds_it.mean() > 0.9
    assert iou(boxes[1:], boxes[:-1]).mean() > 0.7


@pytest.mark.parametrize("count", [1, 2, 7, 100])
@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (90, 60)])
def test_any_count_and_any_photo_give_boxes_inside_it(shape, count):
    boxes = video.saccade_boxes(np.zeros((*shape, 3), np.uint8), count, aspect=1.5)
    assert boxes.shape == (count, 4)
    np.testing.assert_allclose(boxes[:, 2] / boxes[:, 3], 1.5)
    assert (boxes >= 0).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= np.array(shape[::-1]) + 1e-9).all()


def test_the_order_is_close_to_the_best_of_all_orders():
    random = np.random.default_rng(0)
    for _ in range(5):
        boxes = np.hstack(
            [random.uniform(0, 30, (7, 2)), random.uniform(20, 50, (7, 1)).repeat(2, 1)]
        )
        ordered = by_overlap(boxes)
        assert sorted(ordered.tolist()) == sorted(boxes.tolist())
        paths = ordered[[(0, *rest) for rest in itertools.permutations(range(1, 7))]]
        totals = iou(paths[:, 1:], paths[:, :-1]).sum(axis=1)
        assert totals[0] > 0.93 * totals.max() > totals.mean()


def test_a_clip_is_seen_through_its_middle_frame():
    frames = np.zeros((3, 240, 320, 3), np.uint8)
    frames[1] = photo_with_object(30, 30)
    view = video.gaze(frames, "saccades", (16, 24), count=5)
    assert view.frames.shape == (5, 16, 24, 3)
    assert view.frames.any(axis=-1).all()
    assert view.indices.tolist() == [1] * 5
    np.testing.assert_allclose(view.transforms, view.crops, atol=1e-6)


@pytest.mark.parametrize("count", [0, 2.0, 5000])
def test_bad_counts(count):
    with pytest.raises(ValueError, match=f"count={count}"):
        video.saccade_boxes(np.zeros((8, 8, 3), np.uint8), count)
