"""Trains a linear top on frozen EventResNet-18s, on CUB photos filmed by a simulated camera.

    python -m recipes.event_resnet_photos motions path/to/CUB_200_2011 --cache path/to/cache
    python -m recipes.event_resnet_photos species path/to/CUB_200_2011 --cache path/to/cache

`motions` tells left, right, clockwise and anticlockwise apart. `species` trains on one direction
and tests on thirty. On CUB's first 25 classes they take about 4 and 13 core-minutes on an
AMD EPYC; docs/motion_invariance.md has the scores. An interrupted run resumes from the cache, which
must be emptied when a model changes. CUB's terms allow no weights to be shipped, so none is saved.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import zoo
from recipes.filmed_photos import SENSOR, Shot, features, read_cub
from wf_keras import training
from wf_keras.events import displacement
from zoo import building
from zoo.event_resnet import MOTIONS

DISTANCE = 16  # Pixels a window.
DIRECTIONS = np.arange(0, 360, 12)
GESTURES = ("right", "left", "clockwise", "anticlockwise")
DECAYS = (0.003, 0.03, 0.3)
STEPS, BATCH = 2000, 64


def fit_top(x: np.ndarray, y: np.ndarray) -> keras.Model:
    """Trains EventResNet's top, with the weight decay that is best on every fifth sample."""

    def fit(decay: float, rows: np.ndarray) -> keras.Model:
        keras.utils.set_random_seed(0)
        inputs = keras.Input(x.shape[1:])
        names = building.class_labels(int(y.max()) + 1, None)
        top = keras.Model(inputs, building.head(inputs, names, "softmax"))
        # Adam moves weak and strong features alike, which overfits so few samples.
        rate = keras.optimizers.schedules.CosineDecay(0.05, STEPS)
        drawn = np.random.default_rng(0).choice(np.flatnonzero(rows), STEPS * BATCH)
        order = tf.random.experimental.stateless_shuffle(drawn, seed=[0, 0])
        steps = tf.data.Dataset.from_tensor_slices(order).batch(BATCH)
        batches = steps.map(lambda i: (tf.gather(x, i), tf.gather(y, i)))
        with training.replicated(top) as trained:
            optimizer = keras.optimizers.SGD(rate, momentum=0.9, weight_decay=decay)
            trained.compile(optimizer, "sparse_categorical_crossentropy", steps_per_execution=100)
            training.fit(trained, batches, verbose=False)
        return top

    def loss(top: keras.Model) -> float:
        scores = top.predict_on_batch(x[held_out])
        return float(np.mean(keras.losses.sparse_categorical_crossentropy(y[held_out], scores)))

    held_out = np.arange(len(y)) % 5 == 0
    decay = min(DECAYS, key=lambda d: loss(fit(d, ~held_out)))
    return fit(decay, np.ones(len(y), bool))


def gestures(photos: Sequence[Path], seed: int) -> tuple[list[Shot], np.ndarray]:
    """Gives each photo one gesture: 4–24 px within 20° of level, or 2–8° while drifting 0–4 px."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(len(photos)) % len(GESTURES)
    shots = []
    for photo, label in zip(photos, labels, strict=True):
        if label < 2:
            heading = 180 * label + rng.uniform(-20, 20)
            shots.append(Shot(photo, displacement(rng.uniform(4, 24), heading)))
        else:
            drift = displacement(rng.uniform(0, 4), rng.uniform(0, 360))
            shots.append(Shot(photo, drift, rng.uniform(2, 8) * (1 if label == 2 else -1)))
    return shots, labels


def motions(backbones: Sequence[keras.Model], cub: Path, cache: Path) -> None:
    train, y_train = gestures(read_cub(cub, "train")[0][::4], seed=0)
    test, y_test = gestures(read_cub(cub, "test")[0][::2], seed=1)
    print(f"{len(train)} training and {len(test)} test windows")
    x_train, x_test = (features(backbones, shots, cache) for shots in (train, test))
    for backbone, x, unseen in zip(backbones, x_train, x_test, strict=True):
        right = fit_top(x, y_train).predict_on_batch(unseen).argmax(axis=1) == y_test
        each = (f"{name} {right[y_test == i].mean():.3f}" for i, name in enumerate(GESTURES))
        print(f"{backbone.name}: {right.mean():.3f} ({', '.join(each)})")


def species(backbones: Sequence[keras.Model], cub: Path, cache: Path) -> None:
    def film(photos: Sequence[Path], directions: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """Gives the photos the directions in turn."""
        moves = zip(photos, np.resize(directions, len(photos)), strict=True)
        return features(backbones, [Shot(p, displacement(DISTANCE, d)) for p, d in moves], cache)

    (train, y_train), (test, y_test) = read_cub(cub, "train"), read_cub(cub, "test")
    print(f"{len(train)} training and {len(test)} test photos")
    resamples = np.random.default_rng(0).integers(len(test), size=(2000, len(test)))
    columns = film(train, [0]), film(test, [0]), film(test, DIRECTIONS)
    for backbone, x, *unseen in zip(backbones, *columns, strict=True):
        top = fit_top(x, y_train)
        same, thirty = (top.predict_on_batch(u).argmax(axis=1) == y_test for u in unseen)
        kept = thirty[resamples].sum(axis=1) / same[resamples].sum(axis=1)
        low, high = np.percentile(kept, (2.5, 97.5))
        print(
            f"{backbone.name}: same direction {same.mean():.3f}, thirty {thirty.mean():.3f}, "
            f"kept {thirty.sum() / same.sum():.1%} (95% interval {low:.1%} to {high:.1%})"
        )


def main() -> None:
    experiments = {"motions": motions, "species": species}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("cub", type=Path, help="The folder CUB_200_2011.")
    parser.add_argument("--cache", type=Path, required=True, help="A folder for the features.")
    parser.add_argument("--models", nargs="+", choices=MOTIONS, default=MOTIONS)
    arguments = parser.parse_args()
    training.strategy()  # Workers must meet before anything else uses TensorFlow.
    backbones = [
        zoo.EventResNet(include_top=False, pooling="avg", motion=motion, sensor=SENSOR)
        for motion in arguments.models
    ]
    experiments[arguments.experiment](backbones, arguments.cub, arguments.cache)


if __name__ == "__main__":
    main()
