import json
import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import zoo
from wf_keras import events

SEVEN = str(zoo.sample("digit_7.bin"))


def is_picture(path):
    return np.asarray(Image.open(path).convert("L")).std() > 10


@pytest.mark.parametrize(("argument", "expected"), [("--help", "predict"), ("list", "tnt_nmnist")])
def test_help_and_list_need_neither_keras_nor_tensorflow(argument, expected):
    script = "import sys; sys.modules.update(keras=None, tensorflow=None); import zoo.__main__"
    assert expected in subprocess.check_output([sys.executable, "-c", script, argument], text=True)


def test_stderr_has_errors_and_no_library_logs():
    environment = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1"}
    environment.pop("TF_CPP_MIN_LOG_LEVEL", None)
    command = [sys.executable, "-m", "zoo", "predict", "baseline_nmnist", SEVEN, "missing.bin"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout.startswith(f"{SEVEN}: 7")
    assert result.stderr == "Error: missing.bin: No such file or directory.\n"


def test_predict_goes_on_after_a_bad_file(run):
    Path("cut.bin").write_bytes(Path(SEVEN).read_bytes()[:103])
    status, output, errors = run("predict", "tnt_nmnist", "cut.bin", "none.bin", SEVEN, "--json")
    expected = zoo.predict(zoo.load("tnt_nmnist"), SEVEN).probability
    assert status == 1
    assert json.loads(output) == {
        "path": SEVEN,
        "label": "7",
        "probability": pytest.approx(expected),
    }
    cut, missing = (line for line in errors.splitlines() if line.startswith("Error: "))
    assert "cut.bin" in cut
    assert "none.bin: No such file" in missing


def test_a_timeline_of_a_region_of_a_text_file(run):
    digit = events.read(SEVEN, end=0.1).events
    rows = np.column_stack([digit["p"], digit["y"] + 20, digit["x"] + 50, digit["t"] / 1000])
    np.savetxt("events.txt", np.vstack([rows, [1, 0, 0, 150]]), ["%d", "%d", "%d", "%.3f"])
    status, output, _ = run(
        *["predict", "baseline_nmnist", "events.txt", "--timeline", "--json", "--sensor", "120x60"],
        *["--columns", "p,y,x,t", "--time-unit", "ms", "--region", "50,20,34,34"],
    )
    first, second = map(json.loads, output.splitlines())
    assert status == 0
    assert (first["start"], first["end"], first["events"]) == (0, 0.105, len(digit))
    assert first["label"] == max(first["scores"], key=first["scores"].get) == "7"
    assert (second["events"], second["label"], second["scores"]) == (0, None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "resnet", SEVEN], "Unknown preset 'resnet'"),
        (["predict", "tnt_nmnist", "none.bin"], "none.bin"),
        (["predict", "tnt_nmnist", SEVEN, "--sensor", "34"], "WIDTHxHEIGHT. Received: '34'"),
        (["predict", "tnt_nmnist", zoo.sample("push.mp4")], "the model takes events"),
        (["show", SEVEN, "--out", "a.png", "--gaze", "pursuit"], "takes no --gaze"),
        (["show", SEVEN, "--out", "a.png", "--start", "9"], "no events from 9"),
        (["show", "photo.png", "--out", "photo.png"], "names of their own"),
        (["export", "none.keras", "out"], "no model at none.keras"),
    ],
)
def test_a_mistake_gets_one_message(run, arguments, message):
    status, output, errors = run(*arguments)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert not list(Path().iterdir())


def test_export(run):
    assert run("export", "baseline_nmnist", "served")[0] == 0
    assert Path("served/saved_model.pb").is_file()


def test_show_draws_and_animates_a_gaze(run):
    arguments = ["--gaze", "fixation", "--duration", 0.2, "--out", "a.png", "--animation", "a.gif"]
    assert run("show", zoo.sample("push.mp4"), *arguments)[0] == 0
    assert is_picture("a.png")
    assert Image.open("a.gif").n_frames > 3


@pytest.mark.parametrize("existing", ["a.png", "a.gif"])
def test_show_refuses_existing_output_before_reading_input(run, existing):
    Path(existing).write_text("original")
    status, _, errors = run("show", "missing.mp4", "--out", "a.png", "--animation", "a.gif")
    assert status == 1
    assert errors == f"Error: {existing} exists. Choose another name, or give --overwrite.\n"
    assert [path.read_text() for path in Path().iterdir()] == ["original"]


def test_show_replaces_output_with_overwrite(run):
    Path("a.png").write_text("original")
    assert run("show", SEVEN, "--out", "a.png", "--overwrite")[0] == 0
    assert is_picture("a.png")


def test_demo(run, imagenet_weights):
    status, output, _ = run("demo")
    assert status == 0
    assert "recording: 3 (" in output
    assert "action: climb_stairs" in output
    assert is_picture("wf-keras-demo/events.png")
    assert is_picture("wf-keras-demo/video.png")


def test_demo_without_a_network_does_the_event_half(run, monkeypatch):
    def unreachable(*arguments, **options):
        raise huggingface_hub.errors.LocalEntryNotFoundError("No route to host")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    Path("pictures").mkdir()
    Path("pictures/events.png").write_text("from an earlier run")
    status, output, _ = run("demo", "--out", "pictures")
    assert is_picture("pictures/events.png")
    assert status == 0
    assert "recording: 3 (" in output
    assert "Skipped" in output
    assert "No route to host" in output
    assert [path.name for path in Path("pictures").iterdir()] == ["events.png"]
