"""Compares the WorldFeatures paper's eye movements on JHMDB, with `WorldActions` at half size.

    python -m recipes.jhmdb_gazes path/to/jhmdb --out runs/jhmdb

It takes about 45 minutes of one CPU core, and a stopped run goes on where it was. docs/results.md
has the table.
"""

from pathlib import Path

import numpy as np
import typer

import zoo
from recipes.jhmdb_data import read_entries
from recipes.jhmdb_scoring import Network, Rows, Study, spread
from wf_keras import layers, video
from wf_keras.layers.metadata import settings_of
from wf_keras.preprocessing import held_frames

GAZES = {
    "Plain": "none",
    "++": "stabilization",
    "Stabilisation": "stabilization",
    "Pursuit": "pursuit",
    "Fixation": "fixation",
    "Fixation after pursuit": "pursuit_fixation",
}


def sampled(
    settings: layers.ClipSettings, clip: video.Clip, boxes: np.ndarray
) -> tuple[video.Clip, np.ndarray]:
    """Returns the middle of a clip at the model's frame rate, with its boxes."""
    part = video.sample(clip, frame_rate=settings.frame_rate, length=settings.length, position=0.5)
    return part, boxes[np.abs(part.times[:, None] - clip.times).argmin(axis=1)]


def look(
    settings: layers.ClipSettings,
    row: str,
    clip: video.Clip,
    boxes: np.ndarray,
    motion: video.Motion,
) -> video.View:
    kind, size = GAZES[row], (settings.height, settings.width)
    view = video.gaze(clip, kind, size, motion=motion, boxes=boxes if "pursuit" in kind else None)
    view = video.stabilize(view) if row == "++" else view
    return video.take(view, np.asarray(held_frames(len(view.frames), settings.length)))


def main(data: Path, out: Path = Path("runs/jhmdb"), small: bool = False) -> None:
    """With --small, a tiny untrained network checks the recipe."""
    weights, shape = (None, (5, 14, 28, 3)) if small else ("dinov2", (20, 98, 126, 3))
    network = Network(zoo.WorldActions(False, weights, shape, pooling="avg"))
    settings, entries = settings_of(network.model), read_entries(data)

    def gazes(clip: video.Clip, boxes: np.ndarray) -> Rows:
        clip, boxes = sampled(settings, clip, boxes)
        motion = video.estimate_motion(clip.frames)
        views = {row: look(settings, row, clip, boxes, motion) for row in GAZES if row != "Plain"}
        whole = views.pop("Stabilisation")  # Its pixels are Plain's.
        both = network(whole.frames, video.View.of(whole.frames).transforms, whole.transforms)
        rows = {row: network(view.frames, view.transforms)[0] for row, view in views.items()}
        return rows | dict(zip(("Plain", "Stabilisation"), both, strict=True))

    study = Study.run(entries, network, gazes, out)
    print("| Gaze | As filmed | Static camera | Moving camera | Shaken |")
    print("|---|---|---|---|---|")
    for row in GAZES:
        scores = study.scores(row)
        cells = [row, *map(spread, scores[:, 0].T), spread(scores[:, 1, 0])]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    typer.run(main)
