import itertools

import keras
import numpy as np
import pytest

import zoo
from tests.classifiers import colour_model, coloured_frames, write_colours
from wf_keras import events, layers, preprocessing, scoring, video
from wf_keras.layers.metadata import settings_of


def recording(rows, height=4, width=4, inferred=False):
    return events.Recording(np.array(rows, events.EVENT_DTYPE), height, width, inferred)


@pytest.fixture(scope="module")
def left_or_right():
    """Each half's count of events is its logit."""
    inputs = keras.Input((None, 4))
    volume = layers.EventVolume(4, 4, 1, "count")(layers.EventSettings(4, 4, 1000)(inputs))
    dense = keras.layers.Dense(2, use_bias=False)
    scores = layers.Labels(["left", "right"])(dense(keras.layers.Flatten()(volume)))
    dense.set_weights([np.tile(np.eye(2).repeat(2, axis=0), (4, 1))])
    return keras.Model(inputs, scores)


def test_a_timeline_has_every_window_and_no_label_for_a_pause(left_or_right):
    epoch = 1_589_163_147_368_868
    source = recording([(0, 0, epoch, 1), (3, 1, epoch + 2500, -1), (3, 2, epoch + 2600, 1)])
    moments = list(zoo.timeline(left_or_right, source))
    assert [(m.start, m.end, m.events) for m in moments] == [
        (0, 0.001, 1),
        (0.001, 0.002, 0),
        (0.002, 0.003, 2),
    ]
    assert [m.prediction and m.prediction.label for m in moments] == ["left", None, "right"]


def test_windows_count_by_their_events(left_or_right):
    source = recording([(0, 0, 0, 1), (3, 1, 2500, -1), (3, 2, 2600, 1)])
    prediction = zoo.predict(left_or_right, source)
    assert prediction.label == "right"
    assert prediction.probability == pytest.approx((1 / (1 + np.e) + 2 / (1 + np.e**-2)) / 3)


@pytest.mark.parametrize(
    ("size", "inferred", "expected"),
    [(8, False, 0.25), (2, False, 2.5), (8, True, 0.25), (2, True, 1)],
)
def test_other_sensors_are_rescaled_unless_a_guess_fits(left_or_right, size, inferred, expected):
    batch = zoo.preprocess(left_or_right, recording([(1, 1, 7, -1)], size, size, inferred))
    assert batch.tolist() == [[[expected, expected, 0, -1]]]


def test_a_region_fills_the_models_sensor(left_or_right):
    source = recording([(17, 5, 0, 1)], 100, 100)
    assert zoo.predict(left_or_right, source).label == "left"
    assert zoo.predict(left_or_right, source, region=(0, 10, 20, 8)).label == "right"


def test_a_region_ends_where_the_sensor_does(left_or_right):
    assert (
        zoo.predict(left_or_right, recording([(3, 0, 0, 1)]), region=(0, 0, 99, 99)).label
        == "right"
    )


def test_a_stray_time_is_jumped_over_or_refused(left_or_right):
    source = recording([(0, 0, 0, 1), (3, 0, 10**15, 1), (3, 0, 10**15 + 1500, 1)])
    assert zoo.predict(left_or_right, source).label == "right"
    assert zoo.preprocess(left_or_right, source)[:, 0, 2].tolist() == [0, 0, 500]
    with pytest.raises(ValueError, match=f"no event from t=1000 to t={10**15}"):
        list(zoo.timeline(left_or_right, source))


@pytest.mark.parametrize("activations", [["linear"], ["softmax"], ["softmax", "linear"]])
def test_softmax_is_applied_exactly_once(left_or_right, activations):
    model = keras.Sequential([left_or_right, *map(keras.layers.Activation, activations)])
    assert zoo.predict(model, recording([(0, 0, 0, 1)])).probability == pytest.approx(
        1 / (1 + 1 / np.e)
    )


def test_a_model_of_ones_own_takes_a_new_head(left_or_right):
    model = zoo.with_new_head(left_or_right, 3)
    assert [tuple(weight.shape) for weight in model.weights] == [(16, 3), (3,)]
    with pytest.raises(ValueError, match="two classes or more"):
        zoo.predict(zoo.with_new_head(left_or_right, 1), recording([(0, 0, 0, 1)]))


def test_windows_by_count(left_or_right):
    source = recording([(0, 0, t, 1) for t in range(5)])
    assert [m.events for m in zoo.timeline(left_or_right, source, count=2)] == [2, 2, 1]


def test_nothing_to_classify_is_an_error(left_or_right):
    for function in (zoo.predict, zoo.preprocess, lambda *both: list(zoo.timeline(*both))):
        with pytest.raises(ValueError, match="no events"):
            function(left_or_right, recording([]))
    with pytest.raises(ValueError, match=r"Expected a Keras model.*'tnt_nmnist'"):
        zoo.predict("tnt_nmnist", recording([]))
    with pytest.raises(ValueError, match="gaze='pursuit'"):
        zoo.predict(left_or_right, recording([(0, 0, 0, 1)]), "pursuit")


@pytest.fixture(scope="module")
def video_model():
    inputs = keras.Input((5, 24, 32, 3))
    return keras.Model(inputs, layers.ClipSettings(5, 24, 32, frame_rate=10, gaze="none")(inputs))


@pytest.mark.parametrize(("count", "expected"), [(21, [6, 8, 10, 12, 14]), (5, [0, 0, 2, 4, 4])])
def test_one_clip_comes_from_the_middle_at_the_models_rate(video_model, count, expected):
    frames = (
        np.ones((count, 48, 64, 3), "uint8") * np.arange(count, dtype="uint8")[:, None, None, None]
    )
    batch = zoo.preprocess(video_model, video.Clip(frames, np.arange(count) / 20), clips=1)
    np.testing.assert_allclose(batch["frames"].mean(axis=(0, 2, 3, 4)), expected, atol=1e-3)
    np.testing.assert_array_equal(batch["transforms"][0], [np.eye(3)] * 5)


@pytest.mark.parametrize("gaze", ["fixation", "saccades"])
def test_a_gaze_crops_and_says_so_in_the_transforms(video_model, gaze):
    batch = zoo.preprocess(video_model, zoo.sample("push.mp4"), gaze, clips=1)
    assert batch["frames"].shape == (1, 5, 24, 32, 3)
    assert np.linalg.det(batch["transforms"]).mean() < 0.9


def spy(model, monkeypatch):
    """Returns a list that gathers the batches that a model is fed."""
    batches, original = [], model.predict_on_batch
    monkeypatch.setattr(model, "predict_on_batch", lambda x: batches.append(x) or original(x))
    return batches


def test_a_span_counts_from_the_first_event(left_or_right):
    source = recording([(0, 0, 10**15, 1), (3, 0, 10**15 + 2000, 1), (0, 0, 10**15 + 3000, 1)])
    assert zoo.predict(left_or_right, source, start=0.002, end=0.003).label == "right"
    assert zoo.preprocess(left_or_right, source, start=0.002, end=0.003).tolist() == [
        [[3, 0, 0, 1]]
    ]


def test_many_recordings_share_batches_of_few_shapes(left_or_right, monkeypatch):
    sources = [recording([(3 * (n % 2), 0, t, 1) for t in range(n)]) for n in range(76)]
    batches = spy(left_or_right, monkeypatch)
    failure, *results = zoo.predict_each(left_or_right, sources)
    assert "no events" in str(failure)
    expected = [1 / (1 + np.exp((-1) ** n * n)) for n in range(1, 76)]
    assert [result.scores["right"] for result in results] == pytest.approx(expected, abs=1e-6)
    assert [batch.shape for batch in batches] == [(32, 512, 4), (32, 512, 4), (16, 512, 4)]


def test_sources_are_read_only_a_batch_ahead(left_or_right):
    taken = itertools.count()
    endless = (recording([(0, 0, next(taken), 1)]) for _ in itertools.count())
    assert next(zoo.predict_each(left_or_right, endless)).label == "left"
    assert next(taken) <= 33


def test_large_windows_make_small_batches(left_or_right, monkeypatch):
    monkeypatch.setattr(scoring, "_MAX_PADDED_EVENTS", 100)
    batches = spy(left_or_right, monkeypatch)
    sources = [recording([(0, 0, 0, 1)] * n) for n in (1, 40, 1, 1, 200, 1)]
    assert len([*zoo.predict_each(left_or_right, sources)]) == 6
    assert [len(batch) for batch in batches] == [2, 2, 1, 1]


def test_a_sliver_gives_no_label_of_a_multi_label_model(left_or_right):
    model = keras.Sequential([left_or_right, keras.layers.Activation("sigmoid")])
    left = [(0, 0, 0, 1)] * 100
    sliver, fair = ([(3, 0, 1500, 1)] * count for count in (3, 30))
    assert zoo.predict(model, recording(left + sliver)).scores == {"0": 1, "1": 0.5}
    assert zoo.predict(model, recording(left + fair)).scores == {"0": 1, "1": 1}


@pytest.fixture(scope="module")
def colours():
    return colour_model()


def counting_clip(count):
    frames = np.tile(np.arange(count, dtype="uint8")[:, None, None, None], (1, 12, 16, 3))
    return video.Clip(frames, 3 + np.arange(count) / 10)


@pytest.mark.parametrize(
    ("count", "options", "firsts"),
    [
        (5, {}, [0]),
        (6, {}, [0, 1]),
        (13, {}, [0, 4, 8]),
        (230, {}, range(0, 226, 25)),
        (205, {"clips": 3}, [0, 100, 200]),
        (50, {"start": 1, "end": 2}, [10, 15]),
    ],
)
def test_clips_cover_a_video_up_to_a_limit(colours, count, options, firsts):
    batch = zoo.preprocess(colours, counting_clip(count), **options)
    np.testing.assert_allclose(
        batch["frames"][..., 0, 0, 0], np.add.outer(firsts, range(5)), 0, 1e-3
    )


def test_predict_feeds_what_preprocess_returns_and_averages(colours, tmp_path, monkeypatch):
    path = write_colours(tmp_path / "long.mp4", green=10, red=5, blue=15)
    batch = zoo.preprocess(colours, path)
    fed = spy(colours, monkeypatch)
    scores = zoo.predict(colours, path).scores
    assert scores == pytest.approx({"red": 1 / 6, "green": 2 / 6, "blue": 3 / 6}, abs=0.01)
    np.testing.assert_equal(fed, [batch])


def test_stabilising_equals_the_graph_that_is_exported():
    model = colour_model(gaze="stabilization")
    clip = video.read(zoo.sample("stairs.mp4"), frame_rate=10, length=4)
    batch = zoo.preprocess(model, clip)
    expected = preprocessing.clip_inputs(settings_of(model), clip.frames[None], "stabilization")
    assert np.abs(batch["transforms"] - np.eye(3)).max() > 1e-3
    np.testing.assert_allclose(batch["transforms"], expected["transforms"], atol=1e-6)
    np.testing.assert_allclose(batch["frames"], expected["frames"], atol=1e-3)  # of 255


@pytest.mark.parametrize("size", [(1, 1), (5, 301), (90, 3), (97, 131)])
def test_frames_of_any_size_are_resized_as_keras_does(colours, size):
    frames = np.random.default_rng(0).integers(0, 256, (5, *size, 3), "uint8")
    found = zoo.preprocess(colours, video.Clip(frames, np.arange(5) / 10))["frames"][0]
    expected = keras.ops.image.resize(frames.astype("float32"), found.shape[1:3], antialias=True)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_photo_needs_no_motion(monkeypatch):
    monkeypatch.setattr(video, "estimate_motion", None)
    monkeypatch.setattr(layers, "CameraMotion", None)
    photo = video.Clip(coloured_frames(green=1), [0])
    assert zoo.predict(colour_model(1, gaze="stabilization"), photo).label == "green"


@pytest.mark.parametrize(
    ("overlap", "starts"), [(0, [0, 0.5, 0.7]), (0.6, [0, 0.2, 0.4, 0.6, 0.7])]
)
def test_a_videos_timeline_ends_with_a_whole_clip(colours, tmp_path, overlap, starts):
    path = write_colours(tmp_path / "two.mp4", red=5, blue=7)
    moments = list(zoo.timeline(colours, path, overlap=overlap))
    assert [(m.start, m.end) for m in moments] == [(start, start + 0.5) for start in starts]
    assert (moments[0].prediction.label, moments[-1].prediction.label) == ("red", "blue")
    assert list(zoo.timeline(colours, video.read(path), overlap=overlap)) == moments


def test_a_label_applies_if_it_does_in_any_clip():
    clip = video.Clip(coloured_frames(red=20, blue=5), np.arange(25) / 10)
    assert sorted(zoo.predict(colour_model(activation="sigmoid"), clip).labels) == ["blue", "red"]


def test_a_wrong_option_is_raised_once_before_any_file(colours, left_or_right):
    for model, options in [
        (colours, {"clips": 0}),
        (colours, {"count": 5}),
        (colours, {"gaze": "stare"}),
        (left_or_right, {"overlap": 2}),
        (left_or_right, {"clips": 2}),
    ]:
        with pytest.raises(ValueError, match=next(iter(options))):
            zoo.predict_each(model, ["none"], **options)


@pytest.mark.parametrize("function", [zoo.predict, lambda *arguments: [*zoo.timeline(*arguments)]])
def test_a_model_without_a_top_is_refused(function):
    backbone = zoo.EventBaseline(include_top=False, weights=None, pooling="avg")
    with pytest.raises(ValueError, match="has no top"):
        function(backbone, zoo.sample("digit_3.bin"))
