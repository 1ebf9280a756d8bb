import keras
import numpy as np
import pytest

import zoo
from tests.zoo.record_dinov2_tokens import PATH
from wf_keras import video
from zoo import presets

SHAPE = (10, 56, 70, 3)


@pytest.fixture(scope="module")
def model(dinov2_weights):
    return zoo.WorldActions(input_shape=SHAPE, classes=3, classifier_activation=None)


@pytest.fixture(scope="module")
def push(model):
    return zoo.preprocess(model, zoo.sample("push.mp4"), clips=1)


def output_of(model, name, batch):
    return keras.Model(model.input, model.get_layer(name).output).predict_on_batch(batch)


def test_a_still_clip_has_the_publishers_tokens_and_no_motion(model):
    stored = np.load(PATH)
    view = video.View.of(np.stack([stored["frame"]] * 10))
    batch = {"frames": view.frames[None], "transforms": view.transforms[None]}
    tokens = output_of(model, "tokens", batch)[0]
    np.testing.assert_allclose(tokens, [stored["tokens"]] * 2, atol=1e-3)
    np.testing.assert_allclose(output_of(model, "motion", batch), 0, atol=1e-6)


def test_it_starts_equal_to_its_parent_and_then_learns_motion(model, push):
    parent = zoo.WorldActions(
        input_shape=SHAPE, classes=3, classifier_activation=None, motion=False
    )
    kernel, bias = model.get_layer("predictions").get_weights()
    parent.get_layer("predictions").set_weights([kernel[:768], bias])
    expected = parent.predict_on_batch(push)
    np.testing.assert_allclose(model.predict_on_batch(push), expected, atol=1e-5)

    assert [layer.name for layer in model.layers if layer.trainable_weights] == ["predictions"]
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.train_on_batch(push, np.array([1]))
    assert np.abs(model.get_layer("predictions").kernel[768:]).max() > 1e-4


def test_without_a_top_it_gives_the_key_frames_tokens_and_transforms(push):
    trunk = zoo.WorldActions(False, None, SHAPE)
    patches, transforms = trunk(push)
    assert patches.shape == (1, 2, 4, 5, 384)
    np.testing.assert_array_equal(transforms, push["transforms"][:, [2, 7]])


def test_the_preset_knows_test_clips(dinov2_weights):
    model = zoo.load("world_actions_jhmdb")
    assert zoo.labels_of(model) == presets.JHMDB_ACTIONS
    assert zoo.predict(model, zoo.sample("stairs.mp4")).label == "climb_stairs"
    assert zoo.predict(model, zoo.sample("push.mp4")).label == "push"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "imagenet"}, "'dinov2', 'jhmdb', None"),
        ({"input_shape": (20, 200, 200, 3)}, "multiples of 14"),
        ({"pooling": "max"}, "`pooling` must be"),
        ({"weights": "jhmdb", "motion": False}, "needs motion"),
        ({"weights": "jhmdb", "input_shape": (10, 56, 70, 3)}, "20 to 24 frames"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        zoo.WorldActions(**arguments)
