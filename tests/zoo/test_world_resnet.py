from pathlib import Path

import numpy as np
import pytest

import zoo

RECORDED = np.load(Path(__file__).with_name("timm_logits.npz"))
TINY = {
    "block": "basic",
    "depths": (1, 1),
    "temporal_kernels": (3, 1),
    "temporal_strides": (1, 2),
    "temporal_pools": ((3, 2), None),
}


def still(photo, length):
    return {
        "frames": np.tile(photo, (1, length, 1, 1, 1)),
        "transforms": np.tile(np.eye(3), (1, length, 1, 1)),
    }


@pytest.mark.parametrize("depth", [18, 50])
def test_a_repeated_photo_gives_timms_logits_at_any_length(depth, imagenet_weights):
    model = getattr(zoo, f"WorldResNet{depth}")(classifier_activation=None)
    for length in (1, 2, 11):
        logits = model(still(RECORDED["photo"], length))
        np.testing.assert_allclose(logits[0], RECORDED[f"resnet{depth}"], atol=1e-3)


def test_world_resnet50_has_the_sizes_of_table_4():
    model = zoo.WorldResNet50(False, None, input_shape=(64, 224, 224, 3))
    stages = ["stem", "stage1", "stage2", "stage3", "stage4"]
    assert [model.get_layer(stage).output.shape[1:] for stage in stages] == [
        (32, 112, 112, 64),
        (16, 56, 56, 256),
        (8, 28, 28, 512),
        (8, 14, 14, 1024),
        (8, 7, 7, 2048),
    ]
    assert model.outputs[1].shape == (None, 8, 3, 3)
    kernels = [layer.kernel_size for layer in model.layers if hasattr(layer, "kernel_size")]
    assert [size for size in kernels if size[0] > 1] == [(5, 7, 7)] + [(3, 1, 1)] * 16


def test_the_general_builder_takes_its_temporal_layout():
    model = zoo.WorldResNet(False, input_shape=(16, 32, 32, 3), stem_stride=1, **TINY)
    assert model.outputs[0].shape == (None, 4, 4, 4, 128)


def test_a_new_head_trains_and_saves_with_its_labels_and_settings(tmp_path):
    base = zoo.WorldResNet(False, pooling="avg", frame_rate=5, **TINY)
    model = zoo.with_new_head(base, ["dark", "light"])
    batch = {
        "frames": np.ones((2, 4, 16, 16, 3)) * np.reshape([0, 255], (2, 1, 1, 1, 1)),
        "transforms": np.tile(np.eye(3), (2, 4, 1, 1)),
    }
    model.compile("adam", "sparse_categorical_crossentropy")
    losses = model.fit(batch, np.array([0, 1]), epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "model.keras")
    loaded = zoo.load(tmp_path)
    assert zoo.labels_of(loaded) == ("dark", "light")
    assert loaded.get_layer("settings").frame_rate == 5
    np.testing.assert_allclose(loaded(batch), model(batch), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_shape": (224, 224, 3)}, r"\(time, height, width, 3\).*\(224, 224, 3\)"),
        ({"weights": "kinetics"}, "weights='kinetics'"),
        ({"temporal_strides": (1, 1)}, "one entry for each of the 4 stages"),
        ({"classes": 5}, "1000 classes.*classes=5"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        zoo.WorldResNet18(**arguments)
