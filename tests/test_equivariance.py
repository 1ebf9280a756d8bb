import numpy as np
import pytest
from keras import ops

from wf_keras import layers
from wf_keras.equivariance import add_flow, equivariance_error

rng = np.random.default_rng(0)
# Events on the bins' own instants, where a flow of (16, −24) is exactly (2, −3) cells after TNT.
EVENTS = np.concatenate(
    [
        rng.uniform(10, 22, (2, 300, 2)),
        1000 * rng.integers(0, 9, (2, 300, 1)),
        rng.choice([-1, 0, 1], (2, 300, 1)),
    ],
    axis=-1,
).astype(np.float32)
FLOW = (16, -24)
volume, tnt = layers.EventVolume(34, 34), layers.TemporalNormalization(34, 34)


def tnt_volume(events):
    return volume(tnt(events))


def test_add_flow_is_equation_one():
    events = np.float32([[[1, 1, 100, 1], [1, 1, 200, -1], [1, 1, 500, 1], [0, 0, 0, 0]]])
    assert add_flow(events, (8, -4))[0, :, :2].tolist() == [[1, 1], [3, 0], [9, -3], [0, 0]]
    assert events[0, 2, 0] == 1


def test_tnt_is_equivariant_but_not_invariant():
    assert equivariance_error(tnt_volume, EVENTS, FLOW) < 1e-4
    assert equivariance_error(tnt_volume, EVENTS, FLOW, shift=np.array([2, -3])) < 1e-4
    assert equivariance_error(tnt_volume, EVENTS, FLOW, shift=(0, 0)) > 1


def test_a_plain_volume_is_not_equivariant():
    assert equivariance_error(volume, EVENTS, FLOW) > 1


def test_layers_that_return_events():
    assert equivariance_error(tnt, EVENTS, (3.3, 1.7)) < 1e-4
    assert equivariance_error(lambda events: events, EVENTS, (3.3, 1.7)) == pytest.approx(1)


def test_vectors_and_a_second_batch():
    def net_polarity(events):
        return ops.sum(events[..., 3:], axis=1)

    assert equivariance_error(net_polarity, EVENTS, FLOW) == 0
    assert equivariance_error(net_polarity, EVENTS, EVENTS * [1, 1, 1, -1]) == pytest.approx(2)


def test_no_events_give_no_error():
    assert equivariance_error(volume, 0 * EVENTS, FLOW) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((volume, EVENTS, (1, 2, 3)), "flow"),
        ((volume, EVENTS, FLOW, (40, 0)), "shift="),
        ((tnt, EVENTS, EVENTS), "only if `change` is a flow"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        equivariance_error(*arguments)
