"""The networks, schedule and scoring that the WorldFeatures paper's three tables share.

`docs/paper_recipes.md` says which settings are the paper's, and which are chosen here.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

import zoo
from wf_keras import datasets, training

FRAME_RATE = 24
TABLE_4 = {"stem_stride": 2, "temporal_pools": ((3, 2), (3, 2), None, None)}
FLAT = {
    "stem_kernel": 1,
    "stem_stride": 1,
    "temporal_kernels": [1] * 4,
    "temporal_pools": [None] * 4,
}
TINY = {"depths": [1], "temporal_kernels": [1], "temporal_strides": [1], "temporal_pools": [None]}
# For each example in a batch. A sigmoid's loss is a mean over 157 classes, so its rate is higher.
LEARNING_RATES = {"sigmoid": 0.075, "softmax": 0.0005}
WEIGHT_DECAYS = {"sigmoid": 1e-7, "softmax": 1e-4}  # As PyTorch means them: added to the gradient.
MOMENTUM = 0.9


class Row(NamedTuple):
    """One network of a table. With no gaze, a World network is the plain one."""

    name: str
    gaze: str = "none"
    length: int = 64  # With 1, the network is 2D.
    start: Row | None = None  # The trained row that it fine-tunes.
    options: Mapping[str, Any] = {}  # For `tfds_clips`.


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data set, in its official layout")
    parser.add_argument("--out", type=Path, required=True, help="a stopped run goes on from here")
    parser.add_argument("--rows", nargs="+", help="only these networks")
    parser.add_argument("--weights", default="kinetics", help="or the path of I3D_8x8_R50.pyth")
    parser.add_argument("--epochs", type=int, help="50, or 1 with --small")
    parser.add_argument("--batch-size", type=int, default=2, help="over all GPUs")
    parser.add_argument("--small", action="store_true", help="a quick check, with no download")
    return parser


def network(row: Row, labels: list[str], activation: str, weights: str, small: bool) -> keras.Model:
    shape = (max(row.length // 8, 1), 32, 32, 3) if small else (row.length, 224, 224, 3)
    common = dict(input_shape=shape, pooling="avg", frame_rate=FRAME_RATE, gaze=row.gaze)
    if small:
        base = zoo.WorldResNet(False, None, block="basic", stem_kernel=3, **TINY, **common)
    elif row.length == 1:
        base = zoo.WorldResNet50(False, "imagenet", **FLAT, **common)
    else:
        base = zoo.I3DResNet50(False, None if row.start else weights, **TABLE_4, **common)
    body = keras.Model(base.input, keras.layers.Dropout(0.5)(base.output), name=row.name)
    return zoo.with_new_head(body, labels, activation)


def optimizer(activation: str, batch: int, steps: int) -> keras.Optimizer:
    rates = keras.optimizers.schedules.PiecewiseConstantDecay(
        [round(share * steps) for share in (0.3, 0.8)],
        [batch * LEARNING_RATES[activation] * factor for factor in (1, 0.1, 0.01)],
    )
    # Keras's decay bypasses the momentum, which would multiply it.
    decay = WEIGHT_DECAYS[activation] / (1 - MOMENTUM)
    return keras.optimizers.SGD(rates, MOMENTUM, weight_decay=decay)


class Experiment:
    """Trains on a data set's `train` split. Its `test` split gives scores and chooses nothing."""

    def __init__(self, arguments: argparse.Namespace, builder: type[tfds.core.DatasetBuilder]):
        self.strategy = training.strategy()
        training.mixed_precision()
        self.arguments, self.small = arguments, arguments.small
        self.builder = datasets.prepare(builder, arguments.data, arguments.out / "data")
        features, most = self.builder.info.features, 4 if self.small else -1
        self.train, self.test = (self.builder.as_dataset(s).take(most) for s in ("train", "test"))
        self.several, self.photos = "actions" in features, "image" in features
        self.labels = (features["actions"] if self.several else features)["label"].names

    def run(self, rows: list[Row]) -> dict[str, np.ndarray]:
        """Returns each row's probabilities, `(videos, clips, classes)`, on the chief alone."""
        names = [row.name for row in rows]
        wanted = set(self.arguments.rows or names)
        if not wanted <= set(names):
            raise SystemExit(f"--rows must be among {names}. Received: {self.arguments.rows}")
        wanted |= {row.start.name for row in rows if row.name in wanted and row.start}
        rows = [row for row in rows if row.name in wanted]
        weights: dict[str, list[np.ndarray]] = {}
        for row in rows:
            weights[row.name] = self.fit(row, weights[row.start.name] if row.start else None)
        return {row.name: self.predict(row) for row in rows if training.is_chief()}

    def fit(self, row: Row, start: list[np.ndarray] | None) -> list[np.ndarray]:
        arguments, batch = self.arguments, self.arguments.batch_size
        epochs = arguments.epochs or (1 if self.small else 50)
        steps, activation = (
            max(len(self.train) // batch, 1),
            "sigmoid" if self.several else "softmax",
        )
        keras.utils.set_random_seed(0)
        with self.strategy.scope():
            model = network(row, self.labels, activation, arguments.weights, self.small)
            if start is not None:
                model.set_weights(start)
            for layer in model.layers:  # Two photos are too few for statistics.
                if self.photos and isinstance(layer, keras.layers.BatchNormalization):
                    layer.trainable = False
            model.compile(
                optimizer(activation, batch, epochs * steps),
                "binary_crossentropy" if self.several else "sparse_categorical_crossentropy",
            )

        def batches(epoch: int, context: tf.distribute.InputContext) -> tf.data.Dataset:
            workers, worker = context.num_input_pipelines, context.input_pipeline_id
            share, seed = self.train.shard(workers, worker), epoch * workers + worker
            clips = datasets.tfds_clips(model, share, True, flip=True, seed=seed, **row.options)
            return clips.repeat().batch(context.get_per_replica_batch_size(batch)).prefetch(2)

        settings = {"data": self.builder.name, "examples": len(self.train)}
        settings |= dict(epochs=epochs, batch=batch, small=self.small, weights=arguments.weights)
        with training.Folder(self.folder(row), settings) as folder:
            training.fit(model, batches, None, folder, epochs=epochs, steps_per_epoch=steps)
        return model.get_weights()

    def predict(self, row: Row) -> np.ndarray:
        model, count = zoo.load(self.folder(row)), 1 if self.photos else 2 if self.small else 25
        clips = datasets.tfds_clips(model, self.test, clips=count, **row.options)
        scores = model.predict(clips.batch(self.arguments.batch_size).prefetch(2), verbose=0)
        return scores.reshape(-1, count, len(self.labels))

    def folder(self, row: Row) -> Path:
        return self.arguments.out / row.name

    def report(self, scores: dict[str, np.ndarray], published: Mapping[str, float]) -> None:
        """Prints each row's score beside the paper's."""
        key = "labels" if self.several else "label"
        truth = np.array([record[key] for record in self.test.as_numpy_iterator()])
        measure = "Video mAP" if self.several else "Top-1"
        if scores:
            print(f"| Network | {measure} (%) | Paper |\n|---|---|---|")
        for name, values in scores.items():
            if self.several:
                score = datasets.charades_map(truth, values)
            else:
                score = np.mean(values.mean(axis=1).argmax(axis=1) == truth)
            print(
                f"| {name} | {100 * score:.1f} | {'' if self.small else published.get(name, '')} |"
            )


def combined(scores: dict[str, np.ndarray], base: str, others: list[str]) -> dict[str, np.ndarray]:
    """Averages the probabilities of each other network with those of the base, clip by clip."""
    present = [name for name in others if name in scores and base in scores]
    return {f"{name} + {base}": (scores[name] + scores[base]) / 2 for name in present}
