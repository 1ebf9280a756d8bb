"""What an export refuses, and that a wrong or unfinished one is never kept."""

import errno
import tempfile

import numpy as np
import pytest
from typer.testing import CliRunner

import zoo
from tests.resource_limits import limit_file_size
from wf_keras import layers
from wf_keras.export import onnx_operators, signatures, verification
from wf_keras.export.reference import predict_rows
from zoo import cli


@pytest.fixture(scope="module")
def model():
    return zoo.load("baseline_nmnist")


def test_an_operation_that_converts_wrongly_is_caught(model, tmp_path, monkeypatch):
    def overwrite_cells(graph, node, *_):
        add_to_cells(graph, node)
        node.set_attr("reduction", "none")

    add_to_cells, _ = onnx_operators.HANDLERS["UnsortedSegmentSum"]
    monkeypatch.setitem(onnx_operators.HANDLERS, "UnsortedSegmentSum", (overwrite_cells, []))
    with pytest.raises(ValueError, match="other probabilities than the Keras model"):
        zoo.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def verify(model, stand_in, labels=None):
    """Checks a function from raw input to probabilities, as if it were an export of `model`."""

    def run(raw):
        scores = np.array(stand_in(raw))
        names = np.take(labels or zoo.labels_of(model), scores.argmax(axis=1))
        return {"probabilities": scores, "label": names}

    specs = signatures.input_specs(layers.metadata.settings_of(model), signatures.Sizes())
    return verification.verify(model, specs, lambda: run)


def mirror_events(events):
    return (events * [-1, 1, 1, 1] + [33, 0, 0, 0]).astype("float32")


def test_scoring_only_one_clip_or_window_is_caught(model, video_model):
    with pytest.raises(ValueError, match="other probabilities"):
        verify(model, lambda raw: model(raw["events"]))
    model = video_model("none")
    with pytest.raises(ValueError, match="other probabilities"):
        verify(model, lambda raw: predict_rows(model, {"frames": raw["frames"][:, :4]}))


def test_lost_camera_motion_is_caught(video_model):
    model, without = video_model("stabilization"), video_model("none")
    assert verify(model, lambda raw: predict_rows(model, raw)) == 0
    with pytest.raises(ValueError, match="other probabilities"):
        verify(model, lambda raw: predict_rows(without, raw))


@pytest.mark.parametrize(("gain", "bias"), [(0.002, 0), (1, 30)], ids=["flat", "saturated"])
def test_a_mirrored_input_is_caught_where_probabilities_hide_it(gain, bias):
    model = zoo.load("baseline_nmnist")
    kernel, _ = model.get_layer("predictions").get_weights()
    model.get_layer("predictions").set_weights([gain * kernel, bias * np.eye(10)[0]])
    with pytest.raises(ValueError, match="other probabilities"):
        verify(model, lambda raw: predict_rows(model, {"events": mirror_events(raw["events"])}))


def test_nan_and_labels_out_of_order_are_caught(model):
    with pytest.raises(ValueError, match="other probabilities"):
        verify(model, lambda raw: model(raw["events"]) * np.nan)
    with pytest.raises(ValueError, match="gives the labels"):
        verify(model, lambda raw: predict_rows(model, raw), list("9876543210"))


def test_an_interrupted_export_leaves_nothing(model, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(verification, "verify", interrupt)
    with pytest.raises(KeyboardInterrupt):
        zoo.export(model, tmp_path / "exported")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["1", "model.onnx", "model.tflite"])
def test_storage_error_names_output_and_leaves_no_file(model, name, tmp_path):
    path = tmp_path / "served" / name
    with pytest.raises(OSError, match="File too large") as raised, limit_file_size(1_000_000):
        zoo.export(model, path)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert not list(tmp_path.iterdir())


def test_litert_export_needs_no_system_temporary_directory(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    zoo.export(model, tmp_path / "model.tflite")
    assert [path.name for path in tmp_path.iterdir()] == ["model.tflite"]


@pytest.mark.parametrize("format", ["savedmodel", "onnx", "litert"])
@pytest.mark.parametrize("name", ["", "notes.txt"])
def test_nothing_is_overwritten(model, format, name, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="another name"):
        zoo.export(model, tmp_path / name, format)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "tflite"}, "'litert'.*format='tflite'"),
        ({"event_count": 100}, "SavedModel takes input of any size"),
        ({"format": "onnx", "event_count": 0}, "positive integer.*event_count=0"),
        ({"format": "onnx", "frame_size": (8, 8)}, "event model has no `frame_size`"),
    ],
)
def test_bad_options(model, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        zoo.export(model, tmp_path / "exported", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_fixes_sizes_and_says_what_the_export_takes(video_model, tmp_path):
    video_model("none").save(tmp_path / "model.keras")
    paths = [str(tmp_path / name) for name in ("model.keras", "model.bin")]
    sizes = ["--batch-size", "2", "--clip-length", "3", "--frame-size", "64x40"]
    result = CliRunner().invoke(cli.app, ["export", *paths, "--format", "litert", *sizes])
    assert "frames of shape (2, 3, 40, 64, 3)" in result.stdout
    assert (tmp_path / "model.bin").read_bytes()[4:8] == b"TFL3"
