"""A new number of events must not cost a trace or a compilation."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

from wf_keras import datasets, layers
from wf_keras.ops.compilation import compiled

SIDE = 8


def batch_of(count):
    rng = np.random.default_rng(count)
    events = rng.integers(1, SIDE, (2, count, 4)).astype("float32")
    events[..., 3] = rng.choice([-1, 1], (2, count))
    return events


@pytest.fixture
def new_work(tmp_path, monkeypatch):
    """Lists the graphs that are traced, and the programs that XLA compiles, in a `with` block."""

    @contextlib.contextmanager
    def watch():
        found, start_graph = [], tf.Graph.__init__
        with monkeypatch.context() as patch, tf.profiler.experimental.Profile(str(tmp_path)):
            patch.setattr(
                tf.Graph, "__init__", lambda graph: (found.append("trace"), start_graph(graph))[1]
            )
            yield found
        [path] = tmp_path.rglob("*.xplane.pb")
        for plane in xplane_pb2.XSpace.FromString(path.read_bytes()).planes:
            names = [each.name for each in plane.event_metadata.values()]
            found += ["compilation" for name in names if "RunBackend" in name]

    return watch


def every_layer():
    events = keras.Input((None, 4))
    flow = layers.EventFlow(SIDE, SIDE, plain_ground=True, max_flow=2)(events)
    still = layers.FlowCompensation()([events, flow])
    outputs = [
        layers.EventFlow(SIDE, SIDE, "centroid")(events),
        layers.ImageRecovery(SIDE, SIDE, ["count"])([still, flow]),
        layers.EventVolume(SIDE, SIDE)(layers.TemporalNormalization(SIDE, SIDE)(events)),
    ]
    return keras.Model(events, outputs)


def test_the_watch_sees_both(new_work):
    double = compiled(lambda x: 2 * x)
    with new_work() as found:
        double(np.ones(3, "float32"))
    assert set(found) == {"trace", "compilation"}


@pytest.mark.parametrize("way", ["__call__", "predict_on_batch"])
def test_new_counts_cost_nothing_to_score(way, new_work):
    score = getattr(every_layer(), way)
    for count in (530, 540):  # Keras traces for any length once it has seen two.
        score(batch_of(count))
    with new_work() as found:
        for count in (513, 600, 768):
            score(batch_of(count))
    assert not found


def test_new_counts_cost_nothing_to_fit(new_work):
    events = keras.Input((None, 4))
    landmark = keras.layers.Dense(2)(events[:, 0])
    moved = layers.TemporalNormalization(SIDE, SIDE)([events, landmark])
    model = keras.Model(events, keras.ops.sum(layers.EventVolume(SIDE, SIDE)(moved), (1, 2, 3)))
    model.compile("sgd", "mse")

    def batches(*counts):
        windows = tf.data.Dataset.from_generator(
            lambda: ({"events": batch_of(count)[0], "label": 0.0} for count in counts),
            output_signature={"events": tf.TensorSpec((None, 4)), "label": tf.TensorSpec(())},
        )
        return datasets.event_batches(windows, 1).take(len(counts))

    first, later = batches(530, 540), batches(513, 600, 768)
    model.fit(first, verbose=0, shuffle=False)
    with new_work() as found:
        model.fit(later, verbose=0, shuffle=False)
    assert not found
