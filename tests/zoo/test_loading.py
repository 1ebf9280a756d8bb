import json
import zipfile

import keras
import numpy as np
import pytest

import zoo


def saved(path, layer):
    inputs = keras.Input((2,))
    keras.Model(inputs, layer(inputs)).save(path)
    return path


def test_a_lambda_is_refused_even_where_safe_mode_is_off(tmp_path, monkeypatch):
    path = saved(tmp_path / "m.keras", keras.layers.Lambda(lambda x: x + 1, output_shape=(2,)))
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: pytest.fail("It was loaded"))
    with pytest.raises(ValueError, match=r"Python lambda.*never runs code"):
        zoo.load(path)


def function(module, name):
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


@pytest.mark.parametrize(
    "named",
    [
        function("os", "getcwd"),
        function("keras.utils", "set_random_seed"),
        function("keras", "utils.set_random_seed"),
        function("keras.models", "load_model"),
        {"module": "keras.utils", "class_name": "set_random_seed", "config": {}},
        {"module": "this", "class_name": "Anything", "config": {}},
        {"module": "keras.layers", "class_name": "TorchModuleWrapper", "config": {"module": ""}},
        {"module": "keras.layers", "class_name": "TFSMLayer", "config": {"filepath": "none"}},
    ],
)
def test_a_config_that_names_other_code_is_refused(tmp_path, named):
    plain = saved(tmp_path / "plain.keras", keras.layers.Activation("relu"))
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "changed.keras", "w") as new:
        config = json.loads(old.read("config.json"))
        config["config"]["layers"][1]["config"]["activation"] = named
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    with pytest.raises(ValueError, match="never runs code"):
        zoo.load(tmp_path / "changed.keras")


@keras.saving.register_keras_serializable("tests")
def doubled(x):
    return 2 * x


@pytest.mark.parametrize(
    "layer",
    [
        keras.layers.Lambda(doubled),
        keras.layers.Lambda(keras.ops.square),
        keras.layers.Dense(2, keras.activations.gelu, kernel_regularizer="l2"),
        lambda x: keras.ops.sum(x[:, ::-1] * np.array([1, 2], "float32") + 1, 1),
    ],
)
def test_maths_and_registered_code_load(tmp_path, layer):
    x = np.array([[1, 2]], "float32")
    np.testing.assert_allclose(zoo.load(saved(tmp_path / "m.keras", layer))(x), layer(x))
