"""How well does pursuit follow the person? Mean IoU with JHMDB's boxes, over every frame.

    python -m benchmarks.pursuit path/to/jhmdb

The directory holds `clips.csv` and `boxes.csv`. It takes two clips of each class, from the first
and last source video of split 1. The settings were chosen with `--split train`, which shares no
source video with the default.
"""

import argparse
import collections
import csv
import hashlib
from pathlib import Path

import numpy as np

from wf_keras.files import atomic_path
from wf_keras.video.boxes import iou
from wf_keras.video.clip import Clip
from wf_keras.video.detection import Detector, detect_people
from wf_keras.video.pursuit import fill_gaps, track_person
from wf_keras.video.reading import read


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def chosen_clips(folder: Path, split: str) -> list[str]:
    groups: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for row in rows(folder / "clips.csv"):
        if row["split1"] == split:
            groups[row["label"]].setdefault(row["source_group"], row["path"])
    return [list(paths.values())[end] for paths in groups.values() for end in (0, -1)]


def cached(folder: Path) -> Detector:
    """Returns `detect_people`, with its answers kept in a folder."""

    def detector(frame: np.ndarray) -> np.ndarray:
        path = folder / f"{hashlib.sha256(frame.tobytes()).hexdigest()}.npy"
        if not path.exists():
            with atomic_path(path) as unfinished:
                np.save(unfinished, detect_people(frame))
        return np.load(path)

    return detector


def tracks(clip: Clip, detect: Detector) -> list[np.ndarray | None]:
    """Returns our track, and a baseline: the surest person of each of the same key frames."""
    surest = np.full((len(clip.frames), 4), np.nan)

    def detector(frame: np.ndarray) -> np.ndarray:
        people = detect(frame)
        if len(people):
            surest[(clip.frames == frame).all(axis=(1, 2, 3))] = people[people[:, 4].argmax(), :4]
        return people

    return [track_person(clip, detector), fill_gaps(surest, clip.times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jhmdb", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--cache", type=Path, help="a folder that keeps detections between runs")
    arguments = parser.parse_args()
    detector = cached(arguments.cache) if arguments.cache else detect_people
    truth = collections.defaultdict(list)
    for row in rows(arguments.jhmdb / "boxes.csv"):
        truth[row["path"]].append([float(row[name]) for name in ("x", "y", "width", "height")])

    results = []
    for path in chosen_clips(arguments.jhmdb, arguments.split):
        clip = read(arguments.jhmdb / path, length=len(truth[path]))
        whole = np.array([0, 0, *clip.frames.shape[2:0:-1]])
        found = [whole if boxes is None else boxes for boxes in [*tracks(clip, detector), None]]
        results.append([iou(boxes, np.array(truth[path])).mean() for boxes in found])
        print(f"{results[-1][0]:.3f} {path}", flush=True)

    print(f"\n{len(results)} {arguments.split} clips")
    print("| Track | Mean IoU | Standard error | Median | Clips under 0.5 |")
    names = ("Pursuit", "Surest detection, interpolated", "Whole frame")
    for name, scores in zip(names, np.transpose(results), strict=True):
        error, median = scores.std() / len(scores) ** 0.5, np.median(scores)
        print(
            f"| {name} | {scores.mean():.3f} | {error:.3f} | {median:.3f} | {sum(scores < 0.5)} |"
        )


if __name__ == "__main__":
    main()
