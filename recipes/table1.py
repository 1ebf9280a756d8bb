"""Makes the TNT paper's Table 1, with the motion-invariant model, and plots accuracy by direction.

    python -m recipes.table1 path/to/nmnist path/to/mnist --out runs/nmnist

On 1,000 recordings this takes about 90 minutes of one CPU core, and a stopped run goes on where it
was. `recipes.nmnist` has the schedule, and `docs/results.md` the expected table.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure

from recipes import nmnist_data
from recipes.nmnist import Run, train
from wf_keras import training
from wf_keras.datasets.n_moving_mnist import DIRECTIONS
from wf_keras.files import atomic_path

ROWS = {
    "Baseline": Run("baseline"),
    "TNT": Run("tnt"),
    "TNT+regress": Run("tnt_landmark"),
    "Invariant": Run("invariant"),
    "Baseline + simulated digits": Run("baseline", simulated=True),
    "Invariant + simulated digits": Run("invariant", simulated=True),
}
# Whether the model is trained on one motion, and what it is scored on.
COLUMNS = {
    "all/all": (False, "test"),
    "1/all": (True, "test"),
    "1/train": (True, "train"),
    "all/sim": (False, "directions"),
    "1/sim": (True, "directions"),
}
# N-MNIST's saccades, in degrees clockwise from rightwards.
SACCADES = (73, 305, 182)

Scores = dict[Run, list[dict[str, Any]]]


def score(run: Run, digits: nmnist_data.Digits, fold: int) -> dict[str, Any]:
    """Returns one fold's accuracy on its test and training recordings, and in each direction."""
    path = digits.folder / f"{run.name}_fold{fold}_{digits.test_digits}.json"

    def measure(model: keras.Model) -> None:
        real = nmnist_data.hits(model, digits.real(run.method))
        moving = nmnist_data.hits(model, digits.moving(run.method))
        scores = {
            "test": real["hit"][real["fold"] == fold].mean(),
            "train": real["hit"][real["fold"] != fold].mean(),
            "directions": [moving["hit"][moving["direction"] == d].mean() for d in DIRECTIONS],
        }
        with atomic_path(path) as unfinished:
            unfinished.write_text(json.dumps(scores))

    if not training.from_chief(lambda: b"kept" * path.exists()):
        model = train(run, digits, fold)
        training.from_chief(lambda: measure(model))
        keras.backend.clear_session()
    return json.loads(path.read_text())


def summary(accuracies: list[Any]) -> str:
    """Returns the mean over folds, and their standard deviation."""
    spread = f" ± {np.std(accuracies, ddof=1):.3f}" if len(accuracies) > 1 else ""
    return f"{np.mean(accuracies):.3f}{spread}" if accuracies else ""


def table(scores: Scores) -> str:
    lines = [["Model", *COLUMNS], ["---"] * (len(COLUMNS) + 1)]
    for name, run in ROWS.items():
        cells = [
            summary([np.mean(f[data]) for f in scores.get(run._replace(one_motion=one), [])])
            for one, data in COLUMNS.values()
        ]
        lines.append([name, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(scores: Scores) -> Figure:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for one_motion, axes in zip((False, True), panels, strict=True):
        for index, (name, run) in enumerate(ROWS.items()):
            if folds := scores.get(run._replace(one_motion=one_motion)):
                accuracy = np.mean([fold["directions"] for fold in folds], axis=0)
                style = "--" if run.simulated else "-"
                axes.plot(DIRECTIONS, accuracy, style, color=f"C{index}", label=name)
        for direction in SACCADES[: 1 if one_motion else 3]:
            axes.axvline(direction, color="0.6", linestyle=":")
        axes.set(xlim=(0, 348), ylim=(0, 1.02), xticks=range(0, 360, 60))
        axes.set_title(f"Trained on {'one saccade' if one_motion else 'three saccades'} (dotted)")
        axes.set_xlabel("Direction of motion, degrees clockwise from rightwards")
    panels[0].set_ylabel("Accuracy on N-MOVING-MNIST")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nmnist", type=Path, help="the folder that holds Train, and perhaps Test")
    parser.add_argument("mnist", type=Path, help="the folder of MNIST's idx files")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--test-digits", type=int, default=1000, help="the paper has 10,000")
    arguments = parser.parse_args()

    digits = nmnist_data.Digits(**vars(arguments))
    runs = [*ROWS.values()]
    runs += [run._replace(one_motion=True) for run in runs if not run.simulated]
    scores: Scores = {run: [] for run in runs}
    for fold in digits.folds:
        for run in runs:
            scores[run].append(score(run, digits, fold))
    if not training.is_chief():
        return
    print(table(scores))
    with atomic_path(arguments.out / "directions.png") as unfinished:
        plot(scores).savefig(unfinished, dpi=100)


if __name__ == "__main__":
    main()
