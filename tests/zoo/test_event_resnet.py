import cv2
import keras
import numpy as np
import pytest

import zoo
from recipes.filmed_photos import Shot, read_cub
from wf_keras import events
from wf_keras.equivariance import equivariance_error
from wf_keras.events import simulate
from wf_keras.layers.metadata import settings_of

SENSOR = (90, 120)
SMALL = {"weights": None, "sensor": SENSOR, "image_size": 64}
noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(110, 140)), None, 3)
SCENE = (0.5 + 0.15 * noise / noise.std()).clip(0, 1)
RIGHT, LEFT = (
    events.to_batch([simulate(SCENE, (x, 0), height=90, width=120, seed=0).events])
    for x in (10, -10)
)


@pytest.mark.parametrize(
    ("motion", "low", "high"), [("keep", 1, 2), ("tnt", 1, 2), ("invariant", 0, 0.4)]
)
def test_only_the_invariant_picture_ignores_the_direction(motion, low, high):
    model = zoo.EventResNet(classes=["a", "b"], motion=motion, **SMALL)
    assert model.output_shape == (None, 2)
    assert settings_of(model).settings == {"height": 90, "width": 120, "duration": 100_000}
    picture = keras.Model(model.input, model.get_layer("image").output - 127.5)
    assert picture.output_shape == (None, 48, 64, 3)
    assert low < equivariance_error(picture, RIGHT, LEFT, shift=(0, 0)) < high


def test_pooled_features_keep_the_direction_after_saving(tmp_path):
    zoo.EventResNet(include_top=False, pooling="avg", **SMALL).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    right, left, nothing = (model.predict_on_batch(b)[0] for b in (RIGHT, LEFT, 0 * LEFT))
    assert right[512] > 1 > -1 > left[512]
    assert np.isfinite(nothing).all()


def test_a_megapixel_sensor_is_shrunk_about_its_centre():
    model = zoo.EventResNet(include_top=False, weights=None, sensor=(720, 1280))
    assert model.output_shape == (None, 5, 8, 512 + 24)
    shrink = keras.Model(model.input, model.get_layer("shrink").output)
    corners = np.float32([[[-0.5, -0.5, 0, 1], [1279.5, 719.5, 99_999, -1]]])
    expected = [[[-0.5, -0.5, 0, 1], [255.5, 143.5, 99_999, -1]]]
    np.testing.assert_allclose(shrink.predict_on_batch(corners), expected, atol=1e-4)


def test_a_new_top_learns_left_from_right():
    keras.utils.set_random_seed(0)
    model = zoo.EventResNet(classes=["right", "left"], **SMALL)
    for layer in model.layers:
        layer.trainable = layer.name in ("to_rgb", "predictions")
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")

    def windows(scene):
        moves = ((10, 0), (-10, 0))
        return events.to_batch(
            [simulate(scene, m, height=90, width=120, seed=0).events for m in moves]
        )

    seen = windows(SCENE)
    for _ in range(30):
        model.train_on_batch(seen, np.arange(2))
    assert model.predict_on_batch(windows(SCENE[::-1])).argmax(axis=1).tolist() == [0, 1]


def test_an_unknown_motion_is_named():
    with pytest.raises(ValueError, match="motion='still'"):
        zoo.EventResNet(motion="still")


def test_imagenet_recognises_a_bird_from_its_events(real_data, imagenet_weights):
    photo = read_cub(real_data / "cub/CUB_200_2011", "test")[0][0]
    model = zoo.EventResNet(motion="invariant")
    scores = model.predict_on_batch(Shot(photo, (-8, 14)).film())
    assert zoo.labels_of(model)[scores.argmax()] == "albatross"
