"""Scores and times `wf-keras train` and `wf-keras evaluate`, with their default settings.

    python -m benchmarks.own_data jhmdb path/to/jhmdb
    python -m benchmarks.own_data birds path/to/CUB_200_2011
    python -m benchmarks.own_data motions path/to/CUB_200_2011
    python -m benchmarks.own_data pans path/to/CUB_200_2011
    python -m benchmarks.own_data digits path/to/nmnist

`jhmdb` and `birds` draw three classes for each seed, and use the official split (JHMDB's first).
`motions` films photos with a simulated 240×180 event camera. `pans` pans over photos in four
directions. `digits` draws 20 recordings of each digit to train on and 20 to test. Each run starts
with an empty cache of features, in a new process.
docs/results.md has the scores.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from recipes import event_resnet_photos, filmed_photos

Row = tuple[Path, str, str, str]
"""A manifest's path, label, split and group."""

SPLITS = ("train", "test")


def jhmdb(data: Path, seed: int, _: Path) -> Iterator[Row]:
    with (data / "clips.csv").open(encoding="utf-8", newline="") as file:
        clips = list(csv.DictReader(file))
    chosen = _triple([clip["label"] for clip in clips], seed)
    for clip in clips:
        if clip["label"] in chosen:
            yield data / clip["path"], clip["label"], clip["split1"], clip["source_group"]


def birds(data: Path, seed: int, _: Path) -> Iterator[Row]:
    photos = {split: filmed_photos.read_cub(data, split)[0] for split in SPLITS}
    chosen = _triple([photo.parent.name for photo in photos["train"]], seed)
    for split in SPLITS:
        yield from ((p, p.parent.name, split, "") for p in photos[split] if p.parent.name in chosen)


def motions(data: Path, seed: int, scratch: Path) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    for split in SPLITS:
        photos = filmed_photos.read_cub(data, split)[0]
        photos = [photos[i] for i in random.choice(len(photos), 80, replace=False)]
        shots, labels = event_resnet_photos.gestures(photos, int(random.integers(2**32)))
        for shot, label in zip(shots, labels, strict=True):
            path = scratch / f"{shot.key}.npy"
            np.save(path, shot.record((180, 240)).events)
            yield path, event_resnet_photos.GESTURES[label], split, ""


def pans(data: Path, seed: int, scratch: Path) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    directions = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
    for split in SPLITS:
        photos = filmed_photos.read_cub(data, split)[0]
        for number, index in enumerate(random.choice(len(photos), 32, replace=False)):
            label, directory = [*directions][number % 4], scratch / f"{split}{number}"
            directory.mkdir()
            with Image.open(photos[index]) as photo:
                scene = ImageOps.fit(photo.convert("RGB"), (440, 360))
            velocity = np.multiply(directions[label], random.uniform(0.5, 3))
            for frame in range(40):
                left, top = np.round(60 + velocity * (frame - 20)).tolist()
                scene.crop((left, top, left + 320, top + 240)).save(directory / f"{frame}.jpg")
            yield directory, label, split, ""


def digits(data: Path, seed: int, _: Path) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    for digit in map(str, range(10)):
        # The first 30 of each digit served to choose the model.
        files = sorted((data / "Train" / digit).glob("*.bin"))[30:]
        for place, index in enumerate(random.choice(len(files), 40, replace=False)):
            yield files[index], digit, SPLITS[place % 2], ""


def measure(rows: list[Row], scratch: Path, options: list[str]) -> tuple[float, float]:
    """Returns the accuracy on the test rows, and the seconds that training took."""
    manifest, out = scratch / "data.csv", scratch / "run"
    with manifest.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split", "group"), *rows])

    def command(*arguments: object) -> bytes:
        environment = {**os.environ, "WF_KERAS_CACHE": str(scratch / "cache")}
        line = [sys.executable, "-m", "zoo", *map(str, arguments)]
        return subprocess.check_output(line, env=environment)

    started = time.monotonic()
    command("train", manifest, "--out", out, *options)
    seconds = time.monotonic() - started
    return json.loads(command("evaluate", out, manifest, "--json"))["accuracy"], seconds


def _triple(labels: list[str], seed: int) -> list[str]:
    return np.random.default_rng(seed).choice(sorted(set(labels)), 3, replace=False).tolist()


def main() -> None:
    tasks = {task.__name__: task for task in (jhmdb, birds, motions, pans, digits)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.epilog = "Other options go to `wf-keras train`."
    arguments, options = parser.parse_known_args()
    results = []
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            rows = list(tasks[arguments.task](arguments.data.resolve(), seed, Path(scratch)))
            accuracy, seconds = measure(rows, Path(scratch), options)
        results.append((accuracy, seconds))
        tested = sum(split == "test" for _, _, split, _ in rows)
        print(
            f"Seed {seed} ({', '.join(sorted({label for _, label, _, _ in rows}))}): trained on "
            f"{len(rows) - tested} in {seconds:.0f} s, accuracy {accuracy:.3f} on {tested}"
        )
    accuracies, times = np.transpose(results)
    print(f"Mean accuracy {accuracies.mean():.3f}; the longest training took {times.max():.0f} s")


if __name__ == "__main__":
    main()
