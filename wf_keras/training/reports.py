"""A run's history as a table, a picture and TensorBoard logs."""

import contextlib
import csv
from pathlib import Path

import tensorflow as tf
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wf_keras.training.checkpoint import Checkpoint

_LOG_SUFFIX = ".wf-keras"
_PARTS = {"train": "", "validation": "val_"}


def write_table(run: Checkpoint, path: Path) -> None:
    names = list(dict.fromkeys(name for figures in run.history for name in figures))
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, ["epoch", *names, "kept"])
        table.writeheader()
        for epoch, figures in enumerate(run.history, start=1):
            table.writerow({"epoch": epoch, **figures, "kept": int(epoch == run.best_epoch)})


def plot_curves(run: Checkpoint, path: Path) -> None:
    """Draws each figure against the epoch, and marks the epoch whose weights are kept."""
    others = (n for n in run.history[-1] if not n.startswith("val_") and n != "learning_rate")
    names = sorted(others, key=lambda name: name != "loss")
    figure = Figure(figsize=(4.5 * len(names), 3.4), layout="constrained")
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        for part, prefix in _PARTS.items():
            key = prefix + name
            points = [(i, row[key]) for i, row in enumerate(run.history, start=1) if key in row]
            if points:
                axes.plot(*zip(*points, strict=True), marker=".", label=part)
        axes.axvline(run.best_epoch, color="grey", linestyle=":", label="kept")
        axes.set(xlabel="epoch", title=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[0].legend()
    figure.savefig(path, dpi=100)


class TensorBoardLogs:
    """Logs under the names that Keras's callback uses, with each epoch once after a resume."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writers: dict[str, tf.summary.SummaryWriter] = {}
        self._written = 0

    def update(self, history: list[dict[str, float]]) -> None:
        if not self._written:
            for old in self._folder.glob(f"*/events.out.tfevents.*{_LOG_SUFFIX}"):
                old.unlink()
        for epoch, figures in enumerate(history[self._written :], start=self._written + 1):
            for name, value in figures.items():
                part = "validation" if name.startswith("val_") else "train"
                with self._writer(part).as_default(epoch):
                    tf.summary.scalar(f"epoch_{name.removeprefix('val_')}", value)
        self._written = len(history)
        for writer in self._writers.values():
            writer.flush()

    def close(self) -> None:
        while self._writers:
            with contextlib.suppress(tf.errors.OpError):  # `update` has reported it.
                self._writers.popitem()[1].close()

    def _writer(self, part: str) -> tf.summary.SummaryWriter:
        if part not in self._writers:
            folder = str(self._folder / part)
            self._writers[part] = tf.summary.create_file_writer(folder, filename_suffix=_LOG_SUFFIX)
        return self._writers[part]
