import itertools
import tracemalloc

import numpy as np
import pytest

from wf_keras import events


def listed(windows):
    return [(window.start, window.end, window.events.tolist()) for window in windows]


def in_pieces(source, random):
    return iter(np.split(source, np.sort(random.integers(0, len(source) + 1, 8))))


@pytest.mark.parametrize("seed", range(20))
def test_durations_match_a_plain_loop(make_events, seed):
    random = np.random.default_rng(seed)
    source = make_events(
        random.integers(1, 200), start=10**15, gap=[0, 9, 300][seed % 3], seed=seed
    )
    duration, overlap = 4 * int(random.integers(5, 200)), [0, 0.25, 0.5, 0.75][seed % 4]
    rows, expected = source.tolist(), []
    for start in itertools.count(rows[0][2], int(duration * (1 - overlap))):
        end = start + duration
        expected.append((start, end, [row for row in rows if start <= row[2] < end]))
        if end > rows[-1][2]:
            break
    for form in (source, events.Recording(source, 180, 240), in_pieces(source, random)):
        assert listed(events.windows(form, duration, overlap=overlap)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_counts_match_a_plain_loop(make_events, seed):
    random = np.random.default_rng(seed)
    source = make_events([40, 41, 3][seed % 3], gap=900, seed=seed)
    count, overlap = 4 * int(random.integers(1, 6)), [0, 0.25, 0.5, 0.75][seed % 4]
    rows, expected = source.tolist(), []
    for first in itertools.count(0, int(count * (1 - overlap))):
        inside = rows[first : first + count]
        expected.append((inside[0][2], inside[-1][2] + 1, inside))
        if first + count >= len(rows):
            break
    for form in (source, in_pieces(source, random)):
        assert listed(events.windows(form, count=count, overlap=overlap)) == expected


def test_pauses_give_empty_windows_and_no_events_give_none(make_events):
    source = np.array([(1, 1, 5, 1), (2, 2, 35, 1)], events.EVENT_DTYPE)
    found = [(w.start, len(w.events)) for w in events.windows(source, 10, origin_us=0)]
    assert found == [(0, 1), (10, 0), (20, 0), (30, 1)]
    assert listed(events.windows(source, 10, origin_us=30)) == [(30, 40, [(2, 2, 35, 1)])]
    assert listed(events.windows(make_events(0), 10)) == []
    assert listed(events.windows(iter([]), count=10)) == []


def test_an_unsorted_array_and_its_file_give_the_same_windows(make_events, tmp_path):
    source = make_events(150_000)
    source["t"] = np.arange(len(source))
    shuffled = source[np.random.default_rng(0).permutation(len(source))]
    shuffled.flags.writeable = False
    np.save(tmp_path / "a.npy", shuffled)
    for form in (shuffled, tmp_path / "a.npy", events.stream(tmp_path / "a.npy")):
        found = [window.events for window in events.windows(form, 50_000)]
        np.testing.assert_array_equal(found, source.reshape(3, -1))


def test_an_endless_camera_that_reuses_its_buffer_needs_little_memory():
    def camera():
        buffer = np.zeros(10_000, [("t", "u8"), ("p", "?"), ("y", "u2"), ("x", "u2")])
        for index in itertools.count():
            buffer["t"], buffer["x"] = np.arange(10_000) + index * 10_000, index
            yield buffer

    tracemalloc.start()
    for index, window in zip(range(100), events.windows(camera(), 30_000), strict=False):
        assert window.events[0].tolist() == (3 * index, 0, 30_000 * index, -1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # All the events would take 39 MB.


def test_late_events_are_placed_within_the_delay_and_refused_beyond_it():
    times = [[0, 90, 120], [95, 130]]
    chunks = [np.array([(0, 0, t, 1) for t in part], events.EVENT_DTYPE) for part in times]
    found = [w.events["t"].tolist() for w in events.windows(iter(chunks), 100)]
    assert found == [[0, 90, 95], [120, 130]]
    with pytest.raises(ValueError, match=r"backwards by more than 10 µs.*t=95 after t=120"):
        list(events.windows(iter(chunks), 100, max_delay_us=10))


def test_filters_apply_in_order():
    rows = [(9, 9, 0, 1)] + [(1, 1, t, 1) for t in range(10, 60)]
    rows += [(3, 2, t, 1) for t in (70, 80, 90)] + [(9, 9, 150, 1)]
    source = np.array(rows, events.EVENT_DTYPE)
    found = events.windows(source, 100, region=(1, 1, 4, 4), drop_hot_pixels=True, max_events=2)
    assert listed(found) == [(0, 100, [(2, 1, 70, 1), (2, 1, 90, 1)]), (100, 200, [])]
    found = events.windows(source, count=2, region=(2, 3, 1, 1))
    assert [window.events["t"].tolist() for window in found] == [[70, 80], [90]]


@pytest.mark.parametrize(
    ("settings", "received"),
    [
        ({}, "duration_us=None, count=None"),
        ({"duration_us": 0.1}, "duration_us=0.1"),
        ({"duration_us": 5, "count": 5}, "duration_us=5, count=5"),
        ({"count": 5, "overlap": 1}, "overlap=1"),
        ({"count": 5, "max_events": 0}, "max_events=0"),
        ({"count": 5, "region": (0, 0, 0, 5)}, "region="),
    ],
)
def test_bad_settings_are_refused_at_the_call(settings, received):
    with pytest.raises(ValueError, match=f"Received: {received}"):
        events.windows(iter([]), **settings)


@pytest.mark.parametrize("overlap", [0, 0.7])
def test_skipping_pauses_leaves_exactly_the_filled_windows(overlap):
    times = np.random.default_rng(0).choice([1, 10, 250, 1000], 60).cumsum()
    source = np.array([(0, 0, t, 1) for t in times], events.EVENT_DTYPE)
    every, filled = (
        [
            (w.start, len(w.events))
            for w in events.windows(source, 10, overlap=overlap, skip_pauses=skip)
        ]
        for skip in (False, True)
    )
    assert filled == [window for window in every if window[1]] != every
