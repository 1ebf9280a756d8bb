"""Flow, its compensation, recovery and motion energy, on scenes whose motion is known."""

import cv2
import numpy as np
import pytest
from keras import ops

from wf_keras import events, layers
from wf_keras.events import displacement, simulate, simulate_digit
from wf_keras.layers import MotionEnergy

DIRECTIONS = (0, 48, 90, 156, 228, 300)
DIGIT_FLOWS = np.array([displacement(5.3, direction) for direction in DIRECTIONS])
SEVEN = cv2.polylines(
    np.zeros((28, 28), np.uint8),
    [np.array([[7, 7], [20, 7], [12, 22]])],
    False,
    255,
    2,
    cv2.LINE_AA,
)


def run(layer, inputs):
    return ops.convert_to_numpy(layer(inputs))


def pack(recordings):
    return events.to_batch([recording.events for recording in recordings])


def texture(height, width):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(height, width)), None, 2)
    return np.exp(0.5 * noise / noise.std() - 1.5).clip(0, 1)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def recover(batch, flow, size=(34, 34), **options):
    still = layers.FlowCompensation()([batch, flow])
    return run(layers.ImageRecovery(*size, **options), [still, ops.convert_to_tensor(flow)])


@pytest.fixture(scope="module")
def sevens():
    return pack(simulate_digit(SEVEN, direction, seed=0) for direction in DIRECTIONS)


@pytest.mark.parametrize("method", ["contrast", "centroid"])
@pytest.mark.parametrize("plain_ground", [False, True])
def test_flow_of_an_object(sevens, method, plain_ground):
    flow = run(layers.EventFlow(34, 34, method, plain_ground), sevens)
    np.testing.assert_allclose(flow, DIGIT_FLOWS, atol=0.9)


def test_only_contrast_finds_the_flow_of_a_scene_that_fills_a_wide_sensor():
    flows = np.array([(3, 0), (-14, 9), (40, -6)])
    batch = pack(simulate(texture(80, 360), f, height=40, width=300, seed=0) for f in flows)
    # So wide a sensor is searched in cells of two pixels: this is half a cell.
    np.testing.assert_allclose(run(layers.EventFlow(40, 300), batch), flows, atol=1)
    assert np.abs(run(layers.EventFlow(40, 300, "centroid"), batch) - flows).max() > 20


def test_the_count_clock_allows_the_speed_to_change(sevens):
    ramped = sevens.copy()
    ramped[..., 2] = 1e5 * np.arccos(1 - 2 * sevens[..., 2] / 105_000)
    np.testing.assert_allclose(run(layers.EventFlow(34, 34), ramped), DIGIT_FLOWS, atol=0.6)
    by_time = run(layers.EventFlow(34, 34, "centroid", clock="time"), ramped)
    assert np.abs(by_time - DIGIT_FLOWS).max() > 1


def test_a_hot_pixel_does_not_hold_the_flow_at_zero(sevens):
    hot = np.array([[2, 30, t, 1] for t in np.linspace(0, 104_000, 100)], np.float32)
    batch = np.concatenate([sevens, np.broadcast_to(hot, (6, 100, 4))], axis=1)
    np.testing.assert_allclose(run(layers.EventFlow(34, 34), batch), DIGIT_FLOWS, atol=0.8)


@pytest.mark.parametrize("clock", ["count", "time"])
def test_compensation_gathers_a_moving_point_at_its_midpoint(clock):
    along = np.linspace(0, 1, 631)
    track = np.stack([3 + 8 * along, 9 - 4 * along, 500 + 1e4 * along, np.ones(631)], -1)
    batch = track[None].astype(np.float32)
    still = run(layers.FlowCompensation(clock), [batch, np.array([[8.0, -4.0]])])
    np.testing.assert_allclose(still[0, :, :2] - (7, 7), 0, atol=0.05)
    np.testing.assert_array_equal(still[..., 2:], batch[..., 2:])


def test_every_direction_recovers_the_digit_in_place_and_in_thresholds(sevens):
    images = recover(sevens, DIGIT_FLOWS, normalize=False)
    truth = np.pad(SEVEN, 3)
    for dark, bright, _ in images.transpose(0, 3, 1, 2):
        assert correlation(dark, truth) > 0.92
        assert correlation(bright, truth) < 0.3
        assert dark[truth == 255].mean() == pytest.approx(5, abs=1.3)
    negated = recover(sevens * np.float32([1, 1, 1, -1]), DIGIT_FLOWS, normalize=False)
    np.testing.assert_allclose(negated, images[..., [1, 0, 2]], atol=1e-3)


def test_normalising_removes_the_event_rate(sevens):
    def gain(normalize):
        once, twice = (
            recover(np.tile(sevens, (1, copies, 1)), DIGIT_FLOWS, normalize=normalize)[..., 0]
            for copies in (1, 2)
        )
        return twice.max(axis=(1, 2)) / once.max(axis=(1, 2))

    np.testing.assert_allclose(gain(False), 2, rtol=0.15)
    np.testing.assert_allclose(gain(True), 1, rtol=0.15)


def test_centring_removes_position(sevens):
    moved = sevens + np.float32([2, -3, 0, 0])
    first, second = (recover(b, DIGIT_FLOWS, center=True)[..., 0] for b in (sevens, moved))
    assert np.linalg.norm(first - second) < 0.01 * np.linalg.norm(first)
    np.testing.assert_allclose(first.sum(1) @ np.arange(34) / first.sum((1, 2)), 16.5, atol=0.05)


def test_the_smooth_prior_recovers_a_scene_that_fills_the_sensor():
    scene = texture(54, 54)
    flows = np.array([displacement(8, direction) for direction in DIRECTIONS])
    batch = pack(simulate(scene, flow, height=34, width=34, seed=0) for flow in flows)
    truth = np.log(scene[10:44, 10:44] + 0.05) / 0.2
    for image in recover(batch, flows, channels=["smooth"], normalize=False)[..., 0]:
        assert correlation(image, truth) > 0.75
        assert 0.4 < image.std() / truth.std() < 1.1


def test_order_padding_and_empty_windows(sevens):
    def everything(batch):
        flow = run(layers.EventFlow(34, 34, plain_ground=True), batch)
        return flow, recover(batch, flow, center=True)

    junk = np.full((6, 5, 4), [np.nan, 1e9, -7, 0], np.float32)
    shuffled = np.random.default_rng(0).permutation(np.concatenate([sevens, junk], 1), axis=1)
    for found, expected in zip(everything(shuffled), everything(sevens), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)

    sparse = np.zeros_like(sevens)
    sparse[1, 0] = (5, 5, 10, 1)
    sparse[2] = sevens[2] * [1, 1, 0, 1]
    flow, images = everything(sparse)
    assert not flow.any()
    assert not images[0].any()
    assert np.isfinite(images).all()


def test_motion_energy_tells_shifts_turns_and_zooms_from_their_reverse():
    motions = [{"translation": (8, 0)}, {"translation": (0, 8)}, {"rotation": 15}, {"zoom": 1.3}]
    batch = pack(simulate(texture(90, 90), height=60, width=64, seed=0, **m) for m in motions)
    volume = run(layers.EventVolume(60, 64), batch)
    energy = run(MotionEnergy(16), volume)
    assert energy.shape == (4, 4, 4, 24)
    (u, v), (ux, vx), (uy, vy) = energy.mean((1, 2)).reshape(4, 3, 4, 2).mean(2).transpose(1, 2, 0)
    evidence = np.array([u, v, vx - uy, ux + vy])
    assert (np.diag(evidence) > 0.1).all()
    assert (np.abs(evidence - np.diag(np.diag(evidence))) < 0.06).all()
    np.testing.assert_allclose(run(MotionEnergy(16), volume[..., ::-1].copy()), -energy, atol=1e-5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: layers.EventFlow(34, 34, "mean"), "method='mean'"),
        (lambda: layers.EventFlow(34, 34, max_flow=0), "max_flow=0"),
        (lambda: layers.ImageRecovery(34, 34, "dark"), "channels='dark'"),
        (lambda: layers.FlowCompensation()(np.zeros((1, 5, 4))), r"\[events, flow\]"),
        (lambda: MotionEnergy(12), "cell=12"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_real_saccades_recover_to_the_same_digit(real_data):
    paths = sorted((real_data / "nmnist/Train").glob("*/*.bin"), key=lambda path: path.name)[:200]
    recordings = [events.read(path).events for path in paths]
    saccades = []
    for index in range(3):
        batch = events.to_batch([r[np.minimum(r["t"] // 105_000, 2) == index] for r in recordings])
        flow = run(layers.EventFlow(34, 34, "centroid", plain_ground=True), batch)
        saccades.append(recover(batch, flow, channels=["dark"], center=True))
    for index in range(3):
        assert (
            np.mean(list(map(correlation, saccades[index], saccades[index - 1], strict=True)))
            > 0.96
        )


def test_the_real_slider_moves_sideways(real_data):
    batch = pack([events.read(real_data / "event_files/slider_depth.txt")])
    x, y = run(layers.EventFlow(180, 240), batch)[0]
    assert -25 < x < -8
    assert abs(y) < 1
