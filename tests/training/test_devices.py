import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.training import tiny, worker
from wf_keras import training
from wf_keras.training import devices


def free_addresses(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]
    for one in sockets:
        one.close()
    return addresses


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Trains on one device, two logical devices and two workers. No two share a folder or cache."""
    root = tmp_path_factory.mktemp("devices")
    tiny.write_sweeps(root / "sweeps")
    tiny.event_backbone().save(root / "backbone.keras")
    cluster = {"worker": free_addresses(2)}
    # The chief alone has a run to resume, so it must hand the checkpoint on.
    training.fit(tiny.dense_model(), tiny.dataset(), tiny.dataset(), root / "chief/dense")
    processes = {}
    for name, index in (("mirrored", None), ("chief", 0), ("second", 1)):
        # A GPU would be chosen over the logical CPUs.
        environment = {**os.environ, "WF_KERAS_CACHE": str(root / f"{name}_cache")}
        environment |= {"CUDA_VISIBLE_DEVICES": "-1", "no_proxy": "127.0.0.1"}
        if index is not None:
            task = {"type": "worker", "index": index}
            environment["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
        command = [sys.executable, "-m", worker.__name__, root, root / name]
        with (root / f"{name}.log").open("w") as log:
            processes[name] = subprocess.Popen(
                command, env=environment, stderr=log, cwd=Path(__file__).parents[2]
            )
    try:
        worker.train(root, root / "one")
        statuses = {name: process.wait(900) for name, process in processes.items()}
    finally:
        for process in processes.values():
            process.kill()
    return root, statuses


@pytest.mark.parametrize("name", ["mirrored", "chief"])
@pytest.mark.parametrize("model", ["dense", "events"])
def test_two_replicas_match_one(runs, name, model):
    root, _ = runs
    ours, alone = root / name / model, root / "one" / model
    assert ours.exists(), (root / f"{name}.log").read_text()
    tiny.assert_same_weights(zoo.load(ours), zoo.load(alone), 1e-4)
    tables = [np.genfromtxt(f / "history.csv", delimiter=",", names=True) for f in (ours, alone)]
    for column in ("loss", "accuracy", "val_loss", "val_accuracy"):
        np.testing.assert_allclose(tables[0][column], tables[1][column], atol=1e-4)


@pytest.mark.parametrize("name", ["mirrored", "chief"])
def test_a_replica_with_no_rows_leaves_the_weights_finite(runs, name):
    root, _ = runs
    history = np.genfromtxt(root / name / "images/history.csv", delimiter=",", names=True)
    assert len(history) == 2
    assert all(
        np.isfinite(weight).all() for weight in zoo.load(root / name / "images").get_weights()
    )
    np.testing.assert_allclose(
        history["accuracy"] * 21, np.round(history["accuracy"] * 21), atol=1e-4
    )


def test_workers_share_the_files_and_one_writes(runs):
    root, _ = runs
    assert not (root / "second").exists()
    assert "Epoch" not in (root / "second.log").read_text()

    def featured(name):
        entries = (root / f"{name}_cache").rglob("*.arrays")
        return {
            path.name for path in entries if "features".encode("utf-32-le") in path.read_bytes()
        }

    assert featured("chief") | featured("second") == featured("mirrored")
    assert featured("second")
    assert not featured("chief") & featured("second")


def test_the_chiefs_failure_stops_every_worker(runs):
    root, statuses = runs
    assert statuses["chief"] == statuses["second"] == 1
    assert "Worker 0 stopped." in (root / "second.log").read_text()
    assert "is a file, not a folder" in (root / "second.log").read_text()


def test_a_run_killed_in_a_checkpoint_resumes_on_other_devices(runs, capsys):
    root, statuses = runs
    folder = root / "mirrored/killed"
    assert statuses["mirrored"] == -signal.SIGKILL
    assert list(folder.glob(".unfinished-*"))
    zoo.load(folder)
    training.fit(tiny.dense_model(), tiny.dataset(), tiny.dataset(), folder, epochs=2)
    assert "Resuming after epoch 1." in capsys.readouterr().err
    assert not list(folder.glob(".unfinished-*"))
    tiny.assert_same_weights(zoo.load(folder), zoo.load(root / "one/dense"), 1e-4)


def test_tf_config_gives_the_workers_place(monkeypatch):
    cluster = {"worker": ["127.0.0.1:1", "127.0.0.1:2"], "chief": ["127.0.0.1:3"]}
    config = {"cluster": cluster, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert devices.place() == (1, 3)
    for wrong in ("{", "[]", json.dumps({"cluster": cluster})):
        monkeypatch.setenv("TF_CONFIG", wrong)
        with pytest.raises(ValueError, match="TF_CONFIG must be"):
            devices.place()
