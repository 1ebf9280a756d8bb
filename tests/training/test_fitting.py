import csv
import json
import resource

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zoo
from tests.training import tiny
from wf_keras import training
from wf_keras.training import fitting, reports


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(reports, "plot_curves", lambda run, path: path.write_text("curves"))


@pytest.fixture(scope="module")
def fresh():
    """Returns one model to its first state, which spares compiling another."""
    model = tiny.dense_model(dropout=0.3)
    model.optimizer.build(model.trainable_weights)
    variables = [*model.variables, *model.optimizer.variables]
    first = [variable.numpy() for variable in variables]

    def fresh():
        for variable, value in zip(variables, first, strict=True):
            variable.assign(value)
        return model

    return fresh


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_trains_as_keras_does(fresh):
    reference = tiny.dense_model(dropout=0.3)
    expected = reference.fit(tiny.dataset(), epochs=3, shuffle=False, verbose=0).history
    history = training.fit(model := fresh(), tiny.dataset(), epochs=3)
    assert history["loss"] == pytest.approx(expected["loss"])
    tiny.assert_same_weights(model, reference)


def test_a_run_stopped_before_any_write_ends_as_an_unbroken_one(fresh, tmp_path, monkeypatch):
    # The validation loss rises, so the best weights are not those that training goes on from.
    data, wrong = tiny.dataset(), tiny.dataset().map(lambda x, y: (x, 1 - y))
    expected = training.fit(fresh(), data, wrong, tmp_path / "unbroken", epochs=2)
    best, write = zoo.load(tmp_path / "unbroken"), training.Folder._write
    assert expected["val_loss"][0] < expected["val_loss"][1]
    for allowed in range(9):
        folder, left = tmp_path / str(allowed), iter(range(allowed))

        def dying(self, *arguments, left=left):
            if next(left, None) is None:
                raise Killed
            write(self, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(training.Folder, "_write", dying)
            with pytest.raises(Killed):
                training.fit(fresh(), data, wrong, folder, epochs=2)
        model = fresh()
        assert training.fit(model, data, wrong, folder, epochs=2) == expected
        tiny.assert_same_weights(model, best)
        tiny.assert_same_weights(zoo.load(folder), best)
        with (folder / "history.csv").open() as file:
            assert [row["kept"] for row in csv.DictReader(file)] == ["1", "0"]
        logged = EventAccumulator(str(folder / "logs/validation")).Reload().Tensors("epoch_loss")
        assert [tf.make_ndarray(e.tensor_proto) for e in logged] == expected["val_loss"]


@pytest.mark.parametrize(
    ("monitor", "values", "tolerance", "kept"),
    [
        ("val_loss", [1.0, 1.2], 0.0, False),
        ("val_loss", [1.0, 1.2], 0.3, True),
        ("val_loss", [1.0, 1.2, 1.4], 0.3, False),
        ("val_accuracy", [0.5, 0.6], 0.0, True),
        ("val_accuracy", [0.6, 0.5], 0.05, False),
    ],
)
def test_which_epoch_is_kept(monitor, values, tolerance, kept):
    assert fitting.is_best_epoch([{monitor: value} for value in values], monitor, tolerance) == kept


def test_nan_stops_and_leaves_the_last_good_model(fresh, tmp_path):
    def spoiled(epoch, _):
        return tiny.dataset().map(lambda x, y: (x * (np.nan if epoch else 1.0), y))

    with pytest.raises(FloatingPointError, match=r"epoch 2.*NaN.*last good model, of epoch 1"):
        training.fit(model := fresh(), spoiled, folder=tmp_path, epochs=3)
    saved = zoo.load(tmp_path)
    tiny.assert_same_weights(model, saved)
    training.fit(model := fresh(), tiny.dataset())
    tiny.assert_same_weights(model, saved)


@pytest.mark.parametrize(("room", "name"), [(500, "checkpoint"), (6000, "model.keras")])
def test_a_full_disk_stops_and_leaves_the_last_good_model(fresh, tmp_path, room, name):
    training.fit(fresh(), tiny.dataset(), folder=tmp_path)
    good, limits = (
        (tmp_path / "model.keras").read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )

    def filling(epoch, _):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        return tiny.dataset()

    try:
        with pytest.raises(OSError, match=f"Cannot write .*{name}.*last good model.*disk is full"):
            training.fit(fresh(), filling, folder=tmp_path, epochs=2, verbose=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "model.keras").read_bytes() == good
    training.fit(model := fresh(), tiny.dataset(), folder=tmp_path, epochs=2)
    tiny.assert_same_weights(model, zoo.load(tmp_path))


def test_a_folder_is_replaced_only_when_asked(fresh, tmp_path):
    def run(overwrite=False, **settings):
        with training.Folder(tmp_path, settings, overwrite) as folder:
            resumed = bool(folder.checkpoint.history)
            training.fit(fresh(), tiny.dataset(), folder=folder)
        return resumed

    theirs = [tmp_path / "notes.txt", tmp_path / "logs/train/events.out.tfevents.1.other"]
    theirs[1].parent.mkdir(parents=True)
    for path in theirs:
        path.write_text("mine")
    assert not run(data={"checksum": "a"})
    before = contents(tmp_path)
    assert run(data={"checksum": "a"})
    with pytest.raises(FileExistsError, match=r"data checksum was 'a' and is now 'b'.*--overwrite"):
        run(data={"checksum": "b"})
    assert contents(tmp_path) == before
    assert not run(overwrite=True, rate=2)
    assert [path.read_text() for path in theirs] == ["mine", "mine"]

    damaged = bytearray((tmp_path / "checkpoint.safetensors").read_bytes())
    damaged[-200] ^= 1
    (tmp_path / "checkpoint.safetensors").write_bytes(damaged)
    with pytest.raises(FileExistsError, match="damaged"):
        run(rate=2)
    settings = json.loads((tmp_path / "settings.json").read_text())
    (tmp_path / "settings.json").write_text(json.dumps(settings | {"format_version": 99}))
    with pytest.raises(FileExistsError, match="format 99"):
        run(rate=2)


def test_files_of_our_names_that_are_not_ours(tmp_path):
    (tmp_path / "model.keras").write_text("mine")
    with pytest.raises(FileExistsError, match="already holds a model"), training.Folder(tmp_path):
        pass
    (tmp_path / "settings.json").write_text("{}")
    refusal = pytest.raises(ValueError, match=r"not a training folder.*settings\.json")
    with refusal, training.Folder(tmp_path, overwrite=True):
        pass


def test_a_second_run_is_turned_away(fresh, tmp_path):
    with training.Folder(tmp_path), pytest.raises(OSError, match="Another run is training"):
        training.fit(fresh(), tiny.dataset(), folder=tmp_path)


def test_another_model_does_not_resume(fresh, tmp_path):
    training.fit(fresh(), tiny.dataset(), folder=tmp_path)
    before = contents(tmp_path)
    other = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    other.compile("adam", "mse")
    with pytest.raises(ValueError, match="another model"):
        training.fit(other, tiny.dataset(), folder=tmp_path, epochs=2)
    assert contents(tmp_path) == before
