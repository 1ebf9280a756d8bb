import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from wf_keras import events

# Count, first and last event as (x, y, t, p), (height, width), and whether that is inferred.
REAL_FILES = {
    "davis346.aedat4": (
        6676,
        (215, 164, 1589163147368868, 1),
        (96, 229, 1589163147538809, 1),
        (260, 346, False),
    ),
    "gen3_evt2.raw": (521252, (35, 443, 913716224, 1), (12, 471, 913812095, -1), (480, 640, False)),
    "gen4_evt3.raw": (
        219596,
        (874, 200, 11718656, -1),
        (1218, 572, 11727457, 1),
        (720, 1280, False),
    ),
    "dvs.es": (473225, (0, 0, 0, 1), (38, 193, 999000, 1), (240, 320, False)),
    "ncars.dat": (2009, (25, 8, 0, -1), (75, 28, 99952, 1), (42, 78, True)),
    "ncaltech101.bin": (67445, (131, 2, 6, 1), (40, 15, 299364, 1), (173, 151, True)),
    "slider_depth.txt": (50000, (96, 133, 3811, -1), (70, 103, 174156, 1), (180, 240, True)),
    "davis240.aedat": (162771, None, None, (180, 240, False)),
    "header_only.aedat": (0, None, None, (260, 346, False)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files(real_data, name):
    count, first, last, size = REAL_FILES[name]
    path = real_data / "event_files" / name
    recording, stream = events.read(path), events.stream(path)
    assert len(recording.events) == count
    if first:
        assert recording.events[[0, -1]].tolist() == [first, last]
    for source in (recording, stream):
        assert (source.height, source.width, source.size_inferred) == size
    assert b"".join(chunk.tobytes() for chunk in stream) == recording.events.tobytes()


def test_importing_is_light():
    heavy = "{'keras', 'tensorflow', 'faery', 'evt3', 'h5py', 'pyarrow'}"
    code = f"import sys, wf_keras.events; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("order", ["sorted", "reversed", "shuffled", "by polarity"])
def test_start_and_end_count_from_the_earliest_event(make_events, tmp_path, order):
    source = make_events(140_000)
    source["t"] = 10**15 + np.arange(len(source))
    indices = {
        "sorted": slice(None),
        "reversed": slice(None, None, -1),
        "shuffled": np.random.default_rng(0).permutation(len(source)),
        "by polarity": np.argsort(source["p"], kind="stable"),
    }[order]
    np.save(tmp_path / "a.npy", source[indices])
    np.testing.assert_array_equal(events.read(tmp_path / "a.npy").events, source)
    part = events.read(tmp_path / "a.npy", start=0.06, end=0.07)
    np.testing.assert_array_equal(part.events, source[60_000:70_000])
    after = events.read(tmp_path / "a.npy", start=5)
    assert (len(after.events), after.height, after.width) == (0, 180, 240)


def test_streaming_a_file_needs_little_memory(make_events, tmp_path):
    np.save(tmp_path / "a.npy", make_events(3_000_000))
    tracemalloc.start()
    total = sum(len(window.events) for window in events.windows(tmp_path / "a.npy", 100_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 3_000_000
    assert peak < 10e6  # The file takes 39 MB.


def test_the_callers_sensor_comes_first_and_must_hold_the_events(make_events, tmp_path):
    np.savez(tmp_path / "a.npz", events=make_events(9), height=200, width=300)
    assert events.read(tmp_path / "a.npz").width == 300
    recording = events.read(tmp_path / "a.npz", sensor=(180, 240))
    assert (recording.height, recording.width, recording.size_inferred) == (180, 240, False)
    with pytest.raises(ValueError, match=r"a\.npz.*180 wide and 240 high.*x=239"):
        events.read(tmp_path / "a.npz", sensor=(240, 180))


@pytest.mark.parametrize("suffix", events.SUFFIXES)
def test_missing_and_foreign_files_are_named(tmp_path, suffix):
    path = tmp_path / f"other{suffix.upper()}"
    with pytest.raises(FileNotFoundError, match="other"):
        events.read(path)
    for content in (np.random.default_rng(0).bytes(4000), b"Dear reader, hello.\n" * 200):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"^Cannot read .*other\.\w+\. It "):
            events.read(path)


@pytest.mark.parametrize(
    "settings",
    [
        {"start": -1},
        {"start": 2, "end": 1},
        {"sensor": (0, 5)},
        {"sensor": "3x4"},
        {"columns": "t,x,y"},
        {"time_unit": "h"},
    ],
)
def test_bad_arguments_are_refused(settings):
    with pytest.raises(ValueError, match=f"Received: {next(iter(settings))}="):
        events.read("a.txt", **settings)


def test_an_unknown_suffix_lists_the_known(tmp_path):
    (tmp_path / "a.bag").touch()
    with pytest.raises(ValueError, match=r"a\.bag.*\.aedat4.*suffix='\.bag'"):
        events.read(tmp_path / "a.bag")
