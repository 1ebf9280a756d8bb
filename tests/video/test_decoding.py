import os
import wave
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.video.video_files import (
    assert_shows,
    numbered,
    numbers,
    quadrants,
    write,
    write_numbered,
)
from wf_keras import video
from wf_keras.video import decoding

FORMATS = [
    ("mp4", "libx264", {}),
    ("mp4", "libx264", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
    ("mov", "libx265", {"pix_fmt": "yuv420p10le", "options": {"x265-params": "log-level=none"}}),
    ("mkv", "libx264", {}),
    ("webm", "libvpx", {}),
    ("avi", "mpeg4", {"max_b_frames": 2}),
    ("avi", "libx264", {}),
    ("avi", "mjpeg", {"pix_fmt": "yuvj420p"}),
    ("ts", "libx264", {}),
    ("mpg", "mpeg2video", {"max_b_frames": 2}),
    ("flv", "flv", {}),
    ("wmv", "wmv2", {}),
    ("h264", "libx264", {}),
]


@pytest.mark.parametrize(("suffix", "codec", "settings"), FORMATS)
def test_every_format_gives_the_right_frames_at_the_right_times(tmp_path, suffix, codec, settings):
    path = write_numbered(tmp_path / f"a.{suffix}", 150, codec, **settings)
    clip = video.read(path)
    assert numbers(clip.frames) == list(range(150))
    np.testing.assert_allclose(clip.times, np.arange(150) / 25, atol=1e-3)
    assert video.duration(path) == pytest.approx(149 / 25, abs=1e-3)
    for first in (26, 39, 40, 41, 99, 147):
        assert numbers(video.read(path, first / 25, length=3).frames) == [*range(first, first + 3)]
    last = video.read(path, frame_rate=25, length=4, position=1)
    assert numbers(last.frames) == [146, 147, 148, 149]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotated_and_mirrored_video_comes_out_upright(tmp_path, turns, mirrored):
    # A player turns the stored picture anticlockwise, then mirrors it.
    stored = np.rot90(quadrants()[:, :: -1 if mirrored else 1], -turns)
    path = write(
        tmp_path / "a.mp4",
        [stored] * 2,
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert_shows(video.read(path).frames[1], quadrants())


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_pixels_come_out_square(tmp_path, suffix, turns):
    path = write(
        tmp_path / f"a.{suffix}",
        [quadrants(48, 32)] * 2,
        sample_aspect_ratio=Fraction(2),
        prepare=lambda stream: stream.set_display_rotation(90 * turns),
    )
    assert_shows(video.read(path).frames[0], np.rot90(quadrants(48, 64), turns), 6)


def test_what_a_phone_trimmed_away_stays_hidden(tmp_path):
    # Trimming keeps the frames back to a key frame, and hides them with an edit list.
    path = write_numbered(tmp_path / "a.mp4", 80, times=(np.arange(80) - 7) / 25)
    assert numbers(video.read(path).frames) == list(range(7, 80))
    assert numbers(video.read(path, start=2, length=1).frames) == [57]
    assert video.duration(path) == pytest.approx(72 / 25)


@pytest.mark.parametrize(
    ("b_frame_count", "has_delay_packet", "uncoded_count"),
    [(2, True, 0), (2, True, 1), (0, False, 3)],
)
def test_avi_duration_ignores_placeholder_packets(
    tmp_path, b_frame_count, has_delay_packet, uncoded_count
):
    source_path = write_numbered(tmp_path / "a.avi", 50, "mpeg4", max_b_frames=b_frame_count)
    with av.open(source_path) as source, av.open(tmp_path / "b.avi", "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        # FFmpeg accepts a delay packet only from an encoder that identifies as XviD or DivX.
        packets = [(bytes(p).replace(b"Lavc", b"XviD"), p.is_keyframe) for p in source.demux()][:-1]
        packets[1:1] = [(b"\x7f", False)] * has_delay_packet  # As in HMDB51.
        for index in range(uncoded_count):  # A P-VOP with vop_coded = 0.
            packets.append((b"\0\0\1\xb6" + (0x504F | index << 7).to_bytes(2), False))
        for index, (data, is_keyframe) in enumerate(packets):
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe = stream, is_keyframe
            packet.time_base, packet.pts, packet.dts = Fraction(1, 25), index, index
            container.mux(packet)
    clip = video.read(tmp_path / "b.avi")
    assert numbers(clip.frames)[:50] == list(range(50))
    assert video.duration(tmp_path / "b.avi") == pytest.approx(clip.duration)
    assert len(video.read(tmp_path / "b.avi", frame_rate=25, length=4, position=1).frames) == 4


def test_a_change_of_size_and_clock_in_mid_stream(tmp_path):
    small = write_numbered(tmp_path / "small.ts", 10)
    large = write(tmp_path / "large.ts", [numbered(n, 96, 128) for n in range(10, 20)])
    (tmp_path / "joined.ts").write_bytes(small.read_bytes() + large.read_bytes())
    clip = video.read(tmp_path / "joined.ts")
    assert clip.frames.shape == (20, 48, 64, 3)
    assert numbers(clip.frames) == list(range(20))
    np.testing.assert_allclose(clip.times, np.arange(20) / 25, atol=1e-3)


def test_joined_recordings_are_sampled_on_one_clock(tmp_path):
    parts = [
        write(tmp_path / f"{first}.ts", map(numbered, range(first, first + 100))).read_bytes()
        for first in (0, 100)
    ]
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(parts))
    assert video.duration(path) == pytest.approx(199 / 25)
    for first in (50, 98, 150):
        assert numbers(video.read(path, first / 25, length=3).frames) == [*range(first, first + 3)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_undecodable_metadata(tmp_path, suffix):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "TITLE"

    path = write_numbered(tmp_path / f"a.{suffix}", 3, prepare=tag)
    assert b"TITLE" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"TITLE", b"\xff\xfe\xe9\x80\xc0"))
    assert numbers(video.read(path).frames) == [0, 1, 2]


@pytest.mark.parametrize(
    "name",
    ["vidéo 動画 🎥.MP4", "100%d.mp4", "concat:a.mp4", "a", "a.jpg", os.fsdecode(b"\xe9.mp4")],
)
def test_any_name_is_a_local_file(tmp_path, monkeypatch, name):
    write_numbered(tmp_path / "first.mp4", 3).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert numbers(video.read(name).frames) == [0, 1, 2]


@pytest.mark.parametrize("pattern", ["file:{}", "file://{}", "concat:{0}|{0}", "cache:{}"])
def test_protocols_are_not_followed(tmp_path, pattern):
    path = write_numbered(tmp_path / "a.ts", 3)
    with pytest.raises(FileNotFoundError, match="not a local file"):
        video.read(pattern.format(path))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_open_no_other_file(tmp_path, name, text):
    write_numbered(tmp_path / "a.ts", 10)
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as container:  # FFmpeg by itself would follow it.
        assert len(list(container.decode(video=0))) == 10
    with pytest.raises(ValueError, match="not a video or photo"):
        video.read(tmp_path / name)


def test_audio_only_files_get_a_clear_error(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    with av.open(tmp_path / "a.wav") as source, av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 8000)
        for frame in [*source.decode(audio=0), None]:
            container.mux(stream.encode(frame))
    for name in ("a.wav", "a.mp4"):
        with pytest.raises(ValueError, match=rf"{name} has no video.*audio"):
            video.read(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "muxer"),
    [("mp4", {"movflags": "faststart"}), *((s, {}) for s in ("mp4", "mkv", "avi", "flv", "ts"))],
)
def test_a_truncated_file_is_never_half_a_clip(tmp_path, suffix, muxer):
    noise = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    path = write(tmp_path / f"cut.{suffix}", noise, muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for _ in range(10):  # The decoder's threads must not make this a matter of luck.
        with pytest.raises(ValueError, match=rf"cut.{suffix} is (truncated|damaged)"):
            video.read(path)


@pytest.mark.parametrize("suffix", ["ts", "h264"])
def test_threads_miss_no_cut_in_a_stream(tmp_path, monkeypatch, suffix):
    noise = np.random.default_rng(0).integers(0, 35, (8, 192, 256, 3), np.uint8)
    whole = write(tmp_path / f"whole.{suffix}", quadrants(192, 256) + noise).read_bytes()
    path, open_file = tmp_path / f"cut.{suffix}", decoding.VideoFile._open

    def outcomes(threads):
        def open_with_threads(self):
            open_file(self)
            self._stream.codec_context.thread_count = threads

        monkeypatch.setattr(decoding.VideoFile, "_open", open_with_threads)
        for length in np.linspace(len(whole) / 2, len(whole), 20, dtype=int):
            path.write_bytes(whole[:length])
            try:
                yield len(video.read(path).frames)
            except ValueError:
                yield "refused"

    alone = list(outcomes(1))
    assert alone.count("refused") > 5
    assert alone[-1] == 8
    assert list(outcomes(4)) == alone


@pytest.mark.parametrize("stated", [0.0, 0.1, 1000.0])
def test_a_wrong_duration_changes_no_frame(tmp_path, monkeypatch, stated):
    path, inspect = write_numbered(tmp_path / "a.mp4", 40), decoding.VideoFile._inspect

    def misled(self):
        inspect(self)
        self.stated_duration = stated

    monkeypatch.setattr(decoding.VideoFile, "_inspect", misled)
    assert numbers(video.read(path).frames) == list(range(40))


@pytest.mark.parametrize("suffix", ["ts", "h264"])
def test_a_broadcast_may_begin_long_before_a_key_frame(tmp_path, suffix):
    settings = {"gop_size": 400, "options": {"sc_threshold": "0"}}
    path = write_numbered(tmp_path / f"a.{suffix}", 420, **settings)
    with av.open(path) as container:
        tenth = [packet.pos for packet in container.demux(video=0)][10]
    path.write_bytes(path.read_bytes()[tenth:])
    assert numbers(video.read(path).frames) == list(range(400, 420))


def test_a_hole_in_a_broadcast_is_an_error(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (30, 96, 128, 3), np.uint8)
    whole = write(tmp_path / "a.ts", noise).read_bytes()
    (tmp_path / "a.ts").write_bytes(whole[: 188 * 100] + whole[188 * 103 :])
    with pytest.raises(ValueError, match=r"a\.ts is damaged"):
        video.read(tmp_path / "a.ts")


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("tag", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, tag, red, blue, full_range):
    rgb = quadrants() / 255
    luma = rgb @ (red, 1 - red - blue, blue)
    chroma = [(rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)]
    floor, tall, wide = (0, 255, 255) if full_range else (16, 219, 224)
    planes = np.rint([floor + tall * luma, *(128 + wide * np.array(chroma))]).astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    frame.colorspace, frame.color_range = tag, 1 + full_range
    tags = {"colorspace": tag, "color_range": 1 + full_range}
    path = write(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="yuv444p", **tags)
    assert_shows(video.read(path).frames[0], quadrants(), 1.5)


def test_hdr10_white_is_white(tmp_path):
    planes = np.full((3, 48, 64), 128, np.uint8)
    planes[0] = 16 + round(219 * 0.58)  # ITU-R BT.2408's reference white.
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 16, "color_range": 1}
    for name, value in tags.items():
        setattr(frame, name, value)
    path = write(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="yuv444p", **tags)
    assert video.read(path).frames.min() > 220


def test_a_clip_from_an_hour_decodes_only_its_neighbourhood(tmp_path, monkeypatch):
    path = write_numbered(tmp_path / "hour.mp4", 7200, "mpeg4", rate=2)
    decode, decoded = decoding.VideoFile._decode, []
    monkeypatch.setattr(
        decoding.VideoFile,
        "_decode",
        lambda *a, **k: (decoded.append(1) or f for f in decode(*a, **k)),
    )
    middle = video.read(path, frame_rate=2, length=64, position=0.5)
    assert numbers(middle.frames) == list(range(3568, 3632))
    assert len(decoded) < 100
    decoded.clear()
    assert numbers(video.read(path, frame_rate=1 / 450).frames) == list(range(0, 7200, 900))
    assert len(decoded) < 200


def test_frames_past_the_limit_are_refused(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16000 H14000 F25:1 C420\nFRAME\n")
    with pytest.raises(ValueError, match=r"a.y4m is too large.*16000×14000"):
        video.read(tmp_path / "a.y4m")
    (tmp_path / "b.y4m").write_bytes(
        b"YUV4MPEG2 W64 H64 F25:1 A60000:1 Cmono\nFRAME\n" + bytes(4096)
    )
    with pytest.raises(ValueError, match=r"b.y4m is too large"):
        video.read(tmp_path / "b.y4m")
