"""Trains `world_actions_jhmdb`, and compares it with its 2D parent and with no alignment.

    python -m recipes.jhmdb_actions path/to/jhmdb --out runs/jhmdb

It takes about 25 minutes of one CPU core, and a stopped run goes on where it was. Expect a top-1
of 0.81 over the three splits; docs/results.md has the table.
"""

from pathlib import Path

import keras
import numpy as np
import typer

import zoo
from recipes.jhmdb_data import read_entries
from recipes.jhmdb_scoring import Network, Rows, Study, spread
from wf_keras import video
from zoo import building, checkpoints

ROWS = ("Frame by frame", "Identity transforms", "World")


def main(data: Path, out: Path = Path("runs/jhmdb"), small: bool = False) -> None:
    """With --small, a tiny untrained network checks the recipe."""
    options = {"weights": None, "input_shape": (5, 14, 28, 3)} if small else {}
    network = Network(zoo.WorldActions(include_top=False, pooling="avg", **options))
    appearance = network.model.get_layer("appearance").output.shape[1]

    def actions(clip: video.Clip, _: np.ndarray) -> Rows:
        batch = zoo.preprocess(network.model, clip, clips=1)
        transforms = batch["transforms"][0]
        identity = np.broadcast_to(np.eye(3), transforms.shape)
        plain, world = network(batch["frames"][0], identity, transforms)
        return dict(zip(ROWS, [world[:appearance], plain, world], strict=True))

    study = Study.run(read_entries(data), network, actions, out)
    print("| Model | Split 1 | 2 | 3 | Mean | Static camera | Moving camera | Shaken |")
    print("|---" * 8 + "|")
    for row in ROWS:
        filmed, shaken = study.scores(row).swapaxes(0, 1)
        each = [f"{score:.3f}" for score in filmed[:, 0]]
        print(f"| {' | '.join([row, *each, *map(spread, filmed.T), spread(shaken[:, 0])])} |")

    features = keras.Input(network.model.output.shape[1:])
    top = keras.Model(features, building.head(features, study.labels, "softmax"))
    top.set_weights(study.head("World", split=1))
    path = out / "world_actions_jhmdb.safetensors"
    print(f"\nWrote {path}, whose SHA-256 is {checkpoints.save(top, path)}")


if __name__ == "__main__":
    typer.run(main)
