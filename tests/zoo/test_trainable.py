import keras
import numpy as np
import pytest

import zoo
from tests.training import tiny


def create_classifier():
    backbone = tiny.event_backbone()
    x = np.random.default_rng(0).normal(size=(4, backbone.output.shape[-1]))
    return zoo.linear_classifier(backbone, x, np.arange(4) % 2, ["a", "b"])[0]


def create_new_head():
    backbone = tiny.event_backbone()
    backbone.trainable = False
    return zoo.with_new_head(backbone, 2)


def reload_model(model, load):
    model.save("model.keras")
    return load("model.keras")


def reload_plain_model():
    model = create_classifier()
    return reload_model(keras.Model(model.input, model.output), zoo.load)


@pytest.mark.parametrize(
    "create_model",
    [
        create_classifier,
        create_new_head,
        reload_plain_model,
        lambda: reload_model(create_classifier(), keras.saving.load_model),
        lambda: keras.models.clone_model(create_new_head()),
    ],
)
def test_trainable_unfreezes_the_backbone(create_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = create_model()
    assert len(model.trainable_weights) == 2
    model.trainable = True
    assert len(model.trainable_weights) == 8
    model.trainable = False
    assert not model.trainable_weights


def test_trainable_reaches_nested_models():
    nested = keras.Sequential([keras.layers.Dense(3), keras.layers.Dense(3)])
    inputs = keras.Input((3,))
    model = zoo.with_new_head(keras.Model(inputs, nested(inputs)), 2)
    nested.layers[0].trainable = False
    model.trainable = True
    assert len(model.trainable_weights) == 6


def test_fine_tuning_changes_the_pretrained_transformer(dinov2_weights):
    model = zoo.WorldActions(input_shape=(1, 28, 28, 3), classes=2)
    assert len(model.trainable_weights) == 2
    model.trainable = True
    kernel = model.get_layer("block1").expansion.kernel
    before = kernel.numpy()
    model.compile("sgd", "sparse_categorical_crossentropy", run_eagerly=True)
    model.train_on_batch(zoo.preprocess(model, zoo.sample("push.mp4"), clips=1), np.array([1]))
    assert not np.array_equal(kernel.numpy(), before)
