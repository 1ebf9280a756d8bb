import numpy as np
import pytest

from wf_keras import events
from wf_keras.events.recording import CHUNK_EVENTS

EPOCH = 1_589_163_147_368_868


@pytest.mark.parametrize(
    ("dtype", "off"),
    [
        ([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")], -1),
        ([("t", "u8"), ("x", "u2"), ("y", "u2"), ("p", "?")], 0),
        ([("p", "u1"), ("y", "u1"), ("x", "u1"), ("t", ">i8"), ("extra", "f4")], 0),
        ([("x", "f4"), ("y", "f8"), ("p", "f4"), ("t", "f8")], -1),
    ],
)
def test_every_layout_gives_the_same_batch(dtype, off):
    window = np.zeros(3, dtype)
    window["x"], window["y"], window["p"] = [255, 0, 7], [1, 2, 3], [1, off, 1]
    window["t"] = [EPOCH + 5, EPOCH, EPOCH + 1]
    window.flags.writeable = False
    batch = events.to_batch([window, window[:1], window[:0]])
    assert batch.dtype == np.float32
    assert batch.tolist() == [
        [[255, 1, 5, 1], [0, 2, 0, -1], [7, 3, 1, 1]],
        [[255, 1, 0, 1], [0] * 4, [0] * 4],
        [[0] * 4] * 3,
    ]


def test_zero_polarity_is_off_and_fractions_of_pixels_stay():
    window = np.array([(0.5, 0, 9, 0)], [("x", "f4"), ("y", "f4"), ("t", "u4"), ("p", "u1")])
    assert events.to_batch([window], starts=[10]).tolist() == [[[0.5, 0, -1, -1]]]


def test_no_events_give_one_row_of_padding(make_events):
    assert events.to_batch([make_events(0)]).tolist() == [[[0, 0, 0, 0]]]
    assert events.to_batch([]).shape == (0, 1, 4)


def test_mistakes_are_named(make_events):
    with pytest.raises(ValueError, match=r"to_batch\(\[events\]\)"):
        events.to_batch(make_events(3))
    with pytest.raises(ValueError, match=r"structured array.*shape=\(3, 4\)"):
        events.to_batch([np.zeros((3, 4))])
    with pytest.raises(ValueError, match="Received: 2 times"):
        events.to_batch([make_events(3)], starts=[0, 1])


def test_a_window_of_several_chunks_starts_at_its_earliest_time():
    count = 2 * CHUNK_EVENTS + 5
    rng = np.random.default_rng(0)
    columns = [
        *rng.integers(999, size=(2, count)),
        np.arange(count)[::-1],
        rng.choice([-1, 1], count),
    ]
    window = np.empty(count, events.EVENT_DTYPE)
    window["x"], window["y"], window["t"], window["p"] = columns
    window["t"] += EPOCH
    short, long = events.to_batch([window[-3:], window])
    np.testing.assert_array_equal(long.T, columns)
    np.testing.assert_array_equal(short, np.pad(long[-3:], ((0, count - 3), (0, 0))))
