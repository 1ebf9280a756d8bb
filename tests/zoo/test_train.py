import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from tests.training import tiny
from wf_keras import datasets, events, layers, training, video
from wf_keras.layers.metadata import settings_of
from wf_keras.training import batches, frozen_features, rows
from zoo import backbones, training_stages


def test_the_default_for_events_tells_left_from_right(run, imagenet_weights):
    tiny.write_sweeps(Path("data"), side=24)
    status, output, errors = run("train", "data", "--out", "out", "--epochs", 1)
    assert (status, output) == (0, f"{Path('out/model.keras')}\n")
    assert "Epoch 1/1" in errors
    assert np.asarray(Image.open("out/curves.png").convert("L")).std() > 10
    settings = json.loads(Path("out/settings.json").read_text())
    assert settings["input"] == {"height": 24, "width": 24, "duration": 100_000}
    assert (settings["format_version"], settings["flip"]) == (1, False)
    unseen = tiny.write_sweeps(Path("unseen"), count=2, seed=1, side=24)
    assert zoo.evaluate(zoo.load("out"), unseen).accuracy == 1


def test_a_seed_repeats_and_only_the_same_run_resumes(run, short_schedule):
    tiny.write_sweeps(Path("data"))
    tiny.event_backbone().save("tiny.keras")
    command = ["train", "data", "--model", "tiny.keras", "--out"]
    assert run(*command, "a")[0] == run(*command, "b")[0] == 0
    tiny.assert_same_weights(zoo.load("a"), zoo.load("b"))

    shutil.move("data", "moved")
    command[1], model = "moved", Path("a/model.keras").read_bytes()
    status, _, errors = run(*command, "a")
    assert status == 0
    assert "Resuming after epoch 2" in errors
    status, _, errors = run(*command, "a", "--window", 0.05)
    assert status == 1
    assert "input duration was 100000 and is now 50000" in errors
    tiny.write_sweep(Path("moved/left/0.npy"), "left", seed=9)
    assert "data checksum was" in run(*command, "a")[2]
    assert Path("a/model.keras").read_bytes() == model

    # A trained model is a starting point too.
    assert run("train", "moved", "--model", "b", "--out", "a", "--overwrite")[0] == 0
    assert Path("a/model.keras").read_bytes() != model


def test_a_run_resumes_after_an_upgrade_but_not_from_other_weights(
    run, short_schedule, monkeypatch
):
    tiny.write_sweeps(Path("data"), count=2)
    (backbone := tiny.event_backbone()).save("tiny.keras")
    command = ["train", "data", "--model", "tiny.keras", "--out", "out"]
    assert run(*command)[0] == 0
    backbone.get_layer("second").bias.assign([1, 1, 1])
    backbone.save("other.keras")
    assert "backbone_checksum was" in run(*command, "--model", "other.keras")[2]

    old = layers.EventVolume.get_config
    monkeypatch.setattr(layers.EventVolume, "get_config", lambda self: old(self) | {"new": 1})
    monkeypatch.setattr("wf_keras.training.frozen_features.source_digest", lambda _: "new")
    status, _, errors = run(*command)
    assert (status, "Resuming after epoch 2" in errors) == (0, True)


def test_several_labels_of_photos_with_unfreezing(run, short_schedule):
    lines = ["path,labels"]
    for number in range(12):
        red, blue = number % 2, number // 2 % 2
        tiny.write_photo(Path(f"{number}.png"), (red, 0, blue), number)
        lines.append(f"{number}.png,{';'.join(['red'] * red + ['blue'] * blue) or 'dark'}")
    Path("data.csv").write_text("\n".join(lines))
    (start := tiny.clip_backbone()).save("tiny.keras")
    options = ["--model", "tiny.keras", "--unfreeze", 1, "--epochs", 1, "--flip", "--size", "6x4"]
    status, _, errors = run("train", "data.csv", "--out", "out", *options)
    assert status == 0
    assert "12 examples of photos, multi-label: blue (6), dark (3), red (6)." in errors
    model = zoo.load("out")
    assert [settings_of(model).settings[name] for name in ("length", "height", "width")] == [
        1,
        4,
        6,
    ]
    assert not np.array_equal(model.get_layer("first").kernel, start.get_layer("first").kernel)
    scores = zoo.predict(model, "3.png").scores
    assert {label for label, score in scores.items() if score > 0.5} == {"red", "blue"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gaze", "pursuit"], "do not apply to event recordings"),
        (["--model", "WorldResNet18"], "does not take"),
        (["--unfreeze", "some"], "--unfreeze takes"),
        (["--out", "data/out"], "outside data"),
        (["--epochs", 0], "epochs"),
        (["--learning-rate", -1], "learning_rate"),
        (["--window", 0], "window"),
        ([], "2 of 4 examples cannot be read"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(run, options, message):
    tiny.write_sweeps(Path("data"), count=2)
    for name in () if options else ("left/0.npy", "right/1.npy"):
        Path("data", name).write_bytes(Path("data", name).read_bytes()[:300])
    status, output, errors = run("train", "data", "--out", "out", *options)
    assert (status, output) == (1, "")
    assert message in errors
    assert not Path("out").exists()


def test_unfreezing_counts_layers_from_the_end_and_spares_batch_norm():
    model = tiny.event_backbone()
    for count, expected in (
        (1, {"second"}),
        (2, {"first", "second"}),
        ("all", {"first", "second"}),
    ):
        model.trainable = False
        training_stages.unfreeze_last(model, count)
        assert {weight.path.split("/")[0] for weight in model.trainable_weights} == expected


def test_features_are_those_of_prediction_and_are_computed_once(tmp_path, monkeypatch):
    examples = datasets.read_examples(tiny.write_sweeps(tmp_path, count=1, seconds=0.405))
    backbone = tiny.event_backbone()
    x, y = training.features(backbone, examples)
    assert y.tolist() == [0] * 4 + [1] * 4  # The last sliver of each is left out.
    np.testing.assert_allclose(
        x[:4], backbone(zoo.preprocess(backbone, examples[0].path))[:4], atol=1e-4
    )
    np.testing.assert_array_equal(training.features(backbone, examples, clips=2)[0], x[1::2])

    monkeypatch.setattr(frozen_features, "rows_of", lambda *_: pytest.fail("Computed again"))
    np.testing.assert_array_equal(training.features(tiny.event_backbone(), examples)[0], x)
    backbone.get_layer("second").bias.assign([1, 1, 1])
    with pytest.raises(pytest.fail.Exception):
        training.features(backbone, examples)


def test_a_mirrored_row_is_the_row_of_the_mirrored_file(tmp_path):
    examples = []
    for direction in ("left", "right"):
        tiny.write_sweep(tmp_path / f"{direction}.npy", direction, seed=0)
        examples.append(datasets.Example(tmp_path / f"{direction}.npy", (direction,)))
    settings = layers.EventSettings(8, 8, 100_000)
    left, right = (next(rows.rows_of(settings, example, 1)) for example in examples)
    np.testing.assert_array_equal(rows.mirrored(settings, left), right)

    frames = np.random.default_rng(0).integers(255, size=(1, 1, 2, 3, 3))
    rightwards = np.array([[[[1, 0, 0.25], [0, 1, 0.5], [0, 0, 1]]]], "float32")
    row = {"frames": frames, "transforms": rightwards}
    mirrored = rows.mirrored(layers.ClipSettings(1, 2, 3, 10), row)
    np.testing.assert_array_equal(mirrored["frames"][0, 0, :, 0], frames[0, 0, :, 2])
    assert mirrored["transforms"][0, 0, :2, 2].tolist() == [-0.25, 0.5]


def test_a_long_video_gives_several_clips():
    path = zoo.sample("push.mp4")
    examples = [datasets.Example(path, ("a",)), datasets.Example(path, ("b",), end=0.2)]
    assert video.duration(path) > 0.6
    x, y = training.features(tiny.clip_backbone(), datasets.Examples(examples, "video"), clips=3)
    assert y.tolist() == [0, 0, 0, 1]
    assert len(np.unique(x[:3], axis=0)) == 3


@pytest.mark.parametrize(
    ("seconds", "count", "window"),
    [(2, 40_000, 100_000), (2, 4000, 500_000), (0.02, 4000, 20_000), (0.13, 4000, 130_000)],
)
def test_the_window_fits_the_recordings(tmp_path, seconds, count, window):
    recording = np.zeros(count, events.EVENT_DTYPE)
    recording["t"], recording["p"] = np.linspace(0, seconds * 1e6 - 1, count), 1
    recording["x"][0], recording["y"][0] = 63, 47
    np.save(tmp_path / "a.npy", recording)
    examples = datasets.Examples([datasets.Example(tmp_path / "a.npy", ("a",))], "events")
    assert backbones._survey(examples, {}) == ((48, 64), window)
    assert backbones._survey(examples, {"sensor": (60, 80)})[0] == (60, 80)


@pytest.mark.parametrize(
    ("stated_sizes", "extents", "expected"),
    [
        ([(480, 640)], [(34, 34), (33, 34), (34, 32)], (34, 34)),
        ([(180, 240)], [(179, 238), (170, 200)], (180, 240)),
        ([(480, 640)] * 3, [(34, 34)], (480, 640)),
        ([], [(34, 34)] * 5 + [(720, 1280)], (34, 34)),
        ([], [(40, 60), (60, 90), (100, 110), (80, 120)], (100, 120)),
    ],
)
def test_most_files_decide_the_sensor_size(stated_sizes, extents, expected):
    assert backbones._select_sensor_size(stated_sizes, extents) == expected


def test_a_failed_overwrite_keeps_the_model_that_it_started_from(run, short_schedule):
    tiny.write_sweeps(Path("data"), count=2)
    tiny.event_backbone().save("tiny.keras")
    assert run("train", "data", "--model", "tiny.keras", "--out", "out")[0] == 0
    before = Path("out/model.keras").read_bytes()
    command = ["train", "data", "--model", "out", "--out", "out", "--overwrite"]
    status, _, errors = run(*command, "--learning-rate", 1e38)
    assert (status, "NaN" in errors) == (1, True)
    assert Path("out/model.keras").read_bytes() == before


def test_control_characters_in_names_are_escaped(run, short_schedule):
    tiny.write_sweeps(Path("data"), count=2)
    Path("data/left").rename("data/l\x1b[2Jeft")
    Path("data/note\x07.md").touch()
    tiny.event_backbone().save("tiny.keras")
    for command in (
        ["train", "data", "--model", "tiny.keras", "--out", "out"],
        ["predict", "out", "data"],
        ["evaluate", "out", "data"],
    ):
        text = "".join(run(*command)[1:])
        assert r"l\x1b[2Jeft" in text
        assert not {"\x1b", "\x07"} & set(text)


def test_window_cache_entries_depend_on_the_source_code(tmp_path, monkeypatch):
    examples = datasets.read_examples(tiny.write_sweeps(tmp_path, count=1))

    def load_window():
        load = batches.from_files(
            tiny.event_backbone(), examples, [1, 1], None, False, datasets.Cache()
        )
        return load(np.array([0]), 0)

    load_window()
    monkeypatch.setattr(batches, "rows_of", lambda *_: pytest.fail("Computed again"))
    load_window()
    monkeypatch.setattr(batches, "source_digest", lambda _: "upgraded")
    with pytest.raises(pytest.fail.Exception):
        load_window()
