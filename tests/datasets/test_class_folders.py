import unicodedata
import warnings

import numpy as np
import pytest
from PIL import ExifTags, Image

import zoo
from tests.video.video_files import quadrants, write_numbered
from wf_keras.datasets import Cache, check_readable, read_examples

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EVENTS = "t x y p\n0.1 3 4 1\n0.2 5 6 0\n"


@pytest.fixture
def tree(tmp_path):
    """Makes files, which are empty unless `texts` fills them."""

    def make(*names, texts=None):
        for name, text in {**dict.fromkeys(names, ""), **(texts or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return make


def listed(root, **options):
    examples = read_examples(root, **options)
    return [(e.path.relative_to(root).as_posix(), *e.labels, e.split) for e in examples]


def write_pictures(folder, pictures, name="{}.png", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(folder / name.format(number), **options)


def frames(count=3):
    return [np.roll(quadrants(), shift, axis=1) for shift in range(count)]


def test_system_files_pass_without_a_word(tree):
    decomposed = unicodedata.normalize("NFD", "café")
    root = tree(
        *[".DS_Store", "__MACOSX/walk/a.mp4", ".git/x/a.mp4", "walk/._a.mp4", "walk/Thumbs.db"],
        *["walk/a 10.MP4", "walk/a 2.mov", "walk/day 2/b.avi", f"{decomposed}/走.mp4"],
    )
    assert listed(root) == [
        (f"{decomposed}/走.mp4", "café", None),
        ("walk/a 2.mov", "walk", None),
        ("walk/a 10.MP4", "walk", None),
        ("walk/day 2/b.avi", "walk", None),
    ]


def test_notes_and_thumbnails_beside_videos_are_named_and_left_out(tree):
    strays = ["a/1.jpg", "a/1.txt", "a/cover.png", "b/labels.csv", "b/x.mat", "loose.mp4"]
    root = tree("a/1.mp4", "b/2.mp4", *strays, texts={"a/1.txt": EVENTS})
    (root / "empty").mkdir()
    with pytest.warns(UserWarning, match=", ".join(["empty", *strays])):
        assert listed(root) == [("a/1.mp4", "a", None), ("b/2.mp4", "b", None)]


def test_notes_are_told_from_text_events_but_damage_is_kept(tree):
    texts = {"a/1.txt": EVENTS, "a/todo.txt": "Film more.", "a/labels.csv": "1.txt,0,1,2\n"}
    root = tree("a/notes.txt", "b/blank.txt", texts=texts | {"b/2.txt": "garbage"})
    with pytest.warns(UserWarning, match="a/labels.csv, a/notes.txt, a/todo.txt"):
        examples = read_examples(root)
    assert examples.kind == "events"
    with pytest.raises(ValueError, match=r"2 of 3 .*\n.*2\.txt.*\n.*blank\.txt has no events"):
        check_readable(examples)


def test_a_cache_spares_only_what_has_passed_unchanged(tree, tmp_path_factory, monkeypatch):
    examples = read_examples(root := tree(texts={"a/1.txt": EVENTS, "b/2.txt": EVENTS}))
    cache = Cache(tmp_path_factory.mktemp("checks"))
    check_readable(examples, cache=cache)
    with monkeypatch.context() as patch:
        patch.setattr("wf_keras.events.stream", None)
        check_readable(examples, cache=cache)
    with pytest.raises(ValueError, match="2 of 2"):
        check_readable(examples, cache=cache, sensor=(2, 2))
    (root / "b/2.txt").write_text("garbage")
    for _ in range(2):
        with pytest.raises(ValueError, match=r"1 of 2 .*\n.*2\.txt"):
            check_readable(examples, cache=cache)


@pytest.mark.parametrize("form", ["{split}/{label}", "data/{split}/{label}", "{label}/{split}"])
def test_splits(tree, form):
    rows = [("Train", "a", "train"), ("Train", "b", "train"), ("val", "a", "validation")]
    rows += [("TEST", "b", "test")]
    expected = [(form.format(split=s, label=c) + "/1.bin", c, split) for s, c, split in rows]
    assert sorted(listed(tree(*(path for path, *_ in expected)))) == sorted(expected)


@pytest.mark.parametrize("form", ["{0}/{1}", "{0}/{0}/{1}", "{1}/{0}"])
def test_splits_with_longer_names_are_not_classes(tree, form):
    splits = {"training_set": "train", "Validation Data": "validation", "videos-test": "test"}
    expected = [(form.format(n, c) + "/1.bin", c, splits[n]) for n in splits for c in "ab"]
    assert sorted(listed(tree(*(path for path, *_ in expected)))) == sorted(expected)


@pytest.mark.parametrize("form", ["{0}/{1}", "{1}/{0}"])
@pytest.mark.parametrize(
    "splits",
    [
        {"eval": "validation"},
        {"Evaluation Set": "validation", "test": "test"},
        {"dev": "validation", "eval": "test"},
        {"hold-out": "test"},
        {"held_out": "validation", "test": "test"},
    ],
)
def test_held_out_directories_are_splits(tree, form, splits):
    splits = {"train": "train", **splits}
    expected = [(form.format(n, c) + "/1.bin", c, splits[n]) for n in splits for c in "ab"]
    assert sorted(listed(tree(*(path for path, *_ in expected)))) == sorted(expected)


def test_eval_beside_the_files_of_a_class_is_held_out(tree):
    splits = [split for *_, split in listed(tree("a/1.bin", "a/eval/2.bin", "b/3.bin"))]
    assert splits == [None, "validation", None]


@pytest.mark.parametrize("prefix", ["", "train/"])
@pytest.mark.parametrize(
    "labels", [("eval", "walk"), ("evaluation", "meeting", "training"), ("eval", "holdout")]
)
def test_a_class_may_be_named_like_a_held_out_split(tree, prefix, labels):
    examples = read_examples(tree(*(f"{prefix}{label}/1.mp4" for label in labels)))
    assert (examples.labels, len(examples.split("train"))) == (labels, len(labels))


@pytest.mark.parametrize("kind", [None, "video"])
def test_photos_among_videos_are_still_clips(tree, kind):
    names = ["a/1.mp4", "a/2.jpg", "a/cover_face.jpg", "a/3.mp4", "b/1.mp4", "c/4.png"]
    names += ["thumbs_up/1.mp4", "thumbs_up/thumbs_up_2.jpg"]
    root = tree(*names)
    assert sorted(path for path, *_ in listed(root, kind=kind)) == sorted(names)
    assert read_examples(root, kind=kind).kind == "video"


def test_one_video_in_each_class_makes_the_data_video(tree):
    examples = read_examples(tree(*(f"{c}/{n}" for c in "ab" for n in ["0.mp4", "1.jpg", "2.jpg"])))
    assert (examples.kind, len(examples)) == ("video", 6)


@pytest.mark.parametrize(
    "name",
    [
        *["a/take 1.JPG", "a/take 1.mp4.png", "a/take 1-poster.jpg", "a/thumb_take_1.jpg"],
        *["a/Cover 2.png", "a/AlbumArtSmall.jpg", "a/thumbs/take 1.jpg", "thumbnails/x.jpg"],
        *["b/poster.jpg", "b/frames.jpg", "b/b_cover.jpg", "a/unreadable.heic"],
    ],
)
def test_thumbnails_among_videos_are_not_still_clips(tree, name):
    root = tree("a/take 1.mp4", name)
    write_pictures(root / "b/frames", frames())
    with pytest.warns(UserWarning, match=f": {name}.$"):
        assert [path for path, *_ in listed(root)] == ["a/take 1.mp4", "b/frames"]


def test_classes_that_may_be_splits_are_warned_of(tree):
    with pytest.warns(UserWarning, match="seg_test is taken as a class"):
        read_examples(tree("seg_train/a/1.bin", "seg_test/a/1.bin"))


def test_a_gif_is_a_photo_unless_it_moves(tree):
    root = tree("a/1.jpg", "b/1.jpg", "b/2.jpg")
    first, *others = map(Image.fromarray, frames())
    first.save(root / "a/still.GIF")
    first.save(root / "a/moving.gif", save_all=True, append_images=others)
    with pytest.warns(UserWarning, match=r": a/moving\.gif\.$"):
        assert ("a/still.GIF", "a", None) in listed(root)


def test_a_train_may_be_a_vehicle(tree):
    assert read_examples(tree("car/1.jpg", "train/1.jpg")).labels == ("car", "train")


def test_unlabelled_test_files_are_named(tree):
    with pytest.warns(UserWarning, match="test/9.jpg"):
        assert listed(tree("train/a/1.jpg", "test/9.jpg")) == [("train/a/1.jpg", "a", "train")]


def test_links_are_followed_once(tree):
    root = tree("data/a/1.mp4", "elsewhere/2.mp4") / "data"
    (root / "b").symlink_to(root.parent / "elsewhere")
    (root / "a" / "loop").symlink_to(root)
    (root / "a" / "gone.mp4").symlink_to(root / "nothing")
    assert [path for path, *_ in listed(root)] == ["a/1.mp4", "a/gone.mp4", "b/2.mp4"]


def test_folders_of_frames_are_videos(tree):
    root = tree("b/other.mp4")
    for name in ("a/one", "a/two", "b/one"):
        write_pictures(root / name, frames())
    assert [path for path, *_ in listed(root)] == ["a/one", "a/two", "b/one", "b/other.mp4"]
    assert read_examples(root).kind == "video"
    with pytest.warns(UserWarning, match="other.mp4"):
        assert len(read_examples(root, kind="photo")) == 9


def test_one_class_of_frame_folders_is_not_a_wrapper(tmp_path):
    for name in ("a/one", "a/two"):
        write_pictures(tmp_path / name, frames())
    assert listed(tmp_path) == [("a/one", "a", None), ("a/two", "a", None)]


@pytest.mark.parametrize("reason", ["in the class", "sizes", "unrelated", "names", "camera"])
def test_photos_are_not_frames(tmp_path, reason):
    camera = Image.Exif()
    camera[ExifTags.Base.Model] = "A phone"
    pictures = {
        "sizes": [quadrants(48, 64), quadrants(50, 64)],
        "unrelated": [quadrants(), 255 - quadrants()],
    }.get(reason, frames(2))
    for label in "ab":
        folder = tmp_path / label / ("" if reason == "in the class" else "more")
        write_pictures(
            folder, pictures, "{}.jpg", **({"exif": camera} if reason == "camera" else {})
        )
        if reason == "names":
            (folder / "2.jpg").rename(folder / "cat.jpg")
    examples = read_examples(tmp_path)
    assert (examples.kind, len(examples)) == ("photo", 4)
    if reason != "in the class":
        assert listed(tmp_path, kind="video") == [("a/more", "a", None), ("b/more", "b", None)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.mp4", "b/1.aedat4"], "--kind. Received: 1 videos and 1 event recordings"),
        (["1.mp4", "labels.csv"], r"no class folders.*labels\.csv is a manifest"),
        (["train/1.mp4", "test/1.mp4"], "no class folders"),
        ([], "no class folders.*no files"),
    ],
)
def test_a_doubt_is_refused(tree, names, message):
    with pytest.raises(ValueError, match=message):
        read_examples(tree(*names))


def test_every_unreadable_example_is_listed(tree):
    rows = "good.mp4,a,\ncut.mp4,a,\nempty.mp4,a,\nnone.mp4,b,\ngood.mp4,b,9\ncut.jpg,b,\nframes,b,"
    root = tree("empty.mp4", texts={"data.csv": "path,label,start\n" + rows})
    whole = write_numbered(root / "good.mp4", 30, muxer={"movflags": "faststart"}).read_bytes()
    (root / "cut.mp4").write_bytes(whole[:-200])
    write_pictures(root / "frames", frames(), "{}.jpg")
    for cut in ("cut.jpg", "frames/3.jpg"):
        (root / cut).write_bytes((root / "frames/1.jpg").read_bytes()[:-60])
    examples = read_examples(root / "data.csv")
    check_readable(examples[:1])
    with pytest.raises(ValueError, match="6 of 7") as raised:
        check_readable(examples)
    causes = [
        "cut.mp4 is truncated",
        "empty.mp4 is empty",
        "none.mp4",
        "From 9 s",
        "cut.jpg",
        "3.jpg",
    ]
    for cause, line in zip(causes, str(raised.value).splitlines()[1:], strict=True):
        assert cause in line


def test_a_truncated_recording_is_unreadable(tree):
    root = tree("a/1.bin", "b/2.bin")
    (root / "a/1.bin").write_bytes(zoo.sample("digit_7.bin").read_bytes())
    (root / "b/2.bin").write_bytes(zoo.sample("digit_7.bin").read_bytes()[:103])
    with pytest.raises(ValueError, match=r"1 of 2 .*\n.*2\.bin"):
        check_readable(read_examples(root))


@pytest.mark.parametrize(
    ("folder", "expected"),
    [("nmnist", ("events", 1000, 10)), ("jhmdb", ("video", 928, 21)), ("cub", ("photo", 1402, 25))],
)
def test_real_data_sets_as_they_lie(real_data, folder, expected):
    with warnings.catch_warnings(action="ignore"):
        examples = read_examples(real_data / folder)
    assert (examples.kind, len(examples), len(examples.labels)) == expected
