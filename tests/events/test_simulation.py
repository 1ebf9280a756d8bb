import subprocess
import sys

import numpy as np
import pytest

from wf_keras.events import EVENT_DTYPE, displacement, simulate, simulate_digit


def dot():
    """A dark spot, 12 pixels to the right of the centre."""
    y, x = np.mgrid[-24:25, -24:25]
    return 1 - 0.9 * np.exp(-((x - 12) ** 2 + y**2) / 4)


def drift(events):
    return [np.polyfit(events["t"] / 1e5, events[axis], 1)[0] for axis in "xy"]


def test_a_logarithmic_ramp_fires_at_a_steady_rate():
    ramp = np.tile(np.exp(-0.05 * np.arange(60)) * 1.05 - 0.05, (4, 1))
    events = simulate(ramp, (20, 0), width=10, threshold=0.1, mismatch=0, seed=0).events
    assert (events["p"] == 1).all()
    for x, y in np.ndindex(10, 4):
        times = events["t"][(events["x"] == x) & (events["y"] == y)]
        assert len(times) in (9, 10)  # 20 pixels × 0.05 is ten thresholds.
        np.testing.assert_allclose(np.diff(times), 10_000, atol=300)


@pytest.mark.parametrize(
    ("motion", "expected"),
    [
        ({"translation": (6, -8)}, (6, -8)),
        ({"rotation": 40}, (0, 12 * np.radians(40))),
        ({"zoom": 1.5}, (12 * np.log(1.5), 0)),
    ],
)
def test_events_follow_the_motion(motion, expected):
    events = simulate(dot(), threshold=0.03, seed=0, **motion).events
    np.testing.assert_allclose(drift(events), expected, atol=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_net_polarity_is_the_change_in_log_brightness(seed):
    image = np.random.default_rng(seed).random((12, 30))
    recording = simulate(image, (6, 0), width=20, mismatch=0, seed=seed)
    events = recording.events
    net = np.zeros((recording.height, recording.width))
    np.add.at(net, (events["y"], events["x"]), events["p"])
    change = np.log((image[:, 2:22] + 0.05) / (image[:, 8:28] + 0.05)) / 0.2
    assert np.abs(net - change).max() < 2 < np.abs(change).mean()
    assert events.dtype == EVENT_DTYPE
    assert (np.diff(events["t"], prepend=0, append=99_999) >= 0).all()


def test_digits_match_the_statistics_of_n_mnist():
    half = np.zeros((28, 28), np.uint8)
    half[:, 14:] = 255
    events = np.concatenate([simulate_digit(half, 0, seed).events for seed in range(30)])
    crossed = events[(np.abs(events["x"] - 16.5) < 1) & (np.abs(events["y"] - 16.5) < 10)]
    assert len(crossed) / (30 * 2 * 20) == pytest.approx(5.6, abs=0.15)
    assert (crossed["p"] == 1).all()  # The trailing edge of dark ink.
    assert events["t"].max() == pytest.approx(105_000, abs=200)

    spot = np.zeros((28, 28), np.uint8)
    spot[12:16, 12:16] = 255
    events = np.concatenate([simulate_digit(spot, 120, seed).events for seed in range(30)])
    np.testing.assert_allclose(np.multiply(drift(events), 1.05), (-2.65, 4.59), atol=0.3)


def test_reading_events_does_not_import_the_simulators_opencv():
    check = "import sys, wf_keras.events; sys.exit('cv2' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_seed_decides_everything():
    first, again, other = (simulate(dot(), displacement(4, 30), seed=s).events for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_still_or_plain_image_fires_nothing():
    assert len(simulate(dot()).events) == 0
    assert len(simulate(np.full((8, 8, 3), 200, np.uint8), (5, 5), 30).events) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.zeros((4, 4, 2))}, r"shape=\(4, 4, 2\)"),
        ({"image": np.full((4, 4), 255.0)}, "floats from 0 to 1"),
        ({"mismatch": np.nan}, "mismatch=nan"),
        ({"zoom": 0}, "zoom=0"),
        ({"threshold": -1}, "threshold=-1"),
        ({"translation": (np.nan, 0)}, "translation="),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"image": dot(), **arguments})
