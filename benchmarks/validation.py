"""Compares the accuracy that `wf-keras train` reports with the accuracy on new source videos.

    python -m benchmarks.validation path/to/jhmdb [--given-groups]

Each official split's training clips are linked into plain class directories, under names that say
nothing about their source. The trained model is then scored on the split's test clips.
`--given-groups` prints instead what `train` reports if it is told each clip's source video.
docs/results.md has the figures.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

import zoo
from wf_keras import datasets


def measure_inferred_groups(data: Path, split_column: str, root: Path) -> str:
    with (data / "clips.csv").open(encoding="utf-8", newline="") as file:
        clips = list(csv.DictReader(file))
    numbers = np.random.default_rng(0).permutation(len(clips))
    for clip, number in zip(clips, numbers, strict=True):
        link = root / clip[split_column] / clip["label"] / f"{number}.mp4"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(data / clip["path"])
    model = zoo.train(root / "train", root / "run")
    reported, actual = (zoo.evaluate(model, root / part).accuracy for part in ("train", "test"))
    return f"reported {reported:.3f}, test clips {actual:.3f}"


def measure_given_groups(data: Path, split_column: str, root: Path) -> str:
    columns = dict(split_column=split_column, group_column="source_group")
    examples = datasets.read_examples(data / "clips.csv", kind="video", **columns).split("train")
    return f"reported {zoo.evaluate(zoo.train(examples, root / 'run'), examples).accuracy:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--given-groups", action="store_true")
    arguments = parser.parse_args()
    measure = measure_given_groups if arguments.given_groups else measure_inferred_groups
    for split in arguments.splits:
        with tempfile.TemporaryDirectory() as root:
            result = measure(arguments.data.resolve(), f"split{split}", Path(root))
        print(f"Split {split}: {result}", flush=True)


if __name__ == "__main__":
    main()
