"""Caltech-UCSD Birds-200-2011 (Wah et al., 2011)."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from wf_keras.datasets.folder_builder import FolderBuilder, Record, lines, search
from wf_keras.discovery import some


class Cub200(FolderBuilder):
    """TFDS builder with the official splits `train` and `test`.

    A record has an `image` and its `path`, a `label`, an `id` and the bird's `box`.

    Args:
        folder: `CUB_200_2011`, or the folder that holds it.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    def _root(self) -> Path:
        if not (found := search(self._folder, "image_class_labels.txt")):
            raise FileNotFoundError(f"{self._folder} has no CUB_200_2011/image_class_labels.txt.")
        return found[0].parent

    def _info(self) -> tfds.core.DatasetInfo:
        classes = _numbered(self._root() / "classes.txt", str, "a name")
        features = {
            "id": tfds.features.Scalar(np.int32),
            "path": tfds.features.Text(),
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(names=[classes[n] for n in sorted(classes)]),
            "box": tfds.features.Tensor(
                shape=(4,), dtype=np.float32, doc="x, y, width and height in pixels"
            ),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Photos of 200 species of bird. For non-commercial research and education.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
            homepage="https://www.vision.caltech.edu/datasets/cub_200_2011/",
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        splits = read_photos(self._root())
        paths = (record["path"] for records in splits.values() for record in records)
        if missing := [path for path in paths if not Path(path).is_file()]:
            raise FileNotFoundError(f"Photos that images.txt lists are missing: {some(missing)}")
        return {name: self._generate_examples(records) for name, records in splits.items()}

    def _generate_examples(self, records: list[Record]) -> Iterator[tuple[int, Record]]:
        for record in records:
            yield record["id"], {**record, "image": record["path"]}


def read_photos(root: Path) -> dict[str, list[Record]]:
    """Joins the data set's lists into each split's records: `id`, `path`, `label` and `box`."""
    classes = _numbered(root / "classes.txt", str, "a name")
    columns: dict[str, tuple[str, Callable[[str], Any], str]] = {
        "path": ("images.txt", lambda name: str(root / "images" / name), "a path"),
        "label": ("image_class_labels.txt", lambda n: classes[int(n)], "a class's number"),
        "split": ("train_test_split.txt", {"0": "test", "1": "train"}.__getitem__, "0 or 1"),
        "box": ("bounding_boxes.txt", _box, "x, y, width and height"),
    }
    tables = {
        key: _numbered(root / name, parse, form) for key, (name, parse, form) in columns.items()
    }
    for key, table in tables.items():
        if absent := sorted(tables["path"].keys() - table.keys()):
            raise ValueError(f"{root / columns[key][0]} has no line for photos {some(absent)}.")
    splits: dict[str, list[Record]] = {}
    for number in tables["path"]:
        record = {"id": number, **{key: table[number] for key, table in tables.items()}}
        splits.setdefault(record.pop("split"), []).append(record)
    return splits


def _box(text: str) -> np.ndarray:
    return np.array(text.split(), "float32").reshape(4)


def _numbered[Value](path: Path, parse: Callable[[str], Value], expected: str) -> dict[int, Value]:
    """Reads lines that hold a number and a value."""
    values: dict[int, Value] = {}
    for number, line in lines(path):
        try:
            key, text = line.split(maxsplit=1)
            if int(key) in values:
                raise KeyError(key)
            values[int(key)] = parse(text)
        except ValueError, KeyError:
            raise ValueError(
                f"Line {number} of {path} must have a number of its own, a space and {expected}. "
                f"Received: {line!r}"
            ) from None
    return values
