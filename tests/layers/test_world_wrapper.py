import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.references import seen_from, world_windows
from wf_keras.layers import WorldConv3D, WorldMaxPool3D, WorldWrapper

pytestmark = pytest.mark.usefixtures("without_xla")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 7, 6, 8, 3)).astype("float32")
IDENTITY = np.tile(np.eye(3, dtype="float32"), (2, 7, 1, 1))
M = IDENTITY + np.pad(RANDOM.normal(0, 0.15, (2, 7, 2, 3)), [(0, 0), (0, 0), (0, 1), (0, 0)])
M = M.astype("float32")


@pytest.mark.parametrize(
    "window",
    [
        dict(kernel_size=3, padding="same"),
        dict(kernel_size=(5, 3, 2), strides=2, padding="same"),
        dict(kernel_size=(2, 1, 1), strides=(3, 1, 1), padding="valid"),
        dict(kernel_size=(3, 2, 2), dilation_rate=(2, 1, 1), padding="same"),
    ],
)
def test_a_wrapped_convolution_is_the_world_convolution(window):
    wrapper = WorldWrapper(keras.layers.Conv3D(2, **window), missing_channel=True)
    twin = WorldConv3D(2, **window)
    outputs = wrapper([X, M])
    twin.build([X.shape, M.shape])
    kernel, bias = wrapper.get_weights()
    twin.set_weights([kernel[..., :3, :], bias, kernel[..., 3:, :]])
    for output, expected in zip(outputs, twin([X, M]), strict=True):
        np.testing.assert_allclose(output, expected, atol=1e-5)


def test_a_maximum_ignores_samples_filled_from_the_middle_frame():
    wrapper = WorldWrapper(keras.layers.MaxPooling3D(3, 2, "same"), fill="middle")
    np.testing.assert_array_equal(wrapper([X, M])[0], WorldMaxPool3D(3, 2, "same")([X, M])[0])


def test_any_function_sees_aligned_windows_at_any_length():
    product = keras.layers.Lambda(lambda x: x[:, :-2] * x[:, 1:-1] - x[:, 2:])
    wrapper = WorldWrapper(product, (3, 1, 1), padding="valid", fill=2, interpolation="bilinear")
    inputs = [keras.Input((None, 6, 8, 3)), keras.Input((None, 3, 3))]
    signature = [[tf.TensorSpec(x.shape) for x in inputs]]
    outputs, transforms = tf.function(keras.Model(inputs, wrapper(inputs)), signature)([X, M])
    windows, _ = world_windows(X[1], M[1], (3, 1, 1), (1, 1, 1), [(0, 0)] * 3, "bilinear")
    a, b, c = np.moveaxis(np.nan_to_num(windows, nan=2)[:, :, :, :, 0, 0], 3, 0)
    np.testing.assert_allclose(outputs[1], a * b - c, atol=1e-4)
    np.testing.assert_array_equal(transforms, M[:, 1:-1])


@pytest.mark.parametrize("sequences", [True, False])
def test_a_recurrent_layer_runs_in_the_middle_frame(sequences):
    lstm = keras.layers.ConvLSTM2D(2, 3, padding="same", return_sequences=sequences)
    outputs, transforms = WorldWrapper(lstm)([X[:1], M[:1]])
    aligned = [seen_from(X[0, t], M[0, t], M[0, 3], "nearest") for t in range(7)]
    expected = np.reshape(lstm(np.nan_to_num([aligned])), (1, -1, 6, 8, 2))
    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    np.testing.assert_array_equal(transforms, M[:1, [3] * expected.shape[1]])


def test_a_wrapped_model_knows_when_it_trains():
    wrapper = WorldWrapper(keras.Sequential([keras.layers.Dropout(0.5)]), size=3)
    np.testing.assert_array_equal(wrapper([X, IDENTITY])[0], X)
    assert 0.4 < np.mean(wrapper([X, IDENTITY], training=True)[0] == 0) < 0.6


@pytest.mark.parametrize(
    ("layer", "arguments", "message"),
    [
        (keras.layers.ReLU(name="mine"), {}, "'mine' does not say how many frames"),
        (keras.layers.Conv3D(1, 3, name="cut"), {"size": 3}, r"'cut' should give.*\(7, 6, 8\)"),
        (keras.layers.Flatten(), {"size": 1}, "should give one clip"),
        (keras.layers.ReLU(), {"size": 1, "fill": "edge"}, "fill='edge'"),
        (np.sum, {}, "must be a Keras layer"),
    ],
)
def test_a_wrong_window_is_refused(layer, arguments, message):
    with pytest.raises(ValueError, match=message):
        WorldWrapper(layer, **arguments)([X, M])
