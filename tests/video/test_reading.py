import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from tests.video.video_files import assert_shows, numbers, write_numbered
from wf_keras import video
from wf_keras.video import decoding, reading

# 60 frames a second, then 10.
TIMES = np.r_[np.arange(30) / 60, 0.5 + np.arange(30) / 10]


@pytest.fixture(scope="module")
def variable(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("clips") / "variable.mp4", 60, times=TIMES)


def test_sampling_goes_by_time(variable):
    np.testing.assert_allclose(video.read(variable).times, TIMES, atol=1e-6)
    clip = video.read(variable, frame_rate=5)
    np.testing.assert_allclose(clip.times, np.arange(18) / 5)
    assert numbers(clip.frames) == np.abs(TIMES - clip.times[:, None]).argmin(axis=1).tolist()


def test_start_is_included_and_end_is_not(variable):
    assert numbers(video.read(variable, 1.5, 1.8).frames) == [40, 41, 42]


@pytest.mark.parametrize(
    "options",
    [
        {"start": 1.23},
        {"end": 0.31, "max_side": 32},
        {"frame_rate": 7, "start": 1.9},
        {"frame_rate": 100, "length": 9, "position": 1},
        {"frame_rate": 8, "length": 4, "position": 0.5, "start": 0.2, "end": 3},
        {"frame_rate": 8, "length": 400, "position": 0.5},
        {"frame_rate": 0.1},
    ],
)
def test_sampling_in_memory_equals_sampling_the_file(variable, options):
    direct, later = video.read(variable, **options), video.sample(video.read(variable), **options)
    np.testing.assert_array_equal(direct.frames, later.frames)
    np.testing.assert_allclose(direct.times, later.times)


def test_memory_follows_the_clip_and_not_the_file(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 1000, "mpeg4")
    tracemalloc.start()
    clip = video.read(path, frame_rate=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * clip.frames.nbytes


def test_too_long_a_clip_is_refused_before_it_is_decoded(variable, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 20 * 48 * 64 * 3)
    assert len(video.read(variable, length=20).frames) == 20
    assert len(video.read(variable, max_side=32).frames) == 60
    monkeypatch.setattr(decoding.VideoFile, "timeline", None)
    with pytest.raises(ValueError, match=r"variable.mp4 gives too many frames.*`max_side`"):
        video.read(variable)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": -1}, "start=-1"),
        ({"start": 2, "end": 1}, "start < end"),
        ({"start": 60}, "its last is at 3.400 s"),
        ({"start": 60, "frame_rate": 8}, "no frame in that span"),
        ({"frame_rate": 0}, "frame_rate=0"),
        ({"length": 2.5}, "length=2.5"),
        ({"position": 0.5}, "needs `frame_rate` and `length`"),
        ({"max_side": 0}, "max_side=0"),
    ],
)
def test_bad_arguments(variable, options, message):
    with pytest.raises(ValueError, match=message):
        video.read(variable, **options)


@pytest.mark.parametrize(("text", "message"), [("", "is empty"), ("hello", "not a video")])
def test_files_that_are_not_videos(tmp_path, text, message):
    (tmp_path / "a.mp4").write_text(text * 99)
    with pytest.raises(ValueError, match=f"a.mp4 .*{message}"):
        video.read(tmp_path / "a.mp4")


def test_importing_loads_no_framework():
    code = "import sys, wf_keras.video; assert not {'keras', 'torch'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


class TestRealFiles:
    @pytest.fixture
    def read(self, real_data):
        return lambda name, **options: video.read(real_data / "video_files" / name, **options)

    @pytest.mark.parametrize(
        ("name", "count", "height", "width"),
        [
            ("upright.mp4", 40, 240, 320),
            ("rotated_90.mp4", 40, 240, 320),
            ("exif_rotated.jpg", 1, 240, 320),
            ("hevc_10bit.mp4", 40, 240, 320),
            ("odd_size.webm", 40, 239, 317),
            ("variable_rate.mp4", 40, 240, 320),
            ("three_frames.mp4", 3, 240, 320),
        ],
    )
    def test_the_same_frames_however_they_are_stored(self, read, name, count, height, width):
        frames, upright = read(name).frames, read("upright.mp4").frames
        assert frames.shape == (count, height, width, 3)
        assert_shows(frames, upright[:count, :height, :width], 6)

    @pytest.mark.parametrize(
        ("name", "count"),
        [("wrong_frame_count.avi", 40), ("handheld.avi", 210), ("abseiling.mp4", 250)],
    )
    def test_frame_counts_and_seeking(self, read, real_data, name, count):
        clip = read(name, max_side=64)
        assert len(clip.frames) == count
        assert video.duration(real_data / "video_files" / name) == pytest.approx(clip.duration)
        late = read(name, start=clip.times[-5], max_side=64)
        np.testing.assert_array_equal(late.frames, clip.frames[-5:])

    def test_variable_rate(self, read):
        whole, even = read("variable_rate.mp4"), read("variable_rate.mp4", frame_rate=10)
        np.testing.assert_allclose(np.diff(whole.times)[[0, -1]], [1 / 60, 1 / 10], atol=1e-3)
        nearest = np.abs(whole.times - even.times[:, None]).argmin(axis=1)
        np.testing.assert_array_equal(even.frames, whole.frames[nearest])

    def test_three_frames_are_not_dropped(self, read):
        assert len(read("three_frames.mp4", frame_rate=8, length=16, position=0.5).frames)

    @pytest.mark.parametrize("options", [{}, {"length": 2}])
    def test_truncated(self, read, options):
        with pytest.raises(ValueError, match=r"truncated\.mp4 is truncated"):
            read("truncated.mp4", **options)

    @pytest.mark.parametrize("kind", ["stabilization", "fixation"])
    @pytest.mark.parametrize(
        ("name", "unknown"), [("black_frames.mp4", range(15, 21)), ("scene_cut.mp4", [20])]
    )
    def test_nothing_is_aligned_across_black_frames_or_a_cut(self, read, name, unknown, kind):
        view = video.gaze(read(name), kind, (32, 32))
        assert np.flatnonzero(~view.valid).tolist() == list(unknown)
        camera = view.transforms @ np.linalg.inv(view.crops)
        assert np.isfinite(camera).all()
        for index in unknown:
            np.testing.assert_allclose(camera[index], camera[index - 1], atol=1e-5)
