import numpy as np
import pytest

from wf_keras import events


def firing(counts):
    rows = [(x, y, t, 1) for (x, y), count in counts.items() for t in range(count)]
    return np.array(rows, events.EVENT_DTYPE)


def test_crop_keeps_the_region_and_moves_its_corner(make_events):
    source = make_events(2000, 20, 30)
    source.flags.writeable = False
    expected = [(x - 5, y - 2, t, p) for x, y, t, p in source.tolist() if 5 <= x < 9 and 2 <= y < 5]
    assert events.crop(source, (2, 5, 3, 4)).tolist() == expected


@pytest.mark.parametrize("cap", [2, 100, 500, 999])
def test_subsample_covers_the_whole_window(cap):
    source = firing({(0, 0): 1000})
    t = events.subsample(source, cap)["t"]
    assert (len(t), t[0], t[-1]) == (cap, 0, 999)
    assert 0 < np.diff(t).min() <= np.diff(t).max() <= 2 * 1000 / cap + 1


def test_subsample_does_not_fall_in_with_alternating_polarity():
    source = firing({(0, 0): 2001})
    source["p"][::2] = -1
    assert abs(events.subsample(source, 1001)["p"].mean()) < 0.15
    assert len(events.subsample(source, 5000)) == 2001


def test_hot_pixels_go_and_busy_edges_stay():
    scene = {(x, y): 40 for x in range(3) for y in range(3)} | {(20, 20): 3}
    scene |= {(10, y): 20 for y in range(1, 9)} | {(10, 0): 4, (10, 9): 4}
    hot = {(30, 0): 50, (15, 5): 50, (16, 5): 60, (3, 1): 900}
    assert events.drop_hot_pixels(firing(scene | hot)).tolist() == firing(scene).tolist()
