import re

import keras
import numpy as np
import pytest

import zoo
from recipes import worldfeatures
from recipes import worldfeatures_table1 as table1
from recipes import worldfeatures_table2 as table2
from recipes import worldfeatures_table3 as table3
from tests.datasets import official_layouts as layouts
from tests.datasets.test_clips import model_with
from wf_keras import datasets

SPLITS = {
    "train": {"AAAAA": "c001 0.00 9.00", "BBBBB": "c002 0.10 0.20;c001 0.30 0.10"},
    "test": {"CCCCC": "c001 0.00 0.20", "DDDDD": "c002 0.00 1.00", "EEEEE": ""},
}


@pytest.fixture
def run(tmp_path, capsys):
    def run(recipe, data, *options):
        recipe.main([str(data), "--out", str(tmp_path / "out"), "--small", *options])
        cells = re.findall(r"^\| (.*) \| ([\d.]+) \|", capsys.readouterr().out, re.MULTILINE)
        return {name: float(score) for name, score in cells}

    return run


@pytest.fixture(scope="module")
def charades(tmp_path_factory):
    return layouts.charades(tmp_path_factory.mktemp("charades"), SPLITS)


def test_table1(run, tmp_path):
    scores = run(table1, layouts.cub(tmp_path / "data"))
    assert list(scores) == ["2d", "3d", "saccades", "3d + 2d", "saccades + 2d"]
    # The score is that of the saved model, as a user would call it.
    model, photos = zoo.load(tmp_path / "out/saccades"), tmp_path.glob("data/**/*_[23].jpg")
    hits = [zoo.predict(model, photo).label == photo.parent.name for photo in photos]
    assert scores["saccades"] == 100 * np.mean(hits)


def test_table2_synthetic(run, charades):
    scores = run(table2, charades, "--study", "synthetic", "--rows", "plus_plus_16")
    assert list(scores) == ["plus_plus_16"]


def test_table2_olympic(run, tmp_path):
    data = layouts.olympic_sports(tmp_path / "data")
    assert list(run(table2, data, "--study", "olympic", "--rows", "plain_16")) == ["plain_16"]
    with pytest.raises(SystemExit, match="must be among"):
        run(table2, data, "--study", "olympic", "--rows", "plain_64")
    with pytest.raises(FileExistsError, match="epochs was 1 and is now 2"):
        run(table2, data, "--study", "olympic", "--epochs", "2")


def test_table2_ego(run, tmp_path):
    data = layouts.charades(tmp_path / "data", SPLITS, ego=True)
    assert list(run(table2, data, "--study", "ego", "--rows", "world_64")) == ["world_64"]


def test_table2_keeps_the_stiller_half_and_hides_its_camera_from_the_plain_network(
    charades, tmp_path
):
    records = datasets.prepare(datasets.Charades, charades, tmp_path).as_dataset("test")
    half = table2.stiller_half(records)
    assert {record["id"] for record in half.as_numpy_iterator()} == {b"CCCCC", b"EEEEE"}

    def inputs(row):
        model = model_with(9, 32, 32, 24, row.gaze)
        return next(datasets.tfds_clips(model, half, **row.options).as_numpy_iterator())[0]

    plain, warped, world = map(inputs, table2.rows(16, before=table2.moving_camera))
    np.testing.assert_array_equal(plain["frames"], world["frames"])
    assert not np.array_equal(warped["frames"], world["frames"])
    moves = [np.ptp(x["transforms"], axis=0).max() > 0.01 for x in (plain, warped, world)]
    assert moves == [False, False, True]


def test_table3_fine_tunes_the_plain_network(run, charades, tmp_path):
    scores = run(table3, charades, "--rows", "pursuit_fixation")
    assert list(scores) == ["plain", "pursuit_fixation", "pursuit_fixation + plain"]
    assert all(50 <= score <= 100 for score in scores.values())  # The empty video ranks last.
    # Each step moves every bias down, as most classes are absent. The second network had two.
    plain, tuned = (
        zoo.load(tmp_path / "out" / name).get_weights()[-1] for name in list(scores)[:2]
    )
    assert tuned.mean() < 1.5 * plain.mean() < 0


def test_the_full_network_has_the_sizes_of_table_4():
    model = worldfeatures.network(worldfeatures.Row("plain"), ["a", "b"], "sigmoid", None, False)
    names = ["stem", "stage1", "stage2", "stage3", "stage4"]
    sizes = [model.get_layer(name).output.shape[1:3] for name in names]
    assert sizes == [(32, 112), (16, 56), (8, 28), (8, 14), (8, 7)]


def test_weights_decay_as_fast_as_under_pytorchs_sgd():
    weight, optimizer = keras.Variable([1.0]), worldfeatures.optimizer("softmax", 200, 1000)
    expected, velocity = 1.0, 0.0
    for _ in range(100):
        optimizer.apply([np.zeros(1, "float32")], [weight])
        velocity = 0.9 * velocity + 1e-4 * expected
        expected -= 0.1 * velocity
    assert 1 - weight.numpy()[0] == pytest.approx(1 - expected, rel=0.15)
