"""The ways that layers save time change no value and no gradient."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.layers.test_world_layers import random_clip
from wf_keras import layers
from wf_keras.ops import taps, winograd
from wf_keras.ops.compilation import compiled_for_any_count, uncompiled


def with_gradients(layer, x, *others, **options):
    """Returns a layer's output, and the gradients of its input and weights, and theirs."""
    x = tf.constant(x)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = keras.tree.flatten(layer([x, *others] if others else x, **options))[0]
            loss = tf.reduce_sum(tf.sin(y + 1))
        first = inner.gradient(loss, [x, *layer.trainable_weights])
        penalty = sum(tf.reduce_mean(tf.square(each)) for each in first)
    return [y, *first, *outer.gradient(penalty, [x, layer.trainable_weights[0]])]


def assert_close(actual, expected, share):
    for one, other in zip(actual, expected, strict=True):
        one, other = (np.array(tf.convert_to_tensor(each)) for each in (one, other))
        np.testing.assert_allclose(one, other, atol=share * np.abs(other).max())


@pytest.mark.parametrize("seed", range(10))
def test_winograd_equals_a_sum_of_products(seed):
    rng = np.random.default_rng(seed)
    strides = tuple(rng.integers(1, 4, 2).tolist())
    rows, columns = rng.integers(2 * strides[0] + 1, 4 * strides[0] + 1), rng.integers(1, 4)
    images = rng.normal(size=(2, rows + rng.integers(30), columns + rng.integers(6), 5))
    kernel = rng.normal(size=(rows, columns, 5, 3))
    windows = np.lib.stride_tricks.sliding_window_view(images, (rows, columns), (1, 2))
    expected = np.einsum("nyxcij,ijcf->nyxf", windows[:, :: strides[0], :: strides[1]], kernel)
    actual = winograd.conv(tf.constant(images, "float32"), tf.constant(kernel, "float32"), strides)
    np.testing.assert_allclose(actual, expected, atol=3e-5 * expected.std())


@pytest.mark.parametrize(
    ("shape", "arguments", "by_winograd"),
    [
        ((1, 3, 14, 9, 64), dict(filters=64, kernel_size=(1, 3, 3)), True),
        ((2, 3, 13, 9, 24), dict(filters=64, kernel_size=3), True),
        ((1, 5, 101, 100, 3), dict(filters=64, kernel_size=(5, 7, 7), strides=2), True),
        ((2, 3, 6, 7, 4), dict(filters=3, kernel_size=(2, 3, 5)), False),
        ((2, 3, 6, 7, 4), dict(filters=3, kernel_size=1, strides=(2, 3, 2), padding=1), False),
        ((2, 2, 6, 7, 64), dict(filters=64, kernel_size=(3, 1, 1)), False),
        ((2, 3, 6, 7, 80), dict(filters=80, kernel_size=(4, 1, 1), padding=[(3, 0), 0, 0]), False),
    ],
)
def test_convolution_on_a_cpu_equals_the_plain_one(shape, arguments, by_winograd, monkeypatch):
    rng = np.random.default_rng(0)
    x, m = random_clip(rng, projective=False, shape=shape)
    layer = layers.WorldConv3D(**arguments)
    layer.build([x.shape, m.shape])
    layer.set_weights([rng.normal(0, 0.05, weight.shape) for weight in layer.weights])
    calls, conv = [], winograd.conv
    monkeypatch.setattr(winograd, "conv", lambda *a: calls.append(1) or conv(*a))

    def of_any_length():
        specs = [tf.TensorSpec((None, None, *each.shape[2:])) for each in (x, m)]
        return tf.function(lambda *pair: layer(list(pair))[0], input_signature=specs)(x, m)

    with uncompiled():
        expected = with_gradients(layer, x, m)
        assert_close([of_any_length()], expected[:1], 1e-5)
    assert not calls
    assert_close(with_gradients(layer, x, m), expected, 1e-4)
    assert_close([of_any_length()], expected[:1], 1e-5)
    assert bool(calls) == by_winograd


@pytest.mark.parametrize("shape", [(6, 3), (2, 3, 4, 5, 3)])
def test_batch_normalization_equals_keras(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(5, 2, shape).astype("float32")
    weights = rng.uniform(0.5, 2, (4, 3))
    results = []
    for kind in (layers.BatchNormalization, keras.layers.BatchNormalization):
        layer = kind(momentum=0.7)
        layer.build(shape)
        layer.set_weights(weights)
        results.append([*with_gradients(layer, x, training=True), *layer.get_weights(), layer(x)])
    assert_close(*results, 1e-4)


def test_weights_files_pass_between_the_two_batch_normalizations(tmp_path):
    theirs, ours = (
        keras.Sequential([keras.Input((3,)), kind()])
        for kind in (keras.layers.BatchNormalization, layers.BatchNormalization)
    )
    theirs.set_weights(np.arange(12).reshape(4, 3))
    theirs.save_weights(tmp_path / "old.weights.h5")
    ours.load_weights(tmp_path / "old.weights.h5")
    np.testing.assert_array_equal(ours.get_weights(), theirs.get_weights())


def test_clips_of_many_lengths_are_traced_twice(monkeypatch):
    traces, locate = [], taps.locate
    monkeypatch.setattr(taps, "locate", lambda *a: traces.append(1) or locate(*a))
    layer = layers.WorldMaxPool3D((3, 1, 1), 1, "same")
    for length in range(9, 17):
        x, m = random_clip(np.random.default_rng(length), shape=(1, length, 103, 100, 1))
        assert layer([x, m])[0].shape == x.shape
    assert len(traces) == 2


def test_many_counts_compile_as_few():
    def add_count(items):
        return items + tf.shape(items)[0]

    results = [compiled_for_any_count(add_count)(tf.range(count)) for count in range(9, 17)]
    assert [len(result) for result in results] == list(range(9, 17))
    assert [int(result[1]) for result in results] == [13] * 4 + [17] * 4
