import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import references
from wf_keras import layers

TWINS = {
    layers.WorldConv3D: keras.layers.Conv3D,
    layers.WorldMaxPool3D: keras.layers.MaxPooling3D,
    layers.WorldAveragePool3D: keras.layers.AveragePooling3D,
}


def identity(batch, length):
    return np.tile(np.eye(3, dtype="float32"), (batch, length, 1, 1))


def random_clip(rng, projective=True, shape=(2, 5, 6, 7, 4)):
    transforms = identity(*shape[:2]) + rng.normal(0, 0.12, (*shape[:2], 3, 3)).astype("float32")
    if not projective:
        transforms[..., 2, :] = (0, 0, 1)
    return rng.normal(size=shape).astype("float32"), transforms


def random_window(rng):
    size = tuple(rng.integers(1, 5, 3).tolist())
    strides = tuple(rng.integers(1, 4, 3).tolist())
    return size, strides, [tuple(rng.integers(0, k, 2).tolist()) for k in size]


def randomized(layer, inputs, rng):
    layer(inputs)
    layer.set_weights([rng.normal(size=weight.shape) for weight in layer.weights])
    return layer


def check_convolution(rng, size, strides, pads, interpolation, groups=1, dilation=(1, 1, 1)):
    x, m = random_clip(rng, projective=rng.random() < 0.5)
    layer = layers.WorldConv3D(
        4, size, strides, pads, interpolation=interpolation, groups=groups, dilation_rate=dilation
    )
    actual, _ = randomized(layer, [x, m], rng)([x, m])
    for clip, transforms, output in zip(x, m, np.array(actual), strict=True):
        values, missing = references.world_windows(
            clip, transforms, size, strides, pads, interpolation, dilation
        )
        pairs = zip(
            np.split(np.nan_to_num(values), groups, -1),
            np.split(layer.kernel.numpy(), groups, -1),
            strict=True,
        )
        expected = (
            np.concatenate([np.tensordot(v, k, 4) for v, k in pairs], -1) + layer.bias.numpy()
        )
        if size[0] > 1:
            expected += np.tensordot(missing, layer.missing_kernel.numpy(), 4)
        np.testing.assert_allclose(output, expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(8))
def test_convolution_matches_the_equations(seed):
    rng = np.random.default_rng(seed)
    interpolation = ("nearest", "bilinear")[seed % 2]
    check_convolution(rng, *random_window(rng), interpolation, groups=1 + (seed % 3 == 0))


@pytest.mark.parametrize(("interpolation", "groups"), [("nearest", 1), ("bilinear", 2)])
def test_multiplying_before_sampling_matches_the_equations(interpolation, groups):
    pads = [(1, 1), (0, 0), (0, 0)]
    check_convolution(np.random.default_rng(0), (3, 1, 1), (1, 1, 1), pads, interpolation, groups)


def test_dilated_convolution_matches_the_equations():
    rng, pads = np.random.default_rng(1), [(2, 1), (2, 2), (0, 1)]
    check_convolution(rng, (3, 3, 2), (1, 1, 1), pads, "nearest", dilation=(2, 2, 3))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("pool", "reduce"),
    [(layers.WorldMaxPool3D, np.nanmax), (layers.WorldAveragePool3D, np.nanmean)],
)
def test_pooling_ignores_missing_samples(pool, reduce, seed):
    rng = np.random.default_rng(seed)
    window, interpolation = random_window(rng), ("nearest", "bilinear")[seed % 2]
    x, m = random_clip(rng)
    actual, _ = pool(*window, interpolation=interpolation)([x - 3, m])
    for clip, transforms, output in zip(x - 3, m, np.array(actual), strict=True):
        values, _ = references.world_windows(clip, transforms, *window, interpolation)
        np.testing.assert_allclose(output, reduce(values, axis=(3, 4, 5)), atol=1e-4)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(
    ("world", "arguments"),
    [
        (layers.WorldConv3D, {"kernel_size": (3, 1, 1), "activation": "relu"}),
        (layers.WorldConv3D, {"kernel_size": (2, 4, 3), "strides": (2, 1, 3), "groups": 2}),
        (layers.WorldConv3D, {"kernel_size": 1, "strides": 2, "use_bias": False}),
        (layers.WorldConv3D, {"kernel_size": (2, 3, 2), "dilation_rate": 2}),
        (layers.WorldConv3D, {"kernel_size": 3, "data_format": "channels_first"}),
        (layers.WorldConv3D, {"kernel_size": 3, "activity_regularizer": "l2"}),
        (layers.WorldMaxPool3D, {}),
        (layers.WorldMaxPool3D, {"pool_size": (4, 3, 2), "strides": (1, 2, 3)}),
        (layers.WorldAveragePool3D, {"pool_size": (3, 2, 3), "strides": 2}),
    ],
)
def test_identity_transforms_give_the_keras_twin(world, arguments, padding):
    x = np.random.default_rng(0).normal(size=(2, 6, 6, 7, 4)).astype("float32")
    if world is layers.WorldConv3D:
        arguments = {"filters": 4, **arguments}
    layer, twin = (kind(padding=padding, **arguments) for kind in (world, TWINS[world]))
    actual, transforms = layer([x, identity(2, 6)])
    twin.build(x.shape)
    twin.set_weights(layer.get_weights()[: len(twin.weights)])
    # TensorFlow's own dilated Conv3D runs on a CPU only under XLA.
    expected = twin(x) if twin.activity_regularizer else tf.function(twin, jit_compile=True)(x)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_allclose(layer.losses, twin.losses, rtol=1e-5)
    assert layer.compute_output_shape([x.shape, (2, 6, 3, 3)]) == (actual.shape, transforms.shape)


def world_points(transforms, size):
    centres = (2 * np.arange(size) + 1) / size - 1
    grid = np.stack([*np.meshgrid(centres, centres), np.ones((size, size))], axis=-1)
    return np.einsum("tij,hwj->thwi", np.array(transforms), grid)[..., :2]


@pytest.mark.parametrize("padding", ["same", "valid", 1])
def test_a_still_scene_gives_still_features_through_strided_layers(padding):
    """The scene's colour is its world position, which a mean filter leaves as it is."""
    steps = np.arange(15) - 7
    zoom, turn = 1.05**steps, 0.04 * steps
    camera = identity(1, 15)
    camera[0, :, 0] = np.stack([zoom * np.cos(turn), -zoom * np.sin(turn), 0.02 * steps], -1)
    camera[0, :, 1] = np.stack([zoom * np.sin(turn), zoom * np.cos(turn), -0.01 * steps], -1)
    mean = np.broadcast_to(np.eye(2) / 27, (3, 3, 3, 2, 2))
    pad = padding if padding == "valid" else [0, 1, 1] if padding == 1 else padding

    def error(transforms):
        x = world_points(camera[0], 128)[None].astype("float32")
        convolution = layers.WorldConv3D(2, 3, 2, pad, interpolation="bilinear", use_bias=False)
        convolution.build([x.shape, transforms.shape])
        convolution.kernel.assign(mean)
        pool = layers.WorldAveragePool3D(3, 2, pad, interpolation="bilinear")
        x, _ = pool(convolution([x, transforms]))
        middle = len(x[0]) // 2
        size = x.shape[2]
        inner = np.s_[middle, size // 3 : -size // 3, size // 3 : -size // 3]
        _, exact = pool(convolution([world_points(camera[0], 128)[None], camera]))
        return np.abs(np.array(x[0]) - world_points(exact[0], size))[inner].max()

    assert error(camera) < 1e-4
    assert error(identity(1, 15)) > 1e-3


def test_the_choice_of_world_changes_no_feature():
    rng = np.random.default_rng(0)
    x, m = random_clip(rng)
    layer = randomized(layers.WorldConv3D(3, 3, interpolation="bilinear"), [x, m], rng)
    other_world = np.array([[0, -2, 5], [3, 1, -4], [0.1, 0, 1]], "float32")
    # A homography's scale is free, and so is its sign.
    scales = np.array([1, -2, 0.5, 3, -1], "float32")[:, None, None]
    np.testing.assert_allclose(layer([x, other_world @ m * scales])[0], layer([x, m])[0], atol=1e-3)


def test_bilinear_gradients_reach_the_transforms():
    rng = np.random.default_rng(0)
    x, m = random_clip(rng, shape=(1, 3, 6, 7, 2))
    layer = randomized(layers.WorldConv3D(2, (3, 1, 1), interpolation="bilinear"), [x, m], rng)
    transforms = tf.constant(m)
    with tf.GradientTape() as tape:
        tape.watch(transforms)
        total = tf.reduce_sum(layer([x, transforms])[0])
    step = np.zeros_like(m)
    step[0, 0, 0, 2] = 3e-4
    slope = (np.sum(layer([x, m + step])[0]) - np.sum(layer([x, m - step])[0])) / 6e-4
    gradient = tf.convert_to_tensor(tape.gradient(total, transforms))
    assert float(gradient[0, 0, 0, 2]) == pytest.approx(slope, rel=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, m: layers.WorldConv3D(2, 3)(x), r"pair, \[features, transforms\]"),
        (lambda x, m: layers.WorldMaxPool3D()([x, m[:, :3]]), r"\(2, 5, 3, 3\).*\(2, 3, 3, 3\)"),
        (lambda x, m: layers.WorldConv3D(2, 3)([x[0], m]), r"features.shape=\(5, 6, 7, 4\)"),
        (lambda x, m: layers.WorldMaxPool3D(6)([x, m]), "smaller than the window"),
        (lambda x, m: layers.WorldConv3D(2, 3, padding=(1, -1, 1)), r"padding=\(1, -1, 1\)"),
        (lambda x, m: layers.WorldMaxPool3D(2, padding=2), "smaller than the pool"),
        (lambda x, m: layers.WorldMaxPool3D(interpolation="cubic"), "interpolation='cubic'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*random_clip(np.random.default_rng(0)))


def test_too_few_transforms_fail_even_when_lengths_are_unknown():
    specs = [tf.TensorSpec((None, None, 4, 4, 1)), tf.TensorSpec((None, None, 3, 3))]
    pool = tf.function(lambda x, m: layers.WorldMaxPool3D(2)([x, m]), input_signature=specs)
    with pytest.raises(tf.errors.InvalidArgumentError, match="one_matrix_for_each_frame"):
        pool(tf.ones((1, 8, 4, 4, 1)), tf.eye(3, batch_shape=(1, 7)))
