"""Charades, Charades-Ego, Olympic Sports and CUB-200-2011."""

import numpy as np
import pytest

from tests.datasets import official_layouts as layouts
from tests.datasets.test_clips import model_with
from tests.video.video_files import assert_shows, numbered, numbers, quadrants
from wf_keras import datasets
from wf_keras.datasets.charades import read_actions
from wf_keras.datasets.cub import read_photos

ACTIONS = {
    "AAAAA": "c077 0.00 0.30;c003 0.55 9.00;c156 0.80 0.20;c003 0.60 0.70;c010 5.00 6.00",
    "1E234": "",
}


def prepare(builder, folder):
    return datasets.prepare(builder, folder, folder.parent / "prepared")


def records(builder, split):
    return sorted(builder.as_dataset(split).as_numpy_iterator(), key=lambda each: each["id"])


@pytest.fixture(scope="module")
def charades(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("charades") / "data", [*map(numbered, range(25))]
    return prepare(datasets.Charades, layouts.charades(folder, {"test": ACTIONS}, frames=frames))


def test_charades_cuts_intervals_but_keeps_every_label(charades):
    empty, full = records(charades, "test")
    assert (empty["id"], empty["labels"].sum(), len(empty["actions"]["label"])) == (b"1E234", 0, 0)
    assert np.flatnonzero(full["labels"]).tolist() == [3, 10, 77, 156]
    assert full["actions"]["label"].tolist() == [77, 3, 3]
    np.testing.assert_allclose(full["actions"]["end"], [0.3, 1.0, 0.7], 1e-6)


def test_a_clips_target_is_what_happens_during_it(charades):
    model, test = model_with(5, 48, 64, 24, "none"), charades.as_dataset("test")
    clips = datasets.tfds_clips(model, test, clips=3)
    assert len(clips) == 6
    found = [(numbers(x["frames"])[0], *np.flatnonzero(y)) for x, y in clips.as_numpy_iterator()]
    assert sorted([found[:3], found[3:]]) == [[(0,), (10,), (20,)], [(0, 77), (10, 3), (20, 3)]]

    one = test.filter(lambda record: record["id"] == "AAAAA")
    clips = datasets.tfds_clips(model_with(1, 48, 64, 24, "none"), one, True, False, 0, clips=30)
    seen = {tuple(np.flatnonzero(y)): y.max() for _, y in clips.as_numpy_iterator()}
    assert seen == {(77,): 1, (): 0, (3,): 1}


def test_ego_ids_may_have_their_ending_or_not(tmp_path):
    splits = {"train": {"AAAAAEGO": "c001 0 1", "BBBBB": ""}}
    builder = prepare(datasets.CharadesEgo, layouts.charades(tmp_path / "data", splits, ego=True))
    assert [r["path"][-12:] for r in records(builder, "train")] == [
        b"AAAAAEGO.mp4",
        b"BBBBBEGO.mp4",
    ]
    next(tmp_path.rglob("BBBBBEGO.mp4")).unlink()
    with pytest.raises(FileNotFoundError, match=r"lacks videos of .*only1st\.csv: BBBBB"):
        prepare(datasets.CharadesEgo, tmp_path / "data")


@pytest.mark.parametrize("actions", ["c157 1 2", "c001 1", "c001 nan 2"])
def test_a_bad_action_names_its_row(tmp_path, actions):
    (tmp_path / "a.csv").write_text(layouts.charades_table({"AAAAA": "", "BBBBB": actions}))
    with pytest.raises(ValueError, match=f"Row 3 of .*Received: '{actions}'"):
        read_actions(tmp_path / "a.csv")


def test_map_by_hand_and_by_ranking():
    # The unlabelled video would come first. Without it, the positives are first and third.
    scores = [[[0.9], [0.1]], [[0.2], [0.3]], [[0.5], [0.5]], [[1.0], [1.0]]]
    labels = [[1, 0], [1, 0], [0, 1], [0, 0]]
    expected = np.mean([(1 + 2 / 3) / 2, 1 / 2])
    assert datasets.charades_map(labels, np.tile(scores, 2)) == pytest.approx(expected)

    random = np.random.default_rng(0)
    labels, scores = random.random((60, 5)) < 0.2, random.random((60, 3, 5))
    best, labelled = scores.max(1)[labels.any(1)], labels[labels.any(1)]
    ranks = [np.flatnonzero(labelled[np.argsort(-best[:, c]), c]) + 1 for c in range(5)]
    expected = np.mean([np.mean(np.arange(1, len(r) + 1) / r) for r in ranks])
    assert datasets.charades_map(labels, scores) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"scores.shape=\(180, 5\)"):
        datasets.charades_map(labels, scores.reshape(-1, 5))


def test_olympic_sports(tmp_path):
    folder = layouts.olympic_sports(tmp_path / "data")
    builder = prepare(datasets.OlympicSports, folder)
    assert builder.info.features["label"].names == ["bowling", "diving_platform_10m"]
    assert [(r["id"], r["label"]) for r in records(builder, "test")] == [
        (b"bowling/-v.test_001_009", 0),
        (b"diving_platform_10m/-v.test_000_009", 1),
    ]
    (folder / "train_test_split/train/bowling.txt").write_text("\nabsent\n")
    with pytest.raises(ValueError, match=r"Line 2 of .*bowling\.txt .*'absent'"):
        prepare(datasets.OlympicSports, folder)


def test_cub(tmp_path):
    builder = prepare(datasets.Cub200, layouts.cub(tmp_path / "data"))
    train, test = records(builder, "train"), records(builder, "test")
    assert [(r["id"], r["label"]) for r in train + test] == [(1, 0), (2, 1), (3, 0), (4, 1)]
    assert test[1]["image"].shape == (48, 64, 3)
    assert test[1]["box"].tolist() == [3, 2, 30, 20.5]
    assert_shows(train[0]["image"], quadrants(), 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1\n2 2\n", "Line 2 .* 0 or 1"),
        ("1 1\n1 0", "Line 2"),
        ("\n", "is empty"),
        ("1 1\n4 0", "for photos 2, 3"),
    ],
)
def test_cub_lists_must_agree(tmp_path, text, message):
    root = layouts.cub(tmp_path) / "CUB_200_2011"
    (root / "train_test_split.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_photos(root)


def test_real_cub(real_data):
    splits = read_photos(real_data / "cub/CUB_200_2011")
    assert {name: len(photos) for name, photos in splits.items()} == {"train": 750, "test": 652}
    assert all(photo["label"] in photo["path"] for photo in splits["test"])


@pytest.mark.parametrize("name", ["Charades", "CharadesEgo", "OlympicSports", "Cub200"])
def test_another_folder_is_refused(tmp_path, name):
    (tmp_path / "data").mkdir()
    with pytest.raises(FileNotFoundError, match="data has no"):
        prepare(getattr(datasets, name), tmp_path / "data")
