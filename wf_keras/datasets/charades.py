"""Charades (Sigurdsson et al., 2016) and Charades-Ego (2018): several timed actions in a video."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from numpy.typing import ArrayLike

from wf_keras import metrics, video
from wf_keras.datasets.folder_builder import FolderBuilder, Record, search
from wf_keras.datasets.manifest_tables import read_table
from wf_keras.discovery import some

CLASSES = [f"c{number:03}" for number in range(157)]

_ACTION = re.compile(r"(c\d{3})\s+(-?\d+(?:\.\d*)?)\s+(-?\d+(?:\.\d*)?)")


class Charades(FolderBuilder):
    """TFDS builder with the splits `train` and `test`, for whichever of the two is present.

    A record has the video's `path`, since `tfds_clips` decodes only the frames that it needs.

    Args:
        folder: Holds `Charades_v1_train.csv`, `Charades_v1_test.csv` and each `<id>.mp4`, at most
            two folders down.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    _TABLE, _ENDING = "Charades_v1_{}.csv", ""

    def _info(self) -> tfds.core.DatasetInfo:
        action = {
            "label": tfds.features.ClassLabel(names=CLASSES),
            "start": np.float32,
            "end": np.float32,
        }
        features = {
            "id": tfds.features.Text(),
            "path": tfds.features.Text(),
            "labels": tfds.features.Tensor(
                shape=(len(CLASSES),), dtype=np.float32, doc="1 for each class listed for the video"
            ),
            "actions": tfds.features.Sequence(action, doc="In seconds, cut to the video's length"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Videos of daily life at home, with the times of 157 kinds of action.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("path", "labels"),
            homepage="https://prior.allenai.org/projects/charades",
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        tables = {
            name: search(self._folder, self._TABLE.format(name)) for name in ("train", "test")
        }
        if not any(tables.values()):
            raise FileNotFoundError(f"{self._folder} has no {self._TABLE.format('train')}.")
        files = {path.stem: path for path in reversed(search(self._folder, "*.mp4"))}
        return {n: self._generate_examples(found[0], files) for n, found in tables.items() if found}

    def _generate_examples(
        self, table: Path, files: dict[str, Path]
    ) -> Iterator[tuple[str, Record]]:
        listed = read_actions(table)
        paths = {name: files.get(name + self._ENDING) for name in listed}
        # The tables of first-person videos may have the ending in their ids already.
        paths |= {n: files.get(n) for n in listed if not paths[n] and n.endswith(self._ENDING)}
        if missing := [name for name, path in paths.items() if path is None]:
            raise FileNotFoundError(f"{self._folder} lacks videos of {table.name}: {some(missing)}")
        for name, actions in listed.items():
            path = str(paths[name])
            cut = _within(actions, video.duration(path))
            labels = np.isin(CLASSES, [action["label"] for action in actions]).astype("float32")
            yield name, {"id": name, "path": path, "labels": labels, "actions": cut}


class CharadesEgo(Charades):
    """TFDS builder of the first-person videos, with records like those of `Charades`.

    Args:
        folder: Holds `CharadesEgo_v1_train_only1st.csv`, `CharadesEgo_v1_test_only1st.csv` and
            each `<id>EGO.mp4`, at most two folders down.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    _TABLE, _ENDING = "CharadesEgo_v1_{}_only1st.csv", "EGO"


def read_actions(table: Path) -> dict[str, list[Record]]:
    """Returns each video's actions as its table gives them: `label`, `start` and `end`."""
    listed: dict[str, list[Record]] = {}
    for row in read_table(table, {"path": "id", "label": "actions"})[0]:
        name, where = row.cell("path"), f"Row {row.number} of {table}"
        if not name or name in listed:
            raise ValueError(f"{where} must have an id of its own. Received: {name!r}")
        listed[name] = []
        for text in filter(None, map(str.strip, row.cell("label").split(";"))):
            if not (match := _ACTION.fullmatch(text)) or match[1] not in CLASSES:
                raise ValueError(
                    f"{where} must list actions such as 'c077 12.10 18.00', from c000 to "
                    f"{CLASSES[-1]}. Received: {text!r}"
                )
            listed[name].append(dict(label=match[1], start=float(match[2]), end=float(match[3])))
    return listed


def _within(actions: list[Record], duration: float) -> list[Record]:
    """Many intervals end after their video, and a few end before they start."""
    cut = ({**a, "start": max(a["start"], 0.0), "end": min(a["end"], duration)} for a in actions)
    return [action for action in cut if action["start"] < action["end"]]


def charades_map(labels: ArrayLike, scores: ArrayLike) -> float:
    """Returns the official video-level mAP. A video with no label ranks last in every class.

    Args:
        labels: The records' `labels`, `(videos, classes)`.
        scores: `(videos, classes)`, or `(videos, clips, classes)`, of which the maximum counts.
    """
    labels, scores = np.asarray(labels), np.asarray(scores, "float64")
    best = scores.max(axis=1) if scores.ndim == 3 else scores
    if labels.ndim != 2 or best.shape != labels.shape:
        raise ValueError(
            "`labels` must have shape (videos, classes), and `scores` that or (videos, clips, "
            f"classes). Received: labels.shape={labels.shape}, scores.shape={scores.shape}"
        )
    return metrics.mean_average_precision(
        labels, np.where(labels.any(1, keepdims=True), best, -np.inf)
    )
