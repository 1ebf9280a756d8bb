import numpy as np
import pytest

from wf_keras import events


def write_evt2(path, source):
    x, y, t, p = (source[name].astype(np.uint32) for name in "xytp")
    words = [8 << 28 | t >> 6, (p == 1).astype(np.uint32) << 28 | (t & 63) << 22 | x << 11 | y]
    path.write_bytes(b"% evt 2.0\n% geometry 240x180\n% end\n" + np.stack(words, 1).tobytes())


def write_nmnist(path, source):
    records = np.zeros(len(source), [("x", "u1"), ("rest", ">u4")])
    records["x"] = source["x"]
    records["rest"] = source["y"].astype(int) << 24 | (source["p"] > 0) << 23 | source["t"]
    records.tofile(path)


def write_text(path, source):
    np.savetxt(path, source.tolist(), "%d", header="x y t p")


WRITERS = {"a.npy": np.save, "a.raw": write_evt2, "a.bin": write_nmnist, "a.txt": write_text}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "parts",  # The event count and start time of each recording.
    [
        [(30, 0), (30, 0)],
        [(3000, 0), (200, 0)],
        [(200, 0), (3000, 0)],
        [(3000, 10_000), (3000, 30_000)],
        [(3000, 5_000_000), (3000, 0)],
        [(500, 0)] * 6,
        [(110_000, 0), (20_000, 0)],
    ],
)
def test_restart_is_reported(make_events, tmp_path, name, parts):
    recordings = [make_events(n, start=start, seed=i) for i, (n, start) in enumerate(parts)]
    WRITERS[name](tmp_path / name, np.concatenate(recordings))
    for read_events in (events.read, lambda path: list(events.stream(path))):
        with pytest.raises(ValueError, match=rf"{name}\. Its clock restarts near event"):
            read_events(tmp_path / name)


def test_restart_is_reported_despite_late_events(digit_events, tmp_path):
    source = np.tile(digit_events, 2)
    source["t"][100::500] = 0
    np.save(tmp_path / "a.npy", source)
    with pytest.raises(ValueError, match="clock restarts"):
        events.read(tmp_path / "a.npy", end=0.1)


SORT_KEYS = {
    "shuffled": lambda e, random: random.random(len(e)),
    "reversed": lambda e, random: -e["t"],
    "jittered": lambda e, random: e["t"] + random.integers(3000, size=len(e)),
    "shuffled within packets": lambda e, random: e["t"] // 1500 + random.random(len(e)),
    "shuffled packets": lambda e, random: random.random(len(e))[np.arange(len(e)) // 100],
    "late packet": lambda e, random: e["t"] + 50_000 * (np.arange(len(e)) // 20 == 1),
    "swapped halves": lambda e, random: np.arange(len(e)) < len(e) // 2,
    "polarity": lambda e, random: e["p"],
    "polarity within packets": lambda e, random: e["t"] // 20_000 * 4 + e["p"],
    "column": lambda e, random: e["x"],
    "row": lambda e, random: -e["y"],
    "row within packets": lambda e, random: e["t"] // 20_000 * 100 + e["y"],
    "pixel": lambda e, random: e["y"] * 34 + e["x"],
    "polarity and pixel": lambda e, random: e["p"].astype(int) * 2000 + e["x"] * 34 + e["y"],
    "tile": lambda e, random: e["y"] // 8 * 8 + e["x"] // 8,
}


@pytest.mark.parametrize("order", SORT_KEYS)
def test_unsorted_files_are_sorted(digit_events, make_events, read_and_stream, tmp_path, order):
    for source in (digit_events, make_events(60, 34, 34), make_events(120_000, 34, 34)):
        keys = SORT_KEYS[order](source, np.random.default_rng(0))
        np.save(tmp_path / "a.npy", source[np.argsort(keys, kind="stable")])
        np.testing.assert_array_equal(read_and_stream(tmp_path / "a.npy").events["t"], source["t"])
