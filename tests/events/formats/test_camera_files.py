"""Files are written here an event at a time, from each format's specification."""

import struct

import faery
import numpy as np
import pytest

from wf_keras import events
from wf_keras.events.formats import records
from wf_keras.events.recording import CHUNK_EVENTS


def nmnist(rows):
    data, delay = bytearray(), 0
    for x, y, t, p in rows:
        while t - delay >= 2**23:
            data += bytes([0, 240, 0, 0, 0])
            delay += 2**13
        data += bytes([x, y]) + ((p > 0) << 23 | t - delay).to_bytes(3, "big")
    return data


def aedat2(rows):
    data = bytearray(b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n")
    for x, y, t, p in rows:
        data += struct.pack(">II", (179 - y) << 22 | (239 - x) << 12 | (p > 0) << 11, t % 2**32)
        data += struct.pack(">II", 1 << 31 | 12345 if p > 0 else 1 << 10, t % 2**32)  # No events.
    return data


def dat(rows):
    data = bytearray(b"% Version 2\n% Height 180\n% Width 240\n\x0c\x08")
    for x, y, t, p in rows:
        data += struct.pack("<II", t % 2**32, (p > 0) << 28 | y << 14 | x)
    return data


def evt2(rows):
    data = bytearray(b"% format EVT2;height=180;width=240\n% end\n")
    for x, y, t, p in rows:
        data += struct.pack("<I", 8 << 28 | (t >> 6) % 2**28)
        data += struct.pack("<I", (p > 0) << 28 | t % 64 << 22 | x << 11 | y)
    return data


def evt3(rows):
    data = bytearray(b"% evt 3.0\n% geometry 240x180\n% end\n")
    for x, y, t, p in rows:
        high, low = 8 << 12 | (t >> 12) % 4096, 6 << 12 | t % 4096
        data += struct.pack("<4H", high, low, y, 2 << 12 | (p > 0) << 11 | x)
    return data


def event_stream(rows):
    data, now = bytearray(b"Event Stream\2\0\0\1" + struct.pack("<HH", 240, 180)), 0
    for x, y, t, p in rows:
        overflows, step = divmod(t - now, 127)
        data += b"\xff" * overflows + struct.pack("<BHH", step << 1 | (p > 0), x, 179 - y)
        now = t
    return data


# The suffix, and a time that the format's counter cannot hold.
FORMATS = {
    nmnist: (".bin", 2**23),
    aedat2: (".aedat", 2**32),
    dat: (".dat", 2**32),
    evt2: (".raw", 2**34),
    evt3: (".raw", 2**24),
    event_stream: (".es", 2**20),
}


def written(folder, encode, source):
    path = folder / f"camera{FORMATS[encode][0].upper()}"
    path.write_bytes(encode(source.tolist()))
    return path


@pytest.mark.parametrize("encode", FORMATS)
@pytest.mark.parametrize(("count", "gap"), [(0, 1), (1, 9), (50, 0), (500, 3000)])
def test_round_trip(make_events, tmp_path, encode, count, gap):
    source = make_events(count, start=7, gap=gap, seed=count)
    recording = events.read(written(tmp_path, encode, source))
    assert recording.events.dtype == events.EVENT_DTYPE
    assert recording.events.tolist() == source.tolist()
    assert recording.size_inferred == (encode is nmnist)
    if count or encode is not nmnist:
        assert (recording.height, recording.width) == (180, 240)


@pytest.mark.parametrize("encode", FORMATS)
def test_time_runs_on_past_the_counter_and_across_chunks(make_events, tmp_path, encode):
    source = make_events(CHUNK_EVENTS + 5000, start=FORMATS[encode][1] - 100_000)
    path = written(tmp_path, encode, source)
    np.testing.assert_array_equal(events.read(path).events, source)
    np.testing.assert_array_equal(np.concatenate(list(events.stream(path))), source)


@pytest.mark.parametrize("encode", [aedat2, dat, evt2, evt3])
@pytest.mark.parametrize("seed", range(5))
def test_wraps_are_detected_across_pauses(make_events, tmp_path, monkeypatch, encode, seed):
    monkeypatch.setattr(records, "CHUNK_EVENTS", 1 + 3 * seed)
    max_pause_us = 16_000_000 if encode is evt3 else FORMATS[encode][1] // 2 - 100
    source = make_events(100, gap=max_pause_us, seed=seed)
    path = written(tmp_path, encode, source)
    assert events.read(path).events.tolist() == source.tolist()
    assert np.concatenate(list(events.stream(path))).tolist() == source.tolist()


@pytest.mark.parametrize("encode", [aedat2, dat, evt2, evt3])
def test_first_pause_may_last_almost_one_counter_period(make_events, tmp_path, encode):
    source, period = make_events(3), FORMATS[encode][1]
    source["t"] = 100, period - 100, period + 100
    assert events.read(written(tmp_path, encode, source)).events.tolist() == source.tolist()


@pytest.mark.parametrize("encode", [nmnist, aedat2, dat, evt2])
def test_unsorted_times_are_not_taken_for_an_overflow(make_events, tmp_path, encode):
    source = make_events(6)
    source["t"] = (500 if encode is nmnist else FORMATS[encode][1]) + np.arange(-3, 3)
    path = written(tmp_path, encode, source[[1, 0, 3, 2, 5, 4]])
    assert events.read(path).events.tolist() == source.tolist()


@pytest.mark.parametrize("encode", FORMATS)
@pytest.mark.parametrize("missing", [1, 3])
def test_truncation(make_events, tmp_path, encode, missing):
    path = written(tmp_path, encode, make_events(20))
    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(ValueError, match=r"camera\..*truncated"):
        events.read(path)


def test_an_event_that_looks_like_a_header_line(tmp_path):
    source = np.array([(239 - 160, 179 - 140, 5, -1)], events.EVENT_DTYPE)
    path = written(tmp_path, aedat2, source)
    assert b"\r\n#\n" in path.read_bytes()
    assert events.read(path).events.tolist() == source.tolist()


@pytest.mark.parametrize("encode", [evt2, evt3])
@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("plugin_name hal_plugin_gen31_fx3", (480, 640, False)),
        ("plugin_name hal_plugin_imx636_evk4", (720, 1280, False)),
        ("system_ID 48", (720, 1280, False)),
        ("plugin_name hal_plugin_gen41_evk3\n% geometry 320x200", (200, 320, False)),
        ("plugin_name unheard_of", (180, 240, True)),
        ("camera DVS1280", (180, 240, True)),
        ("camera DVXplorer_Lite", (180, 240, True)),
    ],
)
def test_size_from_the_camera_model(make_events, tmp_path, encode, line, size):
    words = encode(make_events(9).tolist()).split(b"% end\n")[1]
    (tmp_path / "a.raw").write_bytes(f"% evt {encode.__name__[-1]}.0\n% {line}\n".encode() + words)
    recording = events.read(tmp_path / "a.raw")
    assert (recording.height, recording.width, recording.size_inferred) == size


def test_atis_exposure_measurements_are_not_events(tmp_path):
    header = b"Event Stream\2\0\0\2" + struct.pack("<HH", 304, 240)
    words = struct.pack("<BHHBHH", 5 << 2 | 2, 7, 9, 1 << 2 | 1, 3, 3)
    (tmp_path / "a.es").write_bytes(header + words)
    assert events.read(tmp_path / "a.es").events.tolist() == [(7, 230, 5, 1)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.raw", b"% format EVT21;height=320;width=320\n", r"evt=2\.1"),
        ("a.aedat", b"#!AER-DAT3.1\r\n", r"AER-DAT3\.1"),
        ("a.dat", b"% Version 2\n\x0e\x08" + bytes(8), r"\[14, 8\]"),
    ],
)
def test_other_versions_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        events.read(tmp_path / name)


def test_aedat4(make_events, tmp_path):
    source, path = (
        make_events(CHUNK_EVENTS + 5000, start=1_589_163_147_368_868),
        tmp_path / "camera.aedat4",
    )
    theirs = np.zeros(len(source), faery.EVENTS_DTYPE)
    theirs["x"], theirs["y"], theirs["t"] = source["x"], source["y"], source["t"]
    theirs["on"] = source["p"] > 0
    faery.events_stream_from_array(theirs, (346, 260)).to_file(path, zero_t0=False)
    recording = events.read(path)
    np.testing.assert_array_equal(recording.events, source)
    assert (recording.height, recording.width, recording.size_inferred) == (260, 346, False)
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:100], whole[:21] + b"\x7f" + whole[22:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"camera\.aedat4.*truncated"):
            events.read(path)


def evt2_file(folder, words, header=b""):
    path = folder / "a.raw"
    path.write_bytes(b"% evt 2.0\n" + header + b"% end\n" + np.array(words, "<u4").tobytes())
    return path


@pytest.mark.parametrize("gap", [1, 200])  # Few words of other types, and many.
def test_evt2_agrees_with_faery(make_events, tmp_path, gap):
    source = make_events(CHUNK_EVENTS + 5000, start=2**34 - 20_000, gap=gap)
    words, high = [], None
    for index, (x, y, t, p) in enumerate(source.tolist()):
        if t >> 6 != high:
            high = t >> 6
            words.append(8 << 28 | high % 2**28)
        if index % 999 == 0:
            words += [10 << 28 | t % 64 << 22, 14 << 28 | 5, 15 << 28 | 5]  # A trigger and others.
        words.append((p > 0) << 28 | t % 64 << 22 | x << 11 | y)
    path = evt2_file(tmp_path, words, b"% t0 1000\n")
    ours, theirs = events.read(path).events, faery.events_stream_from_file(path).to_array()
    np.testing.assert_array_equal(ours["t"], source["t"] + 1000)
    for name in "xyt":
        np.testing.assert_array_equal(ours[name], theirs[name])
    np.testing.assert_array_equal(ours["p"] > 0, theirs["on"])


def test_an_evt2_clock_that_steps_back_a_little_has_not_restarted(tmp_path):
    path = evt2_file(tmp_path, [8 << 28 | 10, 1, 8 << 28 | 9, 2, 8 << 28 | 11, 3])
    assert events.read(path).events[["y", "t"]].tolist() == [(2, 576), (1, 640), (3, 704)]


@pytest.mark.parametrize("encode", [aedat2, evt2])
def test_a_header_of_thousands_of_lines(make_events, tmp_path, encode):
    source = make_events(9)
    path = written(tmp_path, encode, source)
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(first + b"\n" + (first[:1] + " bias µ 12\r\n".encode()) * 3000 + rest)
    recording = events.read(path)
    assert (recording.events.tolist(), recording.width) == (source.tolist(), 240)


def test_nothing_after_the_end_line_is_header(tmp_path):
    path = evt2_file(tmp_path, np.frombuffer(b"% a\x80%a \n", "<u4"))
    assert len(events.read(path).events) == 1
