"""Padded, offset and long event rows, in each format's loaded file."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from tests.export.runtimes import load_export
from wf_keras import events, layers

DURATION = 105_000
EPOCH_MICROSECONDS = 1_589_163_147_368_868
TIME_ERROR = r"too.large.for.float32|gather index out of bounds"


def build_model(activation):
    """Unlike the presets, it depends on each window's start time and on every single event."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((None, 4))
    x = layers.EventVolume(34, 34, 3, duration=DURATION)(
        layers.EventSettings(34, 34, DURATION)(inputs)
    )
    return keras.Model(inputs, keras.layers.Dense(5, activation)(keras.layers.Flatten()(x)))


@pytest.fixture(scope="module")
def model():
    return build_model("softmax")


@pytest.fixture(scope="module", params=["", ".onnx", ".tflite", "from_camera"])
def score(request, model, tmp_path_factory):
    """Returns a function from an event batch to probabilities."""
    is_camera = request.param == "from_camera"
    path = tmp_path_factory.mktemp("export") / f"model{'' if is_camera else request.param}"
    zoo.export(model, path)
    if not is_camera:
        run, _ = load_export(path)
        return lambda batch: np.array(run(events=np.asarray(batch, "float32"))[0])
    loaded, side = tf.saved_model.load(path), np.int32(34)
    return lambda batch: loaded.signatures["from_camera"](
        events=np.asarray(batch, "float32"), height=side, width=side
    )["probabilities"].numpy()


def read_digit(digit, end=None):
    return events.read(zoo.sample(f"digit_{digit}.bin"), end=end).events


def read_window(digit=7):
    return events.to_batch([read_digit(digit, end=0.1)])


def predict_scores(model, records):
    return [*zoo.predict(model, events.Recording(records, 34, 34)).scores.values()]


def batch_requests(requests, length):
    """Batches as TensorFlow Serving does with `pad_variable_length_inputs`."""
    return np.concatenate(
        [
            np.pad(
                each, ((0, 0), (0, length - each.shape[1]), (0, 0)), constant_values=each.flat[0]
            )
            for each in requests
        ]
    )


@pytest.mark.parametrize("first_value", [0, 1, -1, 17, 0.25])
def test_serving_padding_equals_no_padding(model, score, first_value):
    pair = events.to_batch([read_digit(0, end=0.1), read_digit(3, end=0.05)])
    pair[0, 0, 0] = first_value
    requests = [read_window(), pair]
    expected = np.concatenate([model(request) for request in requests])
    np.testing.assert_allclose(score(batch_requests(requests, 4000)), expected, atol=1e-5)


@pytest.mark.parametrize(
    "row",
    [
        [[1, 1, 1, 1]],
        [[1, 5, 0, 1], [1, 1, 1, 1], [9, 9, 50, -1]],
        [[2, 5, 0, 1], [1, 1, 1, 1]],
    ],
)
def test_event_that_resembles_padding_is_kept(model, score, row):
    batch = np.array([row], "float32")
    for padded in (batch, batch_requests([batch], 9)):
        np.testing.assert_allclose(score(padded), model(batch), atol=1e-6)


def test_window_with_late_first_event_is_not_shifted(model, score):
    batch = events.to_batch([read_digit(7, end=0.05)], starts=[-40_000])
    for padded in (batch, batch_requests([batch], 4000)):
        np.testing.assert_allclose(score(padded), model(batch), atol=1e-5)


@pytest.mark.parametrize("seconds", [-3, 0.05, 5, 600, 3600])
def test_offset_window_equals_window_at_zero(model, score, seconds):
    batch = read_window()
    offset_batch = batch + np.array([0, 0, seconds * 1e6, 0])
    tolerance = 1e-5 if seconds < 16 else 2e-3
    np.testing.assert_allclose(score(offset_batch), model(batch), atol=tolerance)


@pytest.mark.parametrize(
    ("offset", "unit"),
    [
        (EPOCH_MICROSECONDS, 1),
        (EPOCH_MICROSECONDS, 1e3),
        (EPOCH_MICROSECONDS, 1e-3),
        (EPOCH_MICROSECONDS, 1e-6),
        (86_400e6, 1),
        (-EPOCH_MICROSECONDS, 1),
        (np.nan, 1),
        (np.inf, 1),
    ],
)
def test_unresolvable_times_are_rejected(model, score, offset, unit):
    batch = np.concatenate([read_window()] * 2).astype("float64")
    batch[1, :, 2] = (batch[1, :, 2] + offset) * unit
    with pytest.raises(Exception, match=TIME_ERROR):
        score(batch)
    np.testing.assert_allclose(score(batch[:1]), model(read_window()), atol=1e-5)


def test_empty_rows_get_output_for_empty_window(model, score):
    expected = model(np.zeros((1, 1, 4), "float32"))
    np.testing.assert_allclose(score(np.zeros((1, 0, 4))), expected, atol=1e-6)
    batch = events.to_batch([read_digit(7)[:0], read_digit(7)])
    np.testing.assert_allclose(score(batch)[:1], expected, atol=1e-6)


def test_long_rows_equal_predict(model, score):
    paused = read_digit(3).copy()
    paused["t"][2000:] += 7_000_000
    on_boundaries = read_digit(0)[:40].copy()
    on_boundaries["t"] = np.arange(40) * DURATION
    recordings = [read_digit(7), paused, on_boundaries, read_digit(5, end=0.05)]
    expected = [predict_scores(model, records) for records in recordings]
    batch = events.to_batch(recordings)
    shuffled = batch[:, np.random.default_rng(0).permutation(batch.shape[1])]
    for rows in (batch, shuffled, batch_requests([shuffled + np.array([0, 0, 2e6, 0])], 9000)):
        np.testing.assert_allclose(score(rows), expected, atol=1e-5)


@pytest.mark.parametrize("suffix", ["", ".onnx", ".tflite"])
def test_multi_label_maximum_ignores_sparse_windows_as_predict_does(suffix, tmp_path):
    model, first = build_model("sigmoid"), read_digit(7, end=0.1)[:1100]
    zoo.export(model, tmp_path / f"model{suffix}")
    run, _ = load_export(tmp_path / f"model{suffix}")
    second = first.copy()
    second["p"] *= -1
    second["t"] += 2 * DURATION
    # 128 is the smallest count whose bit length is within 3 of that of 1,100.
    recordings = [np.concatenate([first, second[:count]]) for count in (127, 128)]
    expected = [predict_scores(model, records) for records in recordings]
    assert not np.allclose(*expected, atol=1e-2)
    np.testing.assert_allclose(run(events=events.to_batch(recordings))[0], expected, atol=1e-5)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_fixed_event_count_rejects_long_row_and_epoch_times(model, suffix, tmp_path):
    zoo.export(model, tmp_path / f"model{suffix}", batch_size=1, event_count=1000)
    run, _ = load_export(tmp_path / f"model{suffix}")
    window = read_window()[:, :1000]
    offset_window = window + np.float32([0, 0, 5e6, 0])
    np.testing.assert_allclose(run(events=offset_window)[0], model(window), atol=1e-5)
    with pytest.raises(Exception, match=r"longer_than_one_window|gather index out of bounds"):
        run(events=events.to_batch([events.subsample(read_digit(7), 1000)]))
    with pytest.raises(Exception, match=TIME_ERROR):
        run(events=window + np.float32([0, 0, EPOCH_MICROSECONDS, 0]))
