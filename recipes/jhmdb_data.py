"""JHMDB's clips, splits and person boxes, and a synthetic shake."""

import csv
import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np

from wf_keras import video

SPLITS = (1, 2, 3)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A row of `clips.csv`, with the person's box in each frame from `boxes.csv`."""

    number: int
    path: Path
    label: str
    group: str
    moving_camera: bool
    test_splits: frozenset[int]
    boxes: np.ndarray


def read_entries(folder: Path) -> list[Entry]:
    boxes = defaultdict(list)
    for row in _rows(folder / "boxes.csv"):
        boxes[row["path"]].append([float(row[name]) for name in ("x", "y", "width", "height")])
    return [
        Entry(
            number,
            folder / row["path"],
            row["label"],
            row["source_group"],
            row["camera"] == "moving",
            frozenset(split for split in SPLITS if row[f"split{split}"] == "test"),
            np.array(boxes[row["path"]]),
        )
        for number, row in enumerate(_rows(folder / "clips.csv"))
    ]


def shake(clip: video.Clip, boxes: np.ndarray, seed: int) -> tuple[video.Clip, np.ndarray]:
    """Films a clip again, with a camera that moves steadily between two random poses.

    A pose has a pan of up to 30 px, a zoom from 0.8 to 1.6 and a roll of up to 6°. Every frame
    also jumps by up to 3 px. What the clip did not see is black. The boxes move with the frames.
    """
    random = np.random.default_rng(seed)
    count, height, width, _ = clip.frames.shape
    poses = random.uniform([-30, -30, 0.8, -6], [30, 30, 1.6, 6], (2, 4))
    x, y, zoom, roll = np.linspace(poses[0], poses[1], count).T
    x, y = np.array([x, y]) + random.uniform(-3, 3, (2, count))
    cos, sin = np.cos(np.radians(roll)) / zoom, np.sin(np.radians(roll)) / zoom
    zero = np.zeros(count)
    about_centre = np.array([[cos, -sin, x], [sin, cos, y], [zero, zero, zero + 1]])
    about_centre = about_centre.transpose(2, 0, 1)
    half = np.array([width / 2, height / 2, 1])
    view = video.View.of(clip.frames).through(about_centre * half / half[:, None])

    centres = np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2 - half[:2], zero + 1])
    centres = np.linalg.solve(about_centre, centres[..., None])[:, :2, 0] + half[:2]
    sizes = boxes[:, 2:] * zoom[:, None]
    return video.Clip(view.frames, clip.times), np.column_stack([centres - sizes / 2, sizes])


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
