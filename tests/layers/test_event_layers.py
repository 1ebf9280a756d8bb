import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import references
from wf_keras import layers


def random_events(seed, count=60, height=7, width=9):
    """Fractional positions, some off the canvas, in no order, with padding among them."""
    rng = np.random.default_rng(seed)
    columns = [
        rng.uniform(-2, width + 1, (2, count)),
        rng.uniform(-2, height + 1, (2, count)),
        rng.integers(300, 100_000, (2, count)),
        rng.choice([-1, 0, 1], (2, count)),
    ]
    return np.stack(columns, axis=-1).astype("float32")


def moving_points(flow, shift=(0, 0), seed=0):
    """Eq. 1: points that start near (16, 16) and move by `flow` pixels in each of 8 time bins."""
    rng = np.random.default_rng(seed)
    t = np.concatenate([[0, 8], rng.uniform(1, 8, 300)])
    positions = rng.uniform(12, 20, (len(t), 2)) + shift + t[:, None] * flow
    return np.column_stack([positions, t * 1000, rng.choice([-1, 1], len(t))])[None].astype("f4")


def distance_from_a_shift(moved, still):
    """The least relative error between one volume and any whole-pixel shift of another."""
    shifts = [(down, across) for down in range(-12, 13) for across in range(-12, 13)]
    errors = {s: np.linalg.norm(moved - np.roll(still, s, (1, 2))) for s in shifts}
    best = min(errors, key=errors.get)
    return errors[best] / np.linalg.norm(still), best


class TestEventVolume:
    @pytest.mark.parametrize("seed", range(4))
    @pytest.mark.parametrize("duration", [None, 80_000])
    def test_follows_the_equations(self, seed, duration):
        events = random_events(seed)
        expected = [references.event_volume(window, 7, 9, 5, duration) for window in events]
        volume = layers.EventVolume(7, 9, 5, duration=duration)(events)
        np.testing.assert_allclose(volume, expected, atol=1e-5)

    @pytest.mark.parametrize("duration", [None, 80_000])
    @pytest.mark.parametrize("stray", [(0, 0), (0.25, 0), (0, 0.25)])
    def test_whole_pixels_follow_them_too_and_one_stray_is_noticed(self, duration, stray):
        events = np.round(random_events(0, count=1100))
        events[0, :3, :2] = [[1e20, 2], [3, -np.inf], [2**32 + 512, 1]]
        events[1, -1] = [3 + stray[0], 3 + stray[1], 5000, 1]
        expected = [references.event_volume(window, 7, 9, 5, duration) for window in events]
        layer = layers.EventVolume(7, 9, 5, duration=duration)
        traced = tf.function(layer, input_signature=[tf.TensorSpec((None, None, 4))])
        for volume in (layer(events), traced(events)):
            np.testing.assert_allclose(volume, expected, atol=2e-5)

    @pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
    def test_whole_pixels_get_the_gradient_of_a_step_onwards(self, mode):
        events = np.round(random_events(0, count=12))[:1]
        weights = np.random.default_rng(0).normal(size=(7, 9, 5)).astype("float32")
        layer = layers.EventVolume(7, 9, 5, duration=100_000)

        def loss(events):
            return np.sum(references.event_volume(events[0], 7, 9, 5, 100_000) * weights)

        expected = np.zeros((12, 3))
        for row, column in np.ndindex(expected.shape):
            moved = events.astype("float64")
            moved[0, row, column] += 1e-3
            expected[row, column] = (loss(moved) - loss(events)) / 1e-3

        gradient = keras.ops.grad(lambda events: layer(events) * weights)
        if mode != "eager":
            signature = [tf.TensorSpec((None, None, 4))]
            gradient = tf.function(gradient, signature, jit_compile=mode == "xla")
        assert np.count_nonzero(expected) > 6
        np.testing.assert_allclose(gradient(events)[0, :, :3], expected, rtol=1e-3, atol=1e-7)

    @pytest.mark.parametrize("place", [np.asarray, np.round])
    def test_polarities(self, place):
        events = place(random_events(0))
        signed, count, split = (
            np.array(layers.EventVolume(7, 9, 5, polarity)(events))
            for polarity in ("signed", "count", "split")
        )
        unsigned = np.concatenate([events[0, :, :3], np.abs(events[0, :, 3:])], axis=-1)
        np.testing.assert_allclose(count[0], references.event_volume(unsigned, 7, 9, 5), atol=1e-5)
        np.testing.assert_allclose(split[..., :5], (count + signed) / 2, atol=1e-5)
        np.testing.assert_allclose(split[..., 5:], (count - signed) / 2, atol=1e-5)

    def test_order_and_padding_change_nothing(self):
        events, layer = random_events(0), layers.EventVolume(7, 9, 5)
        padding = np.tile(np.float32([np.nan, 3, 1e9, 0]), (2, 700, 1))
        changed = np.concatenate([padding, events[:, ::-1]], axis=1)
        np.testing.assert_allclose(layer(changed), layer(events), atol=1e-5)

    @pytest.mark.parametrize("count", [0, 3])
    def test_no_events_give_zeros(self, count):
        volume = layers.EventVolume(7, 9, 5)(np.zeros((1, count, 4), "float32"))
        np.testing.assert_array_equal(volume, np.zeros((1, 7, 9, 5)))

    def test_one_instant_on_the_last_pixel_goes_to_bin_zero(self):
        volume = np.array(layers.EventVolume(7, 9, 5)(np.float32([[[8, 6, 50, -1]] * 2])))
        assert volume[0, 6, 8, 0] == -2
        assert np.abs(volume).sum() == 2

    def test_a_wrong_shape_is_named(self):
        with pytest.raises(ValueError, match=r"\(batch, n, 4\).*\(1, 5, 3\)"):
            layers.EventVolume(7, 9)(np.zeros((1, 5, 3)))


class TestTemporalNormalization:
    @pytest.mark.parametrize("seed", range(3))
    def test_follows_equation_13(self, seed):
        events, landmarks = random_events(seed), np.float32([[2.5, 1], [6, 4]])
        layer = layers.TemporalNormalization(7, 9, time_scale=3)
        moved = np.array(layer([events, landmarks]))
        for before, after, landmark in zip(events, moved, landmarks, strict=True):
            before, after = before[before[:, 3] != 0], after[after[:, 3] != 0]
            t = 3 * (before[:, 2] - before[:, 2].min()) / np.ptp(before[:, 2])
            expected = (before[t > 0, :2] - landmark) / t[t > 0, None] + (4, 3)
            np.testing.assert_allclose(after[t > 0, :2], expected, rtol=1e-4, atol=1e-4)
            np.testing.assert_array_equal(after[:, 2:], before[:, 2:])
            assert (after[t == 0, :2] < -1).all()

    def test_the_default_landmark_is_the_centre(self):
        events, layer = random_events(0), layers.TemporalNormalization(7, 9)
        np.testing.assert_array_equal(layer(events), layer([events, np.float32([[4, 3]] * 2)]))

    def test_proposition_1_flow_is_no_shift_of_the_plain_volume(self):
        volumes = [np.array(layers.EventVolume(48, 48)(moving_points(f))) for f in [(2, 1), (0, 0)]]
        assert distance_from_a_shift(*volumes)[0] > 0.9

    def test_proposition_2_flow_becomes_a_shift_that_convolution_keeps(self):
        keras.utils.set_random_seed(0)
        model = keras.Sequential(
            [
                layers.TemporalNormalization(33, 33),
                layers.EventVolume(33, 33),
                keras.layers.Conv2D(4, 3, padding="same", activation="relu"),
            ]
        )
        error, shift = distance_from_a_shift(
            *(np.array(model(moving_points(flow))) for flow in [(2, -1), (0, 0)])
        )
        assert error < 1e-4
        assert shift == (-1, 2)

    def test_proposition_3_a_landmark_removes_translation(self):
        def volume(shift, landmark):
            inputs = [moving_points((1, 1), shift), np.float32([landmark])]
            return layers.EventVolume(33, 33)(layers.TemporalNormalization(33, 33)(inputs)).numpy()

        still = volume((0, 0), (15, 17))
        np.testing.assert_allclose(volume((5, -3), (20, 14)), still, atol=1e-4)
        assert distance_from_a_shift(volume((5, -3), (15, 17)), still)[0] > 0.5

    def test_the_landmark_gets_the_gradient_of_finite_differences(self):
        events = tf.constant(moving_points((1, 0)))
        ramp = (
            np.arange(33, dtype="float32")[:, None, None] + 2 * np.arange(33.0, dtype="f4")[:, None]
        )

        def loss(landmark):
            moved = layers.TemporalNormalization(33, 33)([events, landmark])
            return tf.reduce_mean(layers.EventVolume(33, 33, polarity="count")(moved) * ramp)

        landmark = tf.constant([[15.0, 17.0]])
        with tf.GradientTape() as tape:
            tape.watch([landmark, events])
            value = loss(landmark)
        to_landmark, to_events = tape.gradient(value, [landmark, events])
        steps = np.eye(2, dtype="float32") / 2
        expected = [loss(landmark + step) - loss(landmark - step) for step in steps]
        np.testing.assert_allclose(to_landmark[0], expected, rtol=1e-2)
        assert np.isfinite(to_events).all()  # The first event is at t = 0.


class TestLandmarkRegressor:
    def test_is_the_centroid_of_its_heatmap(self):
        keras.utils.set_random_seed(0)
        volume = np.random.default_rng(0).normal(size=(1, 6, 8, 2)).astype("float32")
        layer = layers.LandmarkRegressor(filters=3)
        landmark = layer(volume)

        def convolve(image, kernel):
            half = len(kernel) // 2
            padded = np.pad(image, [(half, half), (half, half), (0, 0)])
            windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], (0, 1))
            return np.einsum("yxcij,ijcf->yxf", windows, kernel)

        *hidden, last = layer.get_weights()
        assert [kernel.shape[:2] for kernel in [*hidden[::2], last]] == [(3, 3)] * 3 + [(1, 1)]
        image = volume[0]
        for kernel, bias in zip(hidden[::2], hidden[1::2], strict=True):
            image = np.maximum(convolve(image, kernel) + bias, 0)
        heat = np.exp(convolve(image, last)[..., 0])
        y, x = np.indices(heat.shape)
        expected = [np.average(axis, weights=heat) for axis in (x, y)]
        np.testing.assert_allclose(landmark[0], expected, atol=1e-4)

    def test_learns_through_tnt(self):
        keras.utils.set_random_seed(0)
        events, volume = tf.constant(moving_points((1, 0))), layers.EventVolume(33, 33)
        regressor = layers.LandmarkRegressor()
        with tf.GradientTape() as tape:
            moved = layers.TemporalNormalization(33, 33)([events, regressor(volume(events))])
            loss = tf.reduce_sum(volume(moved) ** 2)
        for gradient in tape.gradient(loss, regressor.trainable_weights):
            assert 0 < np.abs(gradient).max() < np.inf
