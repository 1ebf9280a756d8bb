import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.video.video_files import assert_shows, numbered, numbers, quadrants
from wf_keras import video

PICTURE = quadrants()
GREY = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))


def only_frame(path):
    clip = video.read(path)
    assert clip.times.tolist() == [0]
    return clip.frames[0]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *(("RGB", suffix) for suffix in ("jpg", "png", "bmp", "tif", "webp", "avif", "ppm", "gif")),
        ("CMYK", "jpg"),
        ("CMYK", "tif"),
        ("RGBA", "png"),
    ],
)
def test_colour_photos(tmp_path, mode, suffix):
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / f"é.{suffix}")
    assert_shows(only_frame(tmp_path / f"é.{suffix}"), PICTURE, 6)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("deep", [False, True])
def test_grey_photos_of_8_and_16_bits(tmp_path, suffix, deep):
    cv2.imwrite(tmp_path / f"a.{suffix}", GREY.astype(np.uint16) * 257 if deep else GREY)
    np.testing.assert_array_equal(only_frame(tmp_path / f"a.{suffix}"), np.dstack([GREY] * 3))


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_colour_photos_of_16_bits(tmp_path, suffix):
    cv2.imwrite(tmp_path / f"a.{suffix}", PICTURE[..., ::-1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(only_frame(tmp_path / f"a.{suffix}"), PICTURE)


def test_transparency_lies_on_white(tmp_path):
    Image.fromarray(np.dstack([PICTURE, GREY])).save(tmp_path / "a.png")
    alpha = GREY[..., None] / 255
    assert_shows(only_frame(tmp_path / "a.png"), PICTURE * alpha + 255 * (1 - alpha), 0.5)


# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: PICTURE,
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1),
    6: np.rot90(PICTURE),
    7: PICTURE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PICTURE, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert_shows(only_frame(tmp_path / f"a.{suffix}"), PICTURE, 6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("junk", [b"\xff" * 40, b"II*\0\x08\0\0\0\xff\xff" + b"\xfe" * 30])
def test_undecodable_exif_is_ignored(tmp_path, suffix, junk):
    Image.fromarray(PICTURE).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + junk, quality=95)
    assert_shows(only_frame(tmp_path / f"a.{suffix}"), PICTURE)


def test_orientation_survives_a_mistyped_tag_beside_it(tmp_path):
    # A resolution stored as text, which Pillow reads but cannot write back.
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 4, b"abc\0")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    Image.fromarray(STORED[6]).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert_shows(only_frame(tmp_path / "a.jpg"), PICTURE)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_is_a_video(tmp_path, suffix):
    first, *rest = (Image.fromarray(numbered(n)) for n in range(4))
    path = tmp_path / f"a.{suffix}"
    first.save(path, save_all=True, append_images=rest, duration=[100, 50, 200, 100])
    clip = video.read(path)
    assert numbers(clip.frames) == [0, 1, 2, 3]
    np.testing.assert_allclose(clip.times, [0, 0.1, 0.15, 0.35])


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number in (10, 2, 1, 100, 9):
        Image.fromarray(numbered(number)).save(tmp_path / f"take3_{number}.PNG")
    Image.fromarray(numbered(11, 96, 128)).convert("L").save(tmp_path / "take3_011.jpg")
    (tmp_path / "._take3_1.png").write_bytes(b"a resource fork")
    (tmp_path / "notes.txt").write_text("not a frame")
    assert numbers(video.read(tmp_path).frames) == [1, 2, 9, 10, 11, 100]
    assert numbers(video.read(tmp_path, frame_rate=15).frames) == [1, 9, 11]


def test_a_folder_without_frames_or_with_a_bad_one(tmp_path):
    with pytest.raises(ValueError, match="no frames"):
        video.read(tmp_path)
    Image.fromarray(PICTURE).save(tmp_path / "1.png")
    (tmp_path / "2.png").write_text("junk")
    with pytest.raises(ValueError, match=r"2\.png is not a photo"):
        video.read(tmp_path)


def test_a_folder_of_videos_is_not_taken_for_its_thumbnail(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "cover.jpg")
    (tmp_path / "walk.mp4").touch()
    with pytest.raises(ValueError, match="folder of videos"):
        video.read(tmp_path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "tif", "avif"])
def test_a_truncated_photo_is_an_error(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:-800])
    with pytest.raises(ValueError, match=rf"cut.{suffix} is (damaged|truncated)"):
        video.read(path)


@pytest.mark.filterwarnings("error")
def test_a_jpeg_past_the_limit_of_pillow_is_read(tmp_path, monkeypatch):
    # Phones take 200 million pixels, and Pillow refuses 179.
    exif = Image.Exif()
    exif[0x0112] = 6
    # FFmpeg recognises a small JPEG by itself, but not one of many kilobytes.
    noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    Image.fromarray(np.rot90(noise)).save(tmp_path / "a.jpg", exif=exif, quality=100)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert_shows(only_frame(tmp_path / "a.jpg"), np.dstack([noise] * 3))


def test_a_photo_past_the_limit_is_refused_from_its_header(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg")
    stated, huge = struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, 30000, 30000)
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes().replace(stated, huge))
    (tmp_path / "a.ppm").write_bytes(b"P6 30000 30000 255 ")
    for name in ("a.jpg", "a.ppm"):
        with pytest.raises(ValueError, match=f"{name} is too large"):
            video.read(tmp_path / name)
