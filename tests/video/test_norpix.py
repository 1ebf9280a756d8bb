import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.video.norpix_files import sequence
from tests.video.video_files import assert_shows, numbered, numbers, quadrants
from wf_keras import video

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
trailers = st.sampled_from([8, 16])


@st.composite
def frames(draw):
    shape = draw(st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(1, 9)))
    highest = draw(st.sampled_from([1, 256]))  # Black frames look like padding.
    channels = draw(st.sampled_from([(), (3,)]))
    return np.random.default_rng(draw(st.integers(0, 99))).integers(
        0, highest, shape + channels, "u1"
    )


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("norpix") / "clip.seq"

    def read(data, **sampling):
        path.write_bytes(data)
        return video.read(path, **sampling)

    return read


@seeded
@given(frames(), st.sampled_from(["raw", "PNG"]), trailers, st.floats(1, 240), st.booleans())
def test_lossless_frames_and_their_times_come_back(read, pixels, codec, trailer, rate, counted):
    clip = read(sequence(pixels, codec, rate, trailer, count=None if counted else 0))
    expected = pixels if pixels.ndim == 4 else np.stack([pixels] * 3, -1)
    np.testing.assert_array_equal(clip.frames, expected)
    np.testing.assert_allclose(clip.times, np.arange(len(pixels)) / rate, atol=5.1e-4)


@seeded
@given(frames(), st.sampled_from(["raw", "JPEG", "PNG"]), trailers, st.data())
def test_a_cut_file_is_never_a_shorter_clip(read, pixels, codec, trailer, data):
    whole = sequence(pixels, codec, trailer=trailer)
    last_needed = len(whole) - trailer + 5
    kept = data.draw(st.integers(24, last_needed) | st.integers(1024, last_needed))
    with pytest.raises(ValueError, match=r"clip\.seq is truncated"):
        read(whole[:kept])


@settings(seeded, max_examples=400)
@given(frames(), st.sampled_from(["raw", "JPEG", "PNG"]), trailers, st.data())
def test_damage_gives_a_clip_or_an_error_that_names_the_file(read, pixels, codec, trailer, data):
    damaged = bytearray(sequence(pixels, codec, trailer=trailer))
    places = st.integers(28, 35) | st.integers(548, 591) | st.integers(1024, len(damaged) - 1)
    for place, value in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=4)).items():
        damaged[place] = value
    with contextlib.suppress(pytest.fail.Exception), pytest.raises(ValueError, match=r"clip\.seq"):
        read(damaged)


def test_jpeg_frames_keep_their_colours_and_are_sampled_by_time(read):
    assert_shows(read(sequence([quadrants()])).frames[0], quadrants())
    data = sequence([numbered(n) for n in range(30)], rate=29.97)
    assert numbers(read(data, start=0.5, frame_rate=10, length=3).frames) == [15, 18, 21]


def test_stamps_count_unless_they_are_blank(read):
    pixels = [quadrants()] * 3
    stamped = sequence(pixels, times=1.28e9 + np.array([0, 0.1, 0.3]))
    np.testing.assert_allclose(read(stamped).times, [0, 0.1, 0.3])
    np.testing.assert_allclose(read(sequence(pixels, times=[0, 0, 0])).times, [0, 0.04, 0.08])


def test_other_kinds_are_refused(read):
    with pytest.raises(ValueError, match="Received: version 5, image format 201"):
        read(sequence([quadrants()], version=5))
