import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.video.scenes import detector, paint, shaken, walk
from tests.video.video_files import numbered, numbers, write, write_numbered
from wf_keras import datasets, layers, video

BOXES = walk(9, (20, 30, 20, 50), (8, 0))
FRAMES = paint(shaken(9)[0], BOXES)


def model_with(*settings):
    frames = keras.Input((None, None, None, 3))
    return keras.Model(frames, layers.ClipSettings(*settings)(frames))


@pytest.mark.parametrize("kind", video.GAZES)
def test_every_gaze_gives_the_same_in_parallel_tf_data_as_in_python(kind):
    options = {"count": 9, **({"detector": detector} if "pursuit" in kind else {})}
    dataset = tf.data.Dataset.from_tensors(FRAMES).repeat(4)
    dataset = dataset.map(lambda x: datasets.gaze_inputs(x, kind, (16, 24), 8, **options), 4)
    assert dataset.element_spec["frames"].shape == (9, 16, 24, 3)
    batch = next(dataset.batch(4).as_numpy_iterator())
    view = video.gaze(video.Clip(FRAMES, np.arange(9) / 8), kind, (16, 24), **options)
    np.testing.assert_array_equal(batch["frames"], [view.frames] * 4)
    np.testing.assert_array_equal(batch["transforms"], [view.transforms] * 4)


def test_boxes_may_be_tensors():
    dataset = tf.data.Dataset.from_tensors((FRAMES, BOXES))
    dataset = dataset.map(lambda x, boxes: datasets.gaze_inputs(x, "pursuit", boxes=boxes))
    expected = video.gaze(FRAMES, "pursuit", boxes=BOXES).frames
    np.testing.assert_array_equal(next(iter(dataset))["frames"], expected)


def test_evaluation_takes_the_middle_and_a_short_video_holds_its_ends(tmp_path):
    paths = [write_numbered(tmp_path / f"{count}.mp4", count) for count in (15, 2)]
    dataset = datasets.clip_dataset(model_with(5, 48, 64, 25, "none"), paths, [7, 3])
    found = [(numbers(x["frames"]), label) for x, label in dataset.as_numpy_iterator()]
    assert found == [([5, 6, 7, 8, 9], 7), ([0, 0, 1, 1, 1], 3)]


def test_training_differs_between_epochs_and_repeats_with_a_seed(tmp_path):
    paths = [
        write(tmp_path / f"{n}.mp4", np.full((9, 48, 64, 3), 50 * n, np.uint8)) for n in range(4)
    ]

    def epochs():
        dataset = datasets.clip_dataset(
            model_with(3, 8, 8, 25, "none"), paths, range(4), True, seed=1
        )
        return [next(dataset.batch(4).as_numpy_iterator()) for _ in range(2)]

    first, again = epochs(), epochs()
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first[0][0]["transforms"], first[1][0]["transforms"])
    for inputs, labels in first:
        assert sorted(labels) == [0, 1, 2, 3]
        np.testing.assert_allclose(inputs["frames"].mean(axis=(1, 2, 3, 4)), 50 * labels, atol=3)


@pytest.mark.parametrize(("options", "expected"), [({}, {1}), ({"flip": True}, {-1, 1})])
def test_training_flips_only_on_request(tmp_path, options, expected):
    path, model = write(tmp_path / "a.mp4", FRAMES), model_with(2, 8, 8, 25, "none")
    options = {"training": True, "seed": 0, "clips": 12, **options}
    records = tf.data.Dataset.from_tensors({"path": str(path)})
    for dataset in (
        datasets.clip_dataset(model, [path], **options),
        datasets.tfds_clips(model, records, **options),
    ):
        assert {np.sign(inputs["transforms"][0, 0, 0]) for inputs in dataset} == expected


def test_a_world_model_fits_on_it(tmp_path):
    path = write(tmp_path / "a.mp4", FRAMES)
    dataset = datasets.clip_dataset(
        model_with(4, 8, 8, 25, "fixation"), [path] * 2, [0.0, 1.0], True, seed=0
    )
    inputs = {
        name: keras.Input(spec.shape, name=name) for name, spec in dataset.element_spec[0].items()
    }
    features, _ = layers.WorldAveragePool3D(2)([inputs["frames"], inputs["transforms"]])
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(features)))
    model.compile("sgd", "mae")
    assert np.isfinite(model.fit(dataset.batch(2), verbose=0, shuffle=False).history["loss"]).all()


def test_clips_spread_over_an_examples_span(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 30)
    spans = [datasets.Example(path, (), start=0.2, end=0.6), datasets.Example(path, (), start=1.0)]
    dataset = datasets.clip_dataset(model_with(2, 48, 64, 25, "none"), spans, [7, 3], clips=3)
    found = [(*numbers(x["frames"]), label) for x, label in dataset.as_numpy_iterator()]
    assert found == [(5, 6, 7), (9, 10, 7), (13, 14, 7), (25, 26, 3), (26, 27, 3), (28, 29, 3)]


def test_before_draws_alike_in_every_evaluation_and_after_comes_last(tmp_path):
    def dim(clip, random):
        return video.Clip(clip.frames // random.integers(1, 99, dtype="u1"), clip.times)

    def frames(**options):
        model, paths = model_with(2, 8, 8, 25, "none"), [tmp_path / "a.mp4"] * 3
        dataset = datasets.clip_dataset(model, paths, before=dim, **options)
        return next(dataset.batch(3).as_numpy_iterator())["frames"]

    write(tmp_path / "a.mp4", FRAMES)
    assert len(np.unique(frames(), axis=0)) == 3
    np.testing.assert_array_equal(frames(after=video.flip), frames()[:, :, :, ::-1])


class LikeUcf101(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        label = tfds.features.ClassLabel(num_classes=20)
        features = {"video": tfds.features.Video((None, 48, 64, 3)), "label": label}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for count in (2, 15):
            yield count, {"video": np.stack([*map(numbered, range(count))]), "label": count}


def test_a_tfds_video_set_is_sampled_by_time(tmp_path):
    builder = LikeUcf101(data_dir=tmp_path)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    model, records = model_with(3, 48, 64, 12.5), builder.as_dataset("train")
    clips = datasets.tfds_clips(model, records, frame_rate=25).as_numpy_iterator()
    assert {label: numbers(x["frames"]) for x, label in clips} == {2: [0, 0, 0], 15: [4, 6, 8]}
    assert len(list(datasets.tfds_clips(model, records, training=True))) == 2


def test_records_of_paths_and_of_pixels_give_the_same_clips_as_files(tmp_path):
    path, model = str(write(tmp_path / "a.mp4", FRAMES)), model_with(4, 8, 8, 25, "fixation")
    options = {"training": True, "seed": 3, "clips": 2}
    expected = list(datasets.clip_dataset(model, [path], **options).as_numpy_iterator())
    for record in ({"path": path}, {"video": video.read(path).frames}):
        records = tf.data.Dataset.from_tensors(record)
        clips = datasets.tfds_clips(model, records, frame_rate=25, **options)
        np.testing.assert_equal(list(clips.as_numpy_iterator()), expected)


def test_a_grey_image_is_a_still_clip():
    records = tf.data.Dataset.from_tensors({"image": numbered(5)[..., :1]})
    (inputs,) = datasets.tfds_clips(model_with(2, 48, 64, 25), records).as_numpy_iterator()
    np.testing.assert_array_equal(inputs["frames"], [numbered(5)] * 2)


def test_a_robots_actions_are_no_target():
    records = tf.data.Dataset.from_tensors({"video": FRAMES, "actions": np.ones((9, 5), "f4")})
    (inputs,) = datasets.tfds_clips(model_with(2, 8, 8, 25, "none"), records)
    assert set(inputs) == {"frames", "transforms"}


def test_errors(tmp_path):
    model = model_with(2, 8, 8, 25)
    (tmp_path / "bad.mp4").write_text("junk")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"bad\.mp4 is damaged"):
        list(datasets.clip_dataset(model, [tmp_path / "bad.mp4"]))
    with pytest.raises(ValueError, match="a label for each"):
        datasets.clip_dataset(model, ["a.mp4"], [0, 1])
    with pytest.raises(ValueError, match="list of paths"):
        datasets.clip_dataset(model, "a.mp4")
    with pytest.raises(ValueError, match="not batched"):
        datasets.tfds_clips(model, tf.data.Dataset.from_tensors({"video": FRAMES}).batch(1))
