"""N-MNIST and N-Caltech101 (Orchard et al., 2015): images filmed by a camera in three saccades."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from wf_keras import events
from wf_keras.datasets.folder_builder import FolderBuilder, Record

SACCADE_DURATION = 105_000
"""Microseconds from the start of one saccade to the next. The third runs to the end."""


class _SaccadeBuilder(FolderBuilder, skip_registration=True):  # type: ignore[call-arg]
    def _labels(self) -> list[str]:
        raise NotImplementedError

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "events": tfds.features.Tensor(
                shape=(None, 4), dtype=np.float32, encoding="bytes", doc="x, y, t in µs, and p"
            ),
            "label": tfds.features.ClassLabel(names=self._labels()),
            "id": tfds.features.Scalar(np.int32, doc="The number in the file's name"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Whole recordings of three saccades each.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("events", "label"),
            homepage="https://www.garrickorchard.com/datasets",
        )

    def _generate_examples(self, folder: Path) -> Iterator[tuple[str, Record]]:
        for path in _recordings(folder):
            number = path.stem.removeprefix("image_")
            if not number.isdecimal():
                raise ValueError(f"{path} is not named by a number, as the data set's files are.")
            batch = events.to_batch([events.read(path).events], starts=[0])
            example = {"events": batch[0], "label": path.parent.name, "id": int(number)}
            yield f"{path.parent.name}/{path.name}", example


def _recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/*.[bB][iI][nN]") if path.name[0] != ".")


class NMnist(_SaccadeBuilder):
    """TFDS builder with the splits `train` and `test`, for whichever of the two is present.

    Args:
        folder: Holds `Train/<digit>/<number>.bin`, and `Test` likewise.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    def _labels(self) -> list[str]:
        return list("0123456789")

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        folders = [self._folder / name for name in ("Train", "Test")]
        if not any(map(_recordings, folders)):
            raise FileNotFoundError(f"{self._folder} has no Train/<digit>/*.bin or Test folder.")
        return {f.name.lower(): self._generate_examples(f) for f in folders if _recordings(f)}


class NCaltech101(_SaccadeBuilder):
    """TFDS builder with one split, `train`: the data set has no official test split.

    Args:
        folder: Holds `<class>/image_<number>.bin`, or a `Caltech101` folder that does.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    def __init__(self, folder: str | os.PathLike[str], **kwargs: Any) -> None:
        # Beside `Caltech101` lie the annotations, which are .bin files too.
        inner = Path(folder, "Caltech101")
        super().__init__(inner if inner.is_dir() else folder, **kwargs)

    def _labels(self) -> list[str]:
        labels = sorted({path.parent.name for path in _recordings(self._folder)})
        if not labels:
            raise FileNotFoundError(f"{self._folder} has no <class>/image_<number>.bin files.")
        return labels

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {"train": self._generate_examples(self._folder)}


def split_saccades(recordings: tf.data.Dataset) -> tf.data.Dataset:
    """Makes three examples of each recording, with `saccade` 1, 2 or 3 and times from its start.

    Split into training and test data first, or by `id`: a recording's saccades show one image.
    """

    def saccades(recording: Record) -> tf.data.Dataset:
        rows = recording["events"]
        second, third = (rows[:, 2] >= number * SACCADE_DURATION for number in (1, 2))
        # Written out, because a `map` here would be set up anew for each recording.
        parts = []
        for index, chosen in enumerate([~second, second & ~third, third]):
            window = tf.gather(rows, tf.reshape(tf.where(chosen), [-1]))
            window = tf.nn.bias_add(window, [0.0, 0.0, -index * SACCADE_DURATION, 0.0])
            example = {**recording, "events": window, "saccade": index + 1}
            parts.append(tf.data.Dataset.from_tensors(example))
        return functools.reduce(tf.data.Dataset.concatenate, parts)

    return recordings.flat_map(saccades)
