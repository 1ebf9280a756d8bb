import numpy as np
import pytest

from wf_keras import events

OUTLIERS = {
    "one": [(255, 255)],
    "huge": [(30_000, 30_000)],
    "one axis": [(5, 255)],
    "several": [(255, 40), (3, 200), (120, 130), (900, 700), (30_000, 2)],
    "cluster": [(200 + 2 * index, 250 - index) for index in range(25)],
    "hot pixel": [(255, 255)] * 5000,
}


def insert_outliers(source, pixels, index):
    outliers = np.repeat(source[[index]], len(pixels))
    outliers["x"], outliers["y"] = np.transpose(pixels)
    offset = len(source) if index == -1 else index
    return np.concatenate([source[:offset], outliers, source[offset:]])


@pytest.mark.parametrize("index", [0, 1000, -1])
@pytest.mark.parametrize("case", OUTLIERS)
def test_outliers_are_dropped(digit_events, write_events, read_and_stream, case, index):
    path = write_events(insert_outliers(digit_events, OUTLIERS[case], index))
    message = rf"events\.csv: dropping {len(OUTLIERS[case])} of \d+ events, such as x=\d+, y=\d+"
    with pytest.warns(UserWarning, match=message) as caught:
        recording = read_and_stream(path)
    assert len(caught) == 2
    assert (recording.height, recording.width, recording.size_inferred) == (34, 34, True)
    assert recording.events.tolist() == digit_events.tolist()


def test_span_starts_at_first_inlier(make_events, write_events, read_and_stream):
    source = make_events(250_000, start=10**6)
    damaged = insert_outliers(source, [(1000, 1000)], 0)
    damaged["t"][0] = 0
    with pytest.warns(UserWarning, match="dropping 1 of 250001"):
        recording = read_and_stream(write_events(damaged, "a.npy"), start=1.5, end=1.6)
    times = source["t"] - source["t"][0]
    expected = source[(times >= 1_500_000) & (times < 1_600_000)]
    assert recording.events.tobytes() == expected.tobytes()
    assert (recording.height, recording.width) == (180, 240)


def test_default_sensor_drops_only_outliers_beyond_it(digit_events, write_events, read_and_stream):
    path = write_events(insert_outliers(digit_events, [(150, 150), (900, 900)], 9))
    with pytest.warns(UserWarning, match="dropping 1 of"):
        recording = read_and_stream(path, defaults={"sensor": (180, 240)})
    assert (recording.height, recording.width, recording.size_inferred) == (180, 240, False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("offset", "noise_count"), [(0, 30), (0, 300), (110, 2), (110, 10)])
def test_background_noise_is_kept(digit_events, make_events, tmp_path, offset, noise_count):
    digit = digit_events.copy()
    digit["x"] += offset
    digit["y"] += offset
    for seed in range(20):
        source = np.concatenate([digit, make_events(noise_count, 260, 346, seed=seed)])
        np.save(tmp_path / "a.npy", np.sort(source, order="t"))
        assert len(events.read(tmp_path / "a.npy").events) == len(source)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("event_count", [1, 2, 3, 5, 10, 20, 50])
def test_sparse_files_are_complete(make_events, tmp_path, event_count):
    for seed in range(30):
        np.save(tmp_path / "a.npy", make_events(event_count, 720, 1280, seed=seed))
        assert len(events.read(tmp_path / "a.npy").events) == event_count
