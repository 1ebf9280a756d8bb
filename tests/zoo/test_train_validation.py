"""What `train` and `evaluate` report is the score on groups that the model has not seen."""

import json
import re
import shutil
from pathlib import Path

import cv2
import keras
import numpy as np
import pytest

import zoo
from tests.training import tiny
from tests.video.video_files import write
from wf_keras import layers
from wf_keras.layers.metadata import settings_of

pytestmark = pytest.mark.usefixtures("short_schedule")


def evaluate(run, *arguments):
    status, output, errors = run("evaluate", *arguments, "--json")
    assert status == 0, errors
    return json.loads(output)


def write_random_scenes(directory, scene_count=6, take_count=4):
    """Writes recordings whose pixels identify their scene, and say nothing about their class."""
    for scene in range(2 * scene_count):
        label, pixels = "ab"[scene % 2], np.random.default_rng(scene).integers(8, size=(12, 2))
        for take in range(take_count):
            path = directory / label / f"{label}_{scene}_{take}.npy"
            tiny.write_sweep(path, "left", [scene, take])
            recording = np.load(path)
            recording["x"], recording["y"] = pixels[
                np.random.default_rng(take).integers(12, size=len(recording))
            ].T
            np.save(path, recording)


def test_few_groups_are_cross_validated_and_evaluate_repeats_the_figure(run):
    write_random_scenes(Path("data"))
    tiny.event_backbone().save("tiny.keras")
    status, _, errors = run("train", "data", "--model", "tiny.keras", "--out", "out", "--epochs", 8)
    assert status == 0
    assert "Found 12 groups among 48 examples." in errors
    assert "numbered names, such as a/a_0_0.npy and a/a_0_1.npy" in errors
    reported = float(re.search(r"Cross-validation accuracy (\S+) on 48", errors)[1])
    assert reported < 0.7
    assert "val_accuracy" in Path("out/history.csv").read_text()

    shutil.move("data", "moved")
    summary = evaluate(run, "out", "moved")
    assert (summary["split"], summary["examples"]) == ("cross-validation", 48)
    assert summary["accuracy"] == pytest.approx(reported, abs=1e-3)
    assert "the run's cross-validation" in run("evaluate", "out/model.keras", "moved")[1]
    summary = evaluate(run, "out", "moved", "--split", "all")
    assert summary["trained_count"] == 48
    assert summary["accuracy"] > reported + 0.2

    model = zoo.load("out")
    model.get_layer("predictions").bias.assign([5, 0])
    with pytest.raises(ValueError, match="All 48 examples trained"):
        zoo.evaluate(model, "moved")
    tiny.write_sweep(Path("moved/a/new.npy"), "left", seed=0)
    summary = evaluate(run, "out", "moved")
    assert (summary["examples"], summary["excluded_count"]) == (1, 48)


def test_many_groups_are_split_and_evaluate_scores_the_held_out_ones(run, monkeypatch):
    monkeypatch.setattr("zoo.validation_plan._MIN_VALIDATION_GROUPS", 2)
    write_random_scenes(Path("data"), scene_count=5, take_count=2)
    tiny.event_backbone().save("tiny.keras")
    command = ["train", "data", "--model", "tiny.keras", "--out", "out"]
    assert "16 examples to train on, and 4 to validate." in run(*command)[2]
    evaluation = zoo.evaluate(zoo.load("out"), "data")
    assert (evaluation.split, evaluation.excluded_count) == ("validation", 16)
    assert len({example.path.stem[:-2] for example in evaluation.examples}) == 2
    assert "held out from training. 16 others" in run("evaluate", "out", "data")[1]

    # A resumed run keeps its split, however groups are inferred by then.
    monkeypatch.setattr("zoo.validation_plan.find_groups", lambda *_: pytest.fail("Regrouped"))
    record = Path("out/training_data.json").read_bytes()
    assert run(*command)[0] == 0
    assert Path("out/training_data.json").read_bytes() == record

    assert "trained" in run("evaluate", "out", "data", "--split", "train")[1]


def test_files_that_fine_tuned_the_starting_model_never_validate(run):
    tiny.write_sweeps(Path("data"), count=3)
    tiny.event_backbone().save("tiny.keras")
    options = ["--unfreeze", 1, "--epochs", 1, "--validation", 0]
    assert run("train", "data", "--model", "tiny.keras", "--out", "parent", *options)[0] == 0
    tiny.write_sweeps(Path("new"), count=2, seed=1)
    assert run("train", "new", "--model", "parent", "--out", "child")[0] == 0
    assert "All 6 examples trained" in run("evaluate", "child", "data")[2]
    for path in Path("new").glob("*/*"):
        shutil.copy(path, Path("data", path.parent.name, f"9{path.name}"))
    errors = run("train", "data", "--model", "child/model.keras", "--out", "grandchild")[2]
    assert "6 examples cannot validate" in errors
    assert evaluate(run, "grandchild", "data")["examples"] == 4


def test_new_files_of_a_trained_group_are_not_scored(run):
    tiny.write_sweeps(Path("data"), count=4)
    rows = [f"data/{('left', 'right')[n % 2]}/{n}.npy,{n % 2},{'abac'[n // 2]}" for n in range(8)]
    Path("data.csv").write_text("\n".join(["path,label,subject", *rows[:4]]))
    tiny.event_backbone().save("tiny.keras")
    assert run("train", "data.csv", "--model", "tiny.keras", "--out", "out")[0] == 0
    Path("data.csv").write_text("\n".join(["path,label,subject", *rows]))
    assert {e.group for e in zoo.evaluate(zoo.load("out"), "data.csv").examples} == {"c"}


def write_pans(directory, label_by_speed, count, seed):
    """Writes views of random scenes, which pan by a number of pixels for each frame."""
    random = np.random.default_rng(seed)
    for label, speed in label_by_speed:
        (directory / label).mkdir(parents=True, exist_ok=True)
        for _ in range(count):
            coarse, fine = (
                cv2.resize(random.uniform(0, 127, (n, n, 3)), (128, 72)) for n in (3, 24)
            )
            scene = (coarse + fine).astype("uint8")
            frames = np.stack([scene[:, 16 + speed * t :][:, :96] for t in range(2)])
            write(directory / label / f"{random.integers(10**9)}.mp4", frames, rate=10)


@pytest.mark.parametrize("is_pan_the_label", [True, False])
def test_camera_motion_is_used_only_where_it_helps(run, is_pan_the_label):
    pans = [("left", -3), ("right", 3)]
    mixed = [(label, speed) for label, _ in pans for _, speed in pans]
    write_pans(Path("data"), *((pans, 8) if is_pan_the_label else (mixed, 4)), seed=0)
    tiny.clip_backbone().save("tiny.keras")
    options = ["--model", "tiny.keras", "--gaze", "stabilization"]
    assert run("train", "data", "--out", "out", *options)[0] == 0
    model = zoo.load("out")
    assert any(isinstance(x, layers.CameraMotionPooling) for x in model.layers) == is_pan_the_label
    if is_pan_the_label:
        write_pans(Path("unseen"), pans, 4, seed=1)
        assert zoo.evaluate(model, "unseen").accuracy == 1
        # A model that has the features is a starting point too, and resumes.
        for _ in range(2):
            assert run("train", "data", "--out", "again", "--model", "out")[0] == 0
        assert zoo.load("again").count_params() == model.count_params()


def test_reader_options_are_stored_for_files_that_state_none(run):
    def write_text(path, direction, seed, columns, header=""):
        tiny.write_sweep(Path("sweep.npy"), direction, seed)
        recording = np.load("sweep.npy")
        path.parent.mkdir(parents=True, exist_ok=True)
        table = np.column_stack([recording[name] for name in columns])
        np.savetxt(path, table, "%d", ",", header=header, comments="")

    for index in range(8):
        direction = ("left", "right")[index % 2]
        write_text(Path("data", direction, f"{index}.csv"), direction, index, "tyxp")
        write_text(Path("unseen", direction, f"{index}.csv"), direction, 10 + index, "tyxp")
        write_text(
            Path("named", direction, f"{index}.csv"), direction, 20 + index, "txyp", "t,x,y,p"
        )
    tiny.event_backbone().save("tiny.keras")
    assert (
        run("train", "data", "--model", "tiny.keras", "--out", "out", "--columns", "t,y,x,p")[0]
        == 0
    )
    assert evaluate(run, "out", "unseen")["accuracy"] == 1
    assert evaluate(run, "out", "named")["accuracy"] == 1
    assert evaluate(run, "out", "unseen", "--columns", "t,x,y,p")["accuracy"] < 1

    errors = run("train", "named", "--model", "tiny.keras", "--out", "odd", "--columns", "t,y,x,p")[
        2
    ]
    assert "contradict the header" in errors
    assert run("train", "unseen", "--model", "out", "--out", "again")[0] == 0
    model = keras.saving.load_model("again/model.keras")
    assert settings_of(model).reader_defaults == {"columns": "t,y,x,p"}
