"""What every public layer promises."""

import functools
import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.layers.contract_cases import CASES, build, flat, inputs_of
from wf_keras import layers

every_layer = pytest.mark.parametrize("name", CASES)
model_of = functools.cache(build)


@functools.cache
def expected(name):
    return flat(model_of(name).predict_on_batch(inputs_of(name)))


def assert_close(outputs, references, tolerance=1e-3):
    for output, reference in zip(flat(outputs), references, strict=True):
        output, reference = output.astype(float), reference.astype(float)
        assert np.isfinite(output).all()
        typical = np.median(np.abs(reference[reference != 0]))
        np.testing.assert_allclose(output, reference, rtol=tolerance, atol=tolerance * typical)


def test_every_layer_has_a_case():
    assert sorted(CASES) == sorted(layers.__all__)


@every_layer
def test_config_keeps_every_argument(name):
    layer = model_of(name).get_layer("layer")
    stored = json.loads(json.dumps(keras.saving.serialize_keras_object(layer)))
    assert stored["registered_name"] == f"wf_keras>{name}"
    copy = keras.saving.deserialize_keras_object(stored)
    for argument, value in CASES[name][0].items():
        assert np.all(np.array(getattr(copy, argument)) == value)
    assert json.dumps(copy.get_config()) == json.dumps(layer.get_config())


@every_layer
def test_any_batch_size_and_length_gives_the_stated_shape(name):
    model, inputs = model_of(name), inputs_of(name, batch=3, length=4)
    outputs = flat(model.predict_on_batch(inputs))
    for output, symbolic in zip(outputs, model.outputs, strict=True):
        assert tf.TensorShape(symbolic.shape).is_compatible_with(output.shape)
        assert output.dtype == symbolic.dtype
    alone = model.predict_on_batch([each[1:2] for each in inputs])
    assert_close(alone, [output[1:2] for output in outputs])


@every_layer
def test_xla(name):
    assert_close(tf.function(model_of(name), jit_compile=True)(inputs_of(name)), expected(name))


@every_layer
@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 0.01), ("mixed_bfloat16", 0.1)]
)
def test_mixed_precision(name, policy, tolerance):
    model = build(name, policy)
    outputs = keras.tree.flatten(model(inputs_of(name)))
    assert [output.dtype.name for output in outputs] == [each.dtype for each in model.outputs]
    for output, reference in zip(outputs, expected(name), strict=True):
        is_geometry = output.dtype == tf.float32 and not model.weights
        assert_close(tf.cast(output, "float32"), [reference], 1e-4 if is_geometry else tolerance)


@every_layer
def test_saved_model(name, tmp_path):
    model_of(name).export(tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_close(loaded.serve(inputs_of(name)), expected(name))


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_keras_files_in_a_new_process(backend, tmp_path):
    for name in CASES:
        model_of(name).save(tmp_path / f"{name}.keras")
    # On JAX, the layers must not need TensorFlow.
    script = (
        f"import runpy, sys; {'sys.modules.update(tensorflow=None); ' * (backend == 'jax')}"
        "runpy.run_module('tests.layers.contract_cases', run_name='__main__')"
    )
    environment = {**os.environ, "KERAS_BACKEND": backend}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    for name in CASES:
        assert_close(list(np.load(tmp_path / f"{name}_{backend}.npz").values()), expected(name))
