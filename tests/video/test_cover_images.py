import warnings

import numpy as np
import pytest
from PIL import Image

from tests.video.video_files import numbered, numbers, quadrants
from wf_keras import discovery, video
from wf_keras.datasets import read_examples

SAME_SIZE, OTHER_SIZE = (48, 64), (20, 20)
COVERS = [
    *[(["cover.jpg"], OTHER_SIZE), (["poster.png"], SAME_SIZE), (["a title.png"], SAME_SIZE)],
    *[(["frame_1_thumb.png"], SAME_SIZE), (["0.png"], SAME_SIZE), (["frame_0.png"], OTHER_SIZE)],
    *[(["ContactSheet.jpg"], (96, 192)), (["IMG_2041.jpg", "Folder.jpg", "z.png"], SAME_SIZE)],
    ([f"thumb_{index}.png" for index in range(4)], SAME_SIZE),
    (["plot1.png", "plot2.png"], OTHER_SIZE),
]


def write_frames(directory, names):
    directory.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(names):
        Image.fromarray(numbered(index)).save(directory / name)


@pytest.mark.parametrize(("covers", "size"), COVERS)
def test_covers_are_not_frames_for_any_reader(tmp_path, covers, size):
    clips = [tmp_path / "data" / label / "take" for label in "ab"]
    for clip in clips:
        write_frames(clip, [f"frame_{index}.png" for index in range(1, 5)])
        for name in covers:
            Image.fromarray(quadrants(*size)).save(clip / name)
    frames = video.read(clips[0]).frames
    np.testing.assert_array_equal(frames, [numbered(index) for index in range(4)])
    (tmp_path / "data.csv").write_text("path,label\ndata/a/take,a\ndata/b/take,b")
    assert [example.path for example in read_examples(tmp_path / "data.csv")] == clips
    with pytest.warns(UserWarning, match=f"Left out .*{covers[0]}"):
        assert [example.path for example in read_examples(tmp_path / "data")] == clips
    with pytest.warns(UserWarning, match=f"Left out .*{covers[0]}"):
        assert discovery.find_files(tmp_path / "data", "video") == clips


@pytest.mark.parametrize(
    "names",
    [
        ["only.png"],
        ["a.png", "b.png", "c.png"],
        ["thumbs_up_1.png", "thumbs_up_2.png"],
        ["1_walk.png", "2_walk.png", "3_walk.png", "4_run.png"],
        ["1_a3f.png", "2_77c1.png", "3_bb.png", "4_0e5d.png"],
        ["left_1.png", "left_2.png", "left_3.png", "right_1.png", "right_2.png"],
    ],
)
def test_irregularly_named_frames_are_kept(tmp_path, names):
    write_frames(tmp_path, names)
    Image.fromarray(quadrants(*OTHER_SIZE)).save(tmp_path / "cover.jpg")
    assert numbers(video.read(tmp_path).frames) == [*range(len(names))]


def test_an_animated_preview_does_not_turn_frames_into_photos(tmp_path):
    write_frames(tmp_path, ["1.png", "2.png", "3.png"])
    first, second = (Image.fromarray(numbered(index)) for index in range(2))
    first.save(tmp_path / "preview.gif", save_all=True, append_images=[second])
    with warnings.catch_warnings(action="ignore"):
        assert discovery.find_files(tmp_path, "video") == [tmp_path]


def test_a_fade_with_frame_in_its_names_is_one_clip(tmp_path):
    for index in range(3):
        Image.new("L", (48, 32), 80 * index).save(tmp_path / f"frame_{index}.png")
    assert discovery.find_files(tmp_path, "video") == [tmp_path]


def test_the_sample_directory_has_six_frames(real_data):
    directory = real_data / "user_files/frames_with_cover"
    assert video.read(directory).frames.shape == (6, 32, 48, 3)
    with pytest.warns(UserWarning, match=r": cover\.jpg\.$"):
        assert discovery.find_files(directory, "video") == [directory]
