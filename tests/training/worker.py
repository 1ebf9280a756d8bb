"""Trains the same small models on whatever devices it is given. `test_devices` runs it."""

import os
import signal
import sys
from pathlib import Path
from unittest import mock

import tensorflow as tf

import zoo
from tests.training import tiny
from wf_keras import training
from wf_keras.training import reports
from zoo import schedules


@mock.patch.object(reports, "plot_curves", lambda _, path: path.touch())
def train(data, out):
    with training.strategy().scope():
        model = tiny.dense_model()
    training.fit(model, tiny.dataset(), tiny.dataset(), out / "dense", epochs=2)
    with training.strategy().scope():
        model = tiny.convolutional_model()
    training.fit(model, tiny.image_dataset(), tiny.image_dataset(), out / "images", epochs=2)
    options = dict(unfreeze="all", epochs=2, batch_size=5, learning_rate=1e-3, validation=0.1)
    with mock.patch.multiple(schedules, MIN_TOP_STEPS=1, TOP=schedules.Schedule(2, 5, 0.02)):
        zoo.train(data / "sweeps", out / "events", data / "backbone.keras", **options)


def die_in_the_second_checkpoint(folder):
    def fsync(descriptor):
        if (folder / "curves.png").exists():
            os.ftruncate(descriptor, 100)
            os.kill(os.getpid(), signal.SIGKILL)

    os.fsync = fsync
    with training.replicated(tiny.dense_model()) as model:
        tiny.compile_dense(model)
        training.fit(model, tiny.dataset(), tiny.dataset(), folder, epochs=2)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    alone = "TF_CONFIG" not in os.environ
    if alone:
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], halves
        )
    assert training.strategy().num_replicas_in_sync == 2
    train(data, out)
    if alone:
        die_in_the_second_checkpoint(out / "killed")
    training.fit(tiny.dense_model(), tiny.dataset(), folder=data / "backbone.keras")  # Refused.
