"""Measures what saccades add on CUB-200-2011, and how much of it is the crops or the transforms.

    python -m recipes.birds path/to/CUB_200_2011

Every row is a linear head on one frozen ImageNet ResNet. On 25 classes this takes about 25 minutes
of one CPU core, and a stopped run goes on where it was. docs/results.md has the table.
"""

import argparse
import collections
import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from recipes import bird_head
from recipes.bird_glances import BACKBONES, CROPS, Eye, Glance, gaze_path
from recipes.bird_head import Vectors
from wf_keras import datasets, layers


class Row(NamedTuple):
    """A network, the crops that it is scored on, and others that it may be trained on."""

    network: str
    crops: str
    augmentation: tuple[str, ...] = ()


ROWS = {
    "2D": Row("2D", "wide", ("random",)),
    "2D, no augmentation": Row("2D", "wide"),
    "2D, also trained on activation crops": Row("2D", "wide", ("random", "activation")),
    "3D, one crop repeated": Row("repeated", "wide", ("random",)),
    **{
        f"{net}, {crops} crops": Row(net, crops) for crops in CROPS for net in ("2D", "3D", "World")
    },
}
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "maximum": lambda maps: maps.max(axis=(1, 2)),
    "root mean square": lambda maps: np.sqrt(np.square(maps).mean(axis=(1, 2))),
}
WIDE_VIEWS = {"centre": np.s_[:1], "whole": np.s_[1:]}
PATH_VIEWS = {"all crops": np.s_[:], "not the first": np.s_[1:], "not the last": np.s_[:-1]}
LENGTH = 5

Pooled = dict[tuple[str, str, str], np.ndarray]
"""For each network, kind of crops and pooling, unit vectors `(photos, crops, channels)`."""


@functools.cache
def neck(shape: tuple[int, ...]) -> keras.Model:
    """The 3D part: adds to each crop's map the aligned mean of itself and its two neighbours."""
    inputs = [keras.Input((LENGTH, *shape)), keras.Input((LENGTH, 3, 3))]
    pool = layers.WorldAveragePool3D((3, 1, 1), 1, "same", interpolation="bilinear")
    return keras.Model(inputs, inputs[0] + pool(inputs)[0])


def last_maps(network: str, glances: Sequence[Glance]) -> np.ndarray:
    """Returns a network's map for each crop."""
    maps, transforms = (np.array(part, "float32") for part in zip(*glances, strict=True))
    if network == "2D":
        return maps
    clips = maps[:, None].repeat(LENGTH, axis=1) if network == "repeated" else maps[None]
    identity = np.tile(np.eye(3, dtype="float32"), (len(clips), LENGTH, 1, 1))
    inputs = [clips, transforms[None] if network == "World" else identity]
    outputs = neck(maps.shape[1:]).predict_on_batch(inputs)
    return outputs.mean(axis=1) if network == "repeated" else outputs[0]


def describe(photos: Iterable[tuple[np.ndarray, int]], eye: Eye) -> tuple[Pooled, np.ndarray]:
    """Returns all that the rows need of some photos, and their labels."""
    needed = {(row.network, c) for row in ROWS.values() for c in (row.crops, *row.augmentation)}
    pooled, labels = collections.defaultdict(list), []
    for photo, label in photos:
        labels.append(label)
        glances = {
            crops: [eye.look(photo, box) for box in gaze_path(photo, eye, crops)]
            for crops in ("wide", *CROPS)
        }
        for network, crops in needed:
            maps = last_maps(network, glances[crops])
            for name, pool in POOLINGS.items():
                pooled[network, crops, name].append(keras.utils.normalize(pool(maps)))
    return {key: np.array(vectors) for key, vectors in pooled.items()}, np.array(labels)


def settings_of(row: Row, pooled: Pooled) -> dict[str, Vectors]:
    """Returns what cross-validation chooses among. A head learns from the crops that it scores."""
    settings = {}
    views = WIDE_VIEWS if row.crops == "wide" else PATH_VIEWS
    for pooling, (view, part) in itertools.product(POOLINGS, views.items()):
        scored = pooled[row.network, row.crops, pooling][:, part]
        settings[f"{pooling}, {view}"] = Vectors(scored, scored)
        if more := [pooled[row.network, crops, pooling][:, 1:] for crops in row.augmentation]:
            learned = np.concatenate([scored, *more], axis=1)
            settings[f"{pooling}, {view}, augmented"] = Vectors(learned, scored)
    return settings


def table(train: tuple[Pooled, np.ndarray], test: tuple[Pooled, np.ndarray], seeds: int) -> str:
    """Scores each row. A seed deals the folds, and through them chooses the settings."""
    lines = ["| Row | Cross-validation | Test | Gain over 2D | Usual choice |", "|---" * 5 + "|"]
    hits = {}
    for name, row in ROWS.items():
        known, unseen = settings_of(row, train[0]), settings_of(row, test[0])
        choices = [bird_head.choose(known, train[1], seed) for seed in range(seeds)]
        guesses = []
        for setting, shrinkage, _ in choices:
            (head,) = bird_head.fit(known[setting].learned, train[1], [shrinkage])
            guesses.append(head.classify(unseen[setting].scored))
        hits[name] = 100 * (np.array(guesses) == test[1])
        cells = (
            name,
            spread([100 * choice.accuracy for choice in choices]),
            spread(hits[name].mean(axis=1)),
            gain(hits[name], hits["2D"]),
            collections.Counter(choice.setting for choice in choices).most_common(1)[0][0],
        )
        lines.append(f"| {' | '.join(cells)} |")
    lines += ["", "| Row | Against | Gain |", "|---" * 3 + "|"]
    pairs = [(f"World, {c} crops", f"{net}, {c} crops") for net in ("3D", "2D") for c in CROPS]
    pairs += [(f"World, {crops} crops", "World, random crops") for crops in CROPS[1:]]
    pairs += [("World, activation crops", "2D, no augmentation")]
    return "\n".join([*lines, *(f"| {a} | {b} | {gain(hits[a], hits[b])} |" for a, b in pairs)])


def spread(values: Sequence[float] | np.ndarray) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values):.1f}"


def gain(hits: np.ndarray, others: np.ndarray) -> str:
    """Returns the difference of two rows' `(seeds, photos)`, and its 95% interval over photos."""
    gaps = (hits - others).mean(axis=0)
    mean, margin = gaps.mean(), 1.96 * gaps.std() / len(gaps) ** 0.5
    return f"{mean:+.1f} ({mean - margin:+.1f} to {mean + margin:+.1f})"


def costs(photos: Sequence[np.ndarray], eye: Eye) -> str:
    """Times each row from a decoded photo to its last maps, with nothing cached."""
    lines = ["| Row | Backbone passes | Milliseconds a photo |", "|---" * 3 + "|"]
    for name, row in ROWS.items():
        seconds = []
        for photo in photos:
            with tempfile.TemporaryDirectory() as folder:
                eye.cache, start = datasets.Cache(folder), time.perf_counter()
                boxes = gaze_path(photo, eye, row.crops)[: 1 if row.crops == "wide" else None]
                last_maps(row.network, [eye.look(photo, box) for box in boxes])
                seconds.append(time.perf_counter() - start)
        lines.append(f"| {name} | {len(boxes)} | {1000 * np.median(seconds):.0f} |")
    return "\n".join(lines)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub", type=Path)
    parser.add_argument("--backbone", choices=BACKBONES, default="resnet18")
    parser.add_argument("--size", type=int, default=224, help="the side of a crop, in pixels")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="for features and the prepared data set")
    parser.add_argument("--costs", action="store_true", help="time the rows instead")
    arguments = parser.parse_args(argv)

    builder = datasets.prepare(datasets.Cub200, arguments.cub, arguments.cache)
    train, test = (builder.as_dataset(name, as_supervised=True) for name in ("train", "test"))
    eye = Eye(arguments.backbone, arguments.size, datasets.Cache(arguments.cache))
    if arguments.costs:
        print(costs([photo for photo, _ in train.take(11).as_numpy_iterator()], eye))
    else:
        described = [describe(split.as_numpy_iterator(), eye) for split in (train, test)]
        print(table(described[0], described[1], arguments.seeds))


if __name__ == "__main__":
    main()
