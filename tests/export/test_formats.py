"""ONNX and LiteRT, run by their own runtimes on inputs other than the export's trials."""

import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from tests.export.runtimes import load_export
from wf_keras import layers
from wf_keras.layers.motion_energy import MotionEnergy
from wf_keras.ops.compilation import uncompiled

SUFFIXES = [".onnx", ".tflite"]


@pytest.fixture(scope="module")
def event_model():
    """Every event layer that a builder uses, with logits for an output."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((None, 4))
    events = layers.EventSettings(34, 34, 105_000)(inputs)
    flow = layers.EventFlow(34, 34, plain_ground=True, max_flow=6)(events)
    still = layers.FlowCompensation()([events, flow])
    volume = layers.EventVolume(34, 34)(events)
    normalized = layers.TemporalNormalization(34, 34)([events, layers.LandmarkRegressor()(volume)])
    features = [
        layers.ImageRecovery(34, 34, ["dark", "smooth"], steps=5, center=True)([still, flow]),
        keras.layers.Rescaling(0.05)(layers.EventVolume(34, 34)(normalized)),
        MotionEnergy()(volume),
    ]
    x = keras.layers.Concatenate()([keras.layers.Flatten()(each) for each in features])
    return keras.Model(inputs, layers.Labels(["a", "b", "c"])(keras.layers.Dense(3)(x)))


@pytest.mark.parametrize("suffix", SUFFIXES)
@uncompiled()  # Compiling the Keras model for each count would take longer than the export.
def test_events_of_any_count(event_model, suffix, tmp_path):
    path = tmp_path / f"model{suffix}"
    assert zoo.export(event_model, path).inputs == {"events": (None, None, 4)}
    run, settings = load_export(path)
    assert settings == dict(
        height=34, width=34, duration=105_000, labels=["a", "b", "c"], multi_label=False
    )
    batch = zoo.preprocess(event_model, zoo.sample("digit_7.bin"))
    expected = keras.ops.softmax(event_model(batch)).numpy()
    probabilities, labels = run(events=batch)
    np.testing.assert_allclose(probabilities, expected, rtol=2e-3)
    assert list(labels) == ["abc"[number] for number in expected.argmax(axis=1)]
    # Padding never changes a result, whatever it holds. It all falls in one cell of a grid.
    padding = np.full((1, 100_000, 4), [np.nan, np.inf, -1, 0], "float32")
    padded = np.concatenate([batch[:1], padding], axis=1)
    np.testing.assert_allclose(run(events=padded)[0], expected[:1], rtol=2e-3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_frames_of_any_length_and_size(video_model, stairs, predicted, suffix, tmp_path):
    model, path = video_model("stabilization"), tmp_path / f"model{suffix}"
    batch = None if suffix == ".onnx" else 1
    assert zoo.export(model, path).inputs == {"frames": (batch, None, None, None, 3)}
    run, settings = load_export(path)
    assert (settings["frame_rate"], settings["gaze"]) == (10, "stabilization")
    # These have 2 and 3 clips, more than 10, part of one, and one frame.
    long = np.concatenate([stairs, stairs[::-1]])[:47, ::3, ::3]
    for frames in (stairs[:7], stairs[:9], long, stairs[:3, :201, :255], stairs[:1]):
        np.testing.assert_allclose(
            run(frames=frames[None])[0], [predicted(model, frames)], atol=1e-3
        )
    with pytest.raises(Exception, match=r"frames_must_not_be_empty|gather index out of bounds"):
        run(frames=stairs[None, :0])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_fixed_length_video_gets_maximum_over_clips(
    video_model, stairs, predicted, suffix, tmp_path
):
    model, path = video_model("none", activation="sigmoid"), tmp_path / f"model{suffix}"
    videos = np.stack([stairs[:11, :60, :80], stairs[20:31, 100:160, 100:180]])
    zoo.export(model, path, batch_size=2, clip_length=11, frame_size=(60, 80))
    run, _ = load_export(path)
    expected = [predicted(model, frames) for frames in videos]
    np.testing.assert_allclose(run(frames=videos)[0], expected, atol=1e-4)


@pytest.mark.parametrize("suffix", ["", *SUFFIXES])
def test_a_mixed_precision_multi_label_model_with_fixation(video_model, suffix, tmp_path):
    names = ["größer", "走る", "a, b"]
    exact = video_model("fixation", names, "sigmoid")
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = video_model("fixation", names, "sigmoid")
    finally:
        keras.mixed_precision.set_global_policy("float32")
    model.set_weights(exact.get_weights())
    policies = [layer.dtype_policy.name for layer in model.layers]

    path = tmp_path / f"model{suffix}"
    sizes = dict(batch_size=1, clip_length=4, frame_size=(28, 48)) if suffix else {}
    with pytest.warns(UserWarning, match="'fixation' cannot go inside.*`transforms`"):
        written = zoo.export(model, path, **sizes)
    if sizes:
        assert written.inputs == {"frames": (1, 4, 28, 48, 3), "transforms": (1, 4, 3, 3)}
    assert [layer.dtype_policy.name for layer in model.layers] == policies
    assert "mixed_float16" in policies

    run, settings = load_export(path)
    assert (settings["labels"], settings["multi_label"]) == (names, True)
    batch = zoo.preprocess(exact, zoo.sample("push.mp4"), clips=1)
    frames, expected = batch["frames"].astype("uint8"), exact(batch).numpy()
    probabilities, labels = run(frames=frames, transforms=batch["transforms"])
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    assert list(labels) == [names[expected.argmax()]]
    if not sizes:
        with pytest.raises(tf.errors.InvalidArgumentError, match="one matrix for each frame"):
            run(frames=frames[:, :3], transforms=batch["transforms"])
        clips = zoo.preprocess(exact, zoo.sample("push.mp4"))
        assert len(clips["frames"]) > 1
        joined = {name: np.concatenate(value)[None] for name, value in clips.items()}
        probabilities, _ = run(**joined | {"frames": joined["frames"].astype("uint8")})
        expected = zoo.predict(exact, zoo.sample("push.mp4")).scores.values()
        np.testing.assert_allclose(probabilities, [[*expected]], atol=1e-4)


def test_litert_needs_no_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    written = zoo.export(zoo.load("baseline_nmnist"), tmp_path / "model", "litert", event_count=500)
    assert (written.format, written.inputs) == ("litert", {"events": (None, 500, 4)})


def test_onnx_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(ImportError, match=r"`tf2onnx`.*`onnx` extra"):
        zoo.export(zoo.load("baseline_nmnist"), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_operation_that_does_not_convert_is_named(suffix, tmp_path):
    inputs = keras.Input((None, 4))
    x = keras.layers.GlobalAveragePooling1D()(layers.EventSettings(34, 34, 105_000)(inputs))
    x = keras.layers.Lambda(tf.math.bessel_i0e, output_shape=(4,))(x)
    model = keras.Model(inputs, layers.Labels(list("abcd"))(x))
    with pytest.raises(ValueError, match="BesselI0e"):
        zoo.export(model, tmp_path / f"model{suffix}")
    assert not list(tmp_path.iterdir())
