"""A picture of which classes a model takes for which."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wf_keras.discovery import some
from wf_keras.plots.saving import save_figure

SUFFIXES = {".jpeg", ".jpg", ".pdf", ".png", ".svg", ".webp"}

_MOST_WITH_COUNTS = 40
_MOST_WITH_NAMES = 200
_LONGEST_NAME = 36


def plot_confusion(
    confusion: ArrayLike,
    labels: Sequence[str],
    path: str | os.PathLike[str],
    totals: ArrayLike | None = None,
    title: str | None = None,
) -> Figure:
    """Draws a confusion matrix. Numbers are counts, and colour is the share of the true class.

    Args:
        confusion: Counts, `(true class, predicted class)`.
        labels: The classes' names. One that no installed font can draw is shown by its number.
        path: The picture to write, in a format that Matplotlib knows by its suffix.
        totals: The examples of each class. Defaults to the rows' sums, which suits one label each.
        title: A line above the matrix.

    Returns:
        The figure that was saved.
    """
    counts, classes = np.asarray(confusion), len(labels)
    if counts.shape != (classes, classes) or not classes:
        raise ValueError(
            f"`confusion` must have a row and a column for each of the {classes} labels. "
            f"Received: confusion.shape={counts.shape}"
        )
    shares = counts / np.maximum(counts.sum(1) if totals is None else totals, 1)[:, None]
    families, names = _drawable(labels)
    step = -(-classes // _MOST_WITH_NAMES)
    cell, points = (0.36, 9) if classes <= _MOST_WITH_COUNTS else (0.12 / step, 6)
    longest = max(map(len, names))
    side = max(3.0, cell * classes) + longest * points / 120

    figure = Figure(figsize=(side + 1.8, side + 0.8), layout="compressed")
    axes = figure.add_subplot()
    image = axes.imshow(shares, "Blues", vmin=0, vmax=1, interpolation="nearest")
    figure.colorbar(image, label="Share of the true class", shrink=0.7)
    style: dict[str, Any] = {"parse_math": False, "fontfamily": families, "fontsize": points}
    turn = 45 if classes <= _MOST_WITH_COUNTS else 90
    slant: dict[str, Any] = {
        "rotation": turn,
        "rotation_mode": "anchor",
        "ha": "right",
        "va": "center",
    }
    ticks = range(0, classes, step)
    axes.set_xticks(ticks, names[::step], **(slant if longest > 3 else {}), **style)
    axes.set_yticks(ticks, names[::step], **style)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.set_title(title or "", parse_math=False)
    if classes <= _MOST_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            count = str(counts[row, column])
            size = min(points, 36 / len(count))
            axes.text(column, row, count, ha="center", va="center", color=colour, fontsize=size)

    save_figure(figure, path, dpi=120, bbox_inches="tight")
    return figure


def _drawable(labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns font families that have the labels' characters between them, and the text to draw."""
    default = font_manager.findfont(font_manager.FontProperties())
    installed = sorted(font.fname for font in font_manager.fontManager.ttflist)
    families, missing = [], {ord(character) for label in labels for character in label} | {ord("0")}
    for file in dict.fromkeys([default, *installed]):
        try:
            font = font_manager.get_font(file)
        except OSError, RuntimeError:
            continue
        # Matplotlib's last resort has a placeholder for every character.
        if "Last Resort" not in font.family_name and (has := missing & font.get_charmap().keys()):
            families.append(font.family_name)
            missing -= has
        if not missing:
            break
    stand_ins = {
        label: f"#{number}"
        for number, label in enumerate(labels, 1)
        if missing & {*map(ord, label)}
    }
    if stand_ins:
        meanings = (f"{number} is {label}" for label, number in stand_ins.items())
        warnings.warn(
            f"No installed font can draw some labels, so in the picture {some(meanings, 20)}.",
            stacklevel=3,
        )
    return families, [stand_ins.get(label, _shortened(label)) for label in labels]


def _shortened(label: str) -> str:
    half = _LONGEST_NAME // 2
    return label if len(label) <= _LONGEST_NAME else f"{label[:half]}…{label[1 - half :]}"
