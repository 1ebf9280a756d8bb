"""EVT 2.0 and 3.0 decoder state. Expected values follow Prophesee's OpenEB decoders."""

import faery
import numpy as np
import pytest

from wf_keras import events
from wf_keras.events.formats import records

ADDR_Y, ADDR_X, VECT_BASE_X, VECT_12, VECT_8, TIME_LOW, TIME_HIGH = (
    word_type << 12 for word_type in (0, 2, 3, 4, 5, 6, 8)
)
EVT2_TIME_HIGH = 8 << 28


@pytest.fixture(params=[1, 3, 1000], ids="{} words per block".format)
def read_words(request, tmp_path, monkeypatch):
    """Returns a function from an EVT version and words to a list of (x, y, t)."""
    monkeypatch.setattr(records, "CHUNK_EVENTS", request.param)

    def read(version, words):
        payload = np.array(words, "<u4" if version == 2 else "<u2").tobytes()
        (tmp_path / "a.raw").write_bytes(f"% evt {version}.0\n% end\n".encode() + payload)
        return events.read(tmp_path / "a.raw").events[["x", "y", "t"]].tolist()

    return read


def test_evt2_skips_events_before_first_time_high(read_words):
    words = [60 << 22 | 1, 61 << 22 | 2, EVT2_TIME_HIGH | 1000, 5 << 22 | 3]
    assert read_words(2, words) == [(0, 3, 64_005)]


def test_evt3_skips_events_before_first_time_high(read_words):
    words = [TIME_LOW | 9, ADDR_Y | 1, ADDR_X | 1, TIME_HIGH | 2, ADDR_Y | 4, ADDR_X | 3]
    assert read_words(3, words) == [(3, 4, 8192)]


@pytest.mark.parametrize(("version", "words"), [(2, [1, 2]), (3, [ADDR_Y | 1, ADDR_X | 1])])
def test_events_without_any_time_high_raise(read_words, version, words):
    with pytest.raises(ValueError, match=r"a\.raw.*no TIME_HIGH"):
        read_words(version, words)


def test_evt3_skips_events_before_first_y(read_words):
    words = [ADDR_Y | 9, TIME_HIGH, ADDR_X | 1, VECT_BASE_X, VECT_8 | 3, ADDR_Y | 4, ADDR_X | 2]
    assert read_words(3, words) == [(2, 4, 0)]


def test_evt3_skips_vectors_before_first_base(read_words):
    words = [TIME_HIGH, ADDR_Y | 4, VECT_8 | 3, VECT_BASE_X | 32, VECT_12 | 2, VECT_8 | 1]
    assert read_words(3, words) == [(33, 4, 0), (44, 4, 0)]


def test_evt3_repeated_time_high_keeps_time_low(read_words):
    words = [TIME_HIGH | 1, TIME_LOW | 100, ADDR_Y, ADDR_X | 1]
    words += [TIME_HIGH | 1, ADDR_X | 2, TIME_HIGH | 2, ADDR_X | 3]
    assert read_words(3, words) == [(1, 0, 4196), (2, 0, 4196), (3, 0, 8192)]


@pytest.mark.parametrize(
    "time_highs",
    [
        [4095, 4096],
        [4095, 4107],  # The smallest gap that the evt3 library misses.
        [4000, 4101, 8191, 8192, 8193, 12000, 12300],  # Wraps that it misses and detects.
        [3000, 5000],
        [200, 199, 201, 100, 202],  # Reordered data, which is no wrap.
    ],
)
def test_evt3_time_high_is_unwrapped(read_words, time_highs):
    words = []
    for x, time_high in enumerate(time_highs):
        words += [TIME_HIGH | time_high % 4096, TIME_LOW | 7, ADDR_Y, ADDR_X | x]
    expected = [(x, 0, time_high * 4096 + 7) for x, time_high in enumerate(time_highs)]
    assert sorted(read_words(3, words)) == expected


def test_evt3_counts_wraps_between_events(read_words):
    words = [TIME_HIGH, ADDR_Y, ADDR_X | 1, *[TIME_HIGH | 2048, TIME_HIGH] * 3, ADDR_X | 2]
    assert read_words(3, words) == [(1, 0, 0), (2, 0, 3 * 2**24)]


@pytest.mark.parametrize("version", ["evt2", "evt3"])
@pytest.mark.parametrize("zero_t0", [False, True])
@pytest.mark.parametrize("max_pause_us", [3, 50_000, 40_000_000])
def test_reads_files_written_by_faery(make_events, tmp_path, version, zero_t0, max_pause_us):
    expected = make_events(2000, start=20_000_000, gap=max_pause_us)
    source = np.zeros(len(expected), faery.EVENTS_DTYPE)
    source["x"], source["y"], source["t"] = expected["x"], expected["y"], expected["t"]
    source["on"] = expected["p"] > 0
    stream = faery.events_stream_from_array(source, (240, 180))
    stream.to_file(tmp_path / "a.raw", version=version, zero_t0=zero_t0)
    np.testing.assert_array_equal(events.read(tmp_path / "a.raw").events, expected)
