"""`wf-keras predict` and `evaluate` on folders."""

import json
from pathlib import Path

import pytest
from PIL import Image

import zoo
from tests.classifiers import COLOURS, colour_model, write_colours


@pytest.fixture
def models(monkeypatch):
    """Lets the command load the tiny models by name."""
    options = {"clips": {}, "photos": {"length": 1}, "tags": {"activation": "sigmoid"}}
    monkeypatch.setattr(zoo, "load", lambda name: colour_model(**options[name]), raising=False)


@pytest.fixture
def data(run, models):
    for path, colour in {"red/1": "red", "red/2": "blue", "blue/1": "blue"}.items():
        write_colours(Path(f"data/test/{path}.mp4"), **{colour: 4})
    write_colours(Path("data/train/green/1.mp4"), green=4)


def labels(output):
    return {line["path"]: line["label"] for line in map(json.loads, output.splitlines())}


def test_predict_searches_folders_and_goes_on(run, data):
    Path("data/test/red/0.mp4").write_text("no video")
    Path("data/test/notes.txt").write_text("Filmed in May")
    Path("empty").mkdir()
    status, output, errors = run("predict", "clips", "empty", "data/test", "--json")
    assert status == 1
    assert [*labels(output).items()] == [
        ("data/test/blue/1.mp4", "blue"),
        ("data/test/red/1.mp4", "red"),
        ("data/test/red/2.mp4", "blue"),
    ]
    for message in ("Error: empty has no videos", "notes.txt", "Error: data/test/red/0.mp4"):
        assert message in errors


def test_a_folder_of_frames_is_one_clip_unless_the_model_takes_photos(run, models):
    Path("frames").mkdir()
    for number in (1, 2):
        Image.new("RGB", (16, 12), COLOURS["green"]).save(f"frames/{number}.png")
    assert labels(run("predict", "clips", "frames/", "--json")[1]) == {"frames/": "green"}
    each = {"frames/1.png": "green", "frames/2.png": "green"}
    assert labels(run("predict", "photos", "frames", "--json")[1]) == each
    Image.new("RGB", (9, 9), COLOURS["green"]).save("frames/2.png")
    assert labels(run("predict", "clips", "frames", "--json")[1]) == each
    assert [*labels(run("predict", "clips", "frames", "--json", "--kind", "video")[1])] == [
        "frames"
    ]


def test_several_labels_and_a_timeline(run, models):
    write_colours(Path("a.mp4"), red=5, blue=5)
    assert sorted(json.loads(run("predict", "tags", "a.mp4", "--json")[1])["labels"]) == [
        "blue",
        "red",
    ]
    status, output, errors = run("predict", "tags", "none.mp4", "a.mp4", "--timeline")
    assert (status, "none.mp4" in errors) == (1, True)
    assert [line.split(" (")[0] for line in output.splitlines()] == [
        "a.mp4 0.000 to 0.500 s: red",
        "a.mp4 0.500 to 1.000 s: blue",
    ]


def test_evaluate_reports_the_test_split_and_keeps_an_old_picture(run, data):
    status, output, _ = run("evaluate", "clips", "data", "--out", "matrix.png")
    headline, _, _, red, blue = output.splitlines()
    assert (status, headline) == (0, "Accuracy 0.667 on 3 examples: the test split.")
    assert red.split()[:5] == ["red", "2", "1.000", "0.500", "0.667"]
    assert blue.split()[:5] == ["blue", "1", "0.500", "1.000", "0.667"]
    assert Image.open("matrix.png").width > 300
    status, output, errors = run("evaluate", "clips", "data", "--out", "matrix.png")
    assert (status, output, "--overwrite" in errors) == (1, "", True)


def test_evaluate_scores_the_rest_and_fails_for_a_bad_file(run, data):
    Path("data/test/red/0.mp4").write_text("no video")
    status, output, errors = run("evaluate", "clips", "data", "--json", "--split", "all")
    summary = json.loads(output)
    assert (status, summary["accuracy"], len(summary["unreadable"])) == (1, 0.75, 1)
    assert [*summary["classes"]] == [*COLOURS]
    assert summary["confusion"] == [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert "0.mp4" in errors
