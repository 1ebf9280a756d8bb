"""A run's model survives a failed replacement, and damage to its file."""

from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zoo
from tests.training import tiny
from wf_keras import training
from wf_keras.training import reports


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _skip_plots(monkeypatch):
    monkeypatch.setattr(reports, "plot_curves", lambda run, path: path.write_text("curves"))


def train(directory, name, epochs, data=None):
    with training.Folder(directory, {"name": name}, overwrite=True) as folder:
        training.fit(
            model := tiny.dense_model(), data or tiny.dataset(), folder=folder, epochs=epochs
        )
    return model


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_the_old_run_stays_until_the_new_one_is_complete(tmp_path, capsys):
    train(tmp_path, "old", epochs=3)
    old_files = read_files(tmp_path)

    def diverge_in_second_epoch(epoch, _):
        return tiny.dataset().map(lambda x, y: (x * (np.nan if epoch else 1.0), y))

    with pytest.raises(FloatingPointError, match=r"\.replacement/model\.keras is the last good"):
        train(tmp_path, "new", 2, diverge_in_second_epoch)
    assert read_files(tmp_path) == old_files

    model = train(tmp_path, "new", 2)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    tiny.assert_same_weights(zoo.load(tmp_path), model)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["logs"]
    assert len(EventAccumulator(str(tmp_path / "logs/train")).Reload().Tensors("epoch_loss")) == 2


def test_a_replacement_killed_between_two_files_is_completed(tmp_path, monkeypatch):
    train(tmp_path, "old", epochs=1)
    replace = Path.replace

    def die_at_model(source, target):
        if Path(target) == tmp_path / "model.keras":
            raise Killed
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", die_at_model)
        with pytest.raises(Killed):
            train(tmp_path, "new", 2)
    zoo.load(tmp_path)
    with training.Folder(tmp_path, {"name": "new"}) as folder:
        assert (folder.checkpoint.finished, len(folder.checkpoint.history)) == (True, 2)
    tiny.assert_same_weights(zoo.load(tmp_path), train(tmp_path / "reference", "new", 2))


@pytest.mark.parametrize("damage", ["truncated", "zeroed"])
def test_a_damaged_model_is_restored_from_the_checkpoint(tmp_path, damage, capsys):
    training.fit(model := tiny.dense_model(), tiny.dataset(), folder=tmp_path)
    content = (path := tmp_path / "model.keras").read_bytes()
    head = content[: len(content) // 2]
    path.write_bytes(
        head if damage == "truncated" else head.ljust(len(content) - 400, b"\0") + content[-400:]
    )
    with pytest.raises(ValueError, match="restores it from the checkpoint"):
        zoo.load(tmp_path)
    training.fit(tiny.dense_model(), tiny.dataset(), folder=tmp_path)
    assert "restored from the checkpoint" in capsys.readouterr().err
    tiny.assert_same_weights(zoo.load(tmp_path), model)
