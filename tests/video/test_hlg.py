import av
import numpy as np
import pytest

from tests.video.video_files import assert_shows, quadrants, write
from wf_keras import video

BT709 = [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)]
BT2020 = [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)]
TAGS = {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}


def compute_rgb_to_xyz(primaries):
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in [*primaries, (0.3127, 0.3290)]]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


def encode_hlg(srgb, primaries=BT2020):
    """BT.2408's display-referred mapping: white at 203 cd/m², then BT.2100's inverse EOTF."""
    values, to_xyz = srgb / 255, compute_rgb_to_xyz(primaries)
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    display = 0.203 * linear @ np.linalg.solve(to_xyz, compute_rgb_to_xyz(BT709)).T
    scene = np.maximum(display * np.maximum(display @ to_xyz[1], 1e-12)[..., None] ** (-1 / 6), 0)
    a = 0.17883277
    logarithmic = a * np.log(np.maximum(12 * scene - 1 + 4 * a, 1e-12)) + 0.5 - a * np.log(4 * a)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


def write_hlg(path, signal, codec="ffv1", pix_fmt="yuv444p10le", **settings):
    luma = signal @ (0.2627, 0.6780, 0.0593)
    chroma = np.array([(signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746])
    frame = av.VideoFrame(*luma.shape[::-1], "yuv444p10le")
    for plane, values in zip(frame.planes, [64 + 876 * luma, *(512 + 896 * chroma)], strict=True):
        plane.update(np.rint(values).astype("<u2").tobytes())
    for name, tag in TAGS.items():
        setattr(frame, name, settings.get(name, tag))
    return write(path, [frame], codec, pix_fmt=pix_fmt, **TAGS | settings)


@pytest.mark.parametrize(("tag", "primaries"), [(9, BT2020), (1, BT709)])
def test_colors_below_the_knee_survive_a_round_trip(tmp_path, tag, primaries):
    srgb = np.random.default_rng(0).integers(30, 231, (48, 64, 3))
    path = write_hlg(tmp_path / "a.mkv", encode_hlg(srgb, primaries), color_primaries=tag)
    [frame] = video.read(path).frames
    assert_shows(frame, srgb, 0.5)
    assert np.abs(frame - srgb).max() <= 4


def test_rotated_10_bit_hevc_survives_a_round_trip(tmp_path):
    path = write_hlg(
        tmp_path / "a.mov",
        encode_hlg(np.rot90(quadrants(256, 192), -1)),
        "libx265",
        "yuv420p10le",
        options={"x265-params": "log-level=none", "crf": "10"},
        prepare=lambda stream: stream.set_display_rotation(90),
    )
    assert_shows(video.read(path).frames[0], quadrants(256, 192), 3)


def test_gray_levels_match_bt2408_and_highlights_stay_distinct(tmp_path):
    levels = np.array([0, 0.38, 0.75, 0.8, 0.85, 0.9, 0.95, 1])
    signal = np.broadcast_to(levels.repeat(8)[:, None], (16, 64, 3))
    [frame] = video.read(write_hlg(tmp_path / "a.mkv", signal)).frames
    black, gray_card, white, *highlights = frame[0, 4::8, 1].tolist()
    assert black == 0
    assert gray_card == pytest.approx(100, abs=1)  # 26 of 203 cd/m², in sRGB.
    assert 240 <= white < highlights[0] < highlights[1] < highlights[-1]
