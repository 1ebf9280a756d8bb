"""What earlier releases wrote still opens, and gives the outputs that it gave then."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.releases import record
from tests.training import tiny
from wf_keras import datasets, layers
from wf_keras.layers.metadata import settings_of

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.npz"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def check(folder, name, actual, tolerance=1e-4):
    with np.load(folder / "expected.npz") as expected:
        np.testing.assert_allclose(actual, expected[name], atol=tolerance)


@pytest.mark.parametrize("kind", record.SAMPLES)
def test_trained_models(stored, kind):
    scores = zoo.predict(
        zoo.load(stored / f"{kind}.keras"), zoo.sample(record.SAMPLES[kind])
    ).scores
    assert list(scores) == ["left", "droite ➡"]
    check(stored, kind, [*scores.values()], 1e-3)


def test_layers(stored):
    model = zoo.load(stored / "layers.keras")
    with np.load(stored / "layer_inputs.npz") as inputs:
        check(stored, "layers", record.summary(model(dict(inputs))), 1e-3)
    if (RELEASES[-1] / "layers.keras").read_bytes() == (stored / "layers.keras").read_bytes():
        missing = set(layers.__all__) - {type(layer).__name__ for layer in model.layers}
        assert not missing, "Store the new layers with `tests.releases.record`."


def test_a_training_folder_opens_and_resumes(stored, capsys):
    check(stored, "epoch1", zoo.load(stored / "run")(tiny.X))
    check(stored, "epoch2", record.train(stored / "run", epochs=2))
    assert "Resuming after epoch 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("release", "split", "example_count"), [("2", "validation", 2), ("3", "cross-validation", 10)]
)
def test_a_run_on_files_keeps_its_split(release, split, example_count, tmp_path, capsys):
    stored = shutil.copytree(Path(__file__).with_name(release), tmp_path / "stored")
    model = zoo.load(stored / "own_data")
    assert settings_of(model).reader_defaults == {"time_unit": "us"}
    evaluation = zoo.evaluate(model, tiny.write_sweeps(tmp_path / "data", count=5))
    assert (evaluation.split, len(evaluation.examples)) == (split, example_count)
    resumed = record.train_on_files(stored, tmp_path / "data")
    assert "Resuming after epoch 1" in capsys.readouterr().err
    tiny.assert_same_weights(resumed, model)
    assert list(zoo.evaluate(resumed, tmp_path / "data").examples) == list(evaluation.examples)


def test_a_cache_entry(stored):
    entry = datasets.Cache(stored / "cache").get(*record.CACHE_KEY, lambda: pytest.fail("Missed"))
    np.testing.assert_array_equal(entry["values"], tiny.X)
