"""What the TFDS builders of local folders share."""

import os
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from wf_keras.datasets.manifest_tables import read_text

Record = dict[str, Any]


class FolderBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Reads a data set from a folder, and downloads nothing."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: str | os.PathLike[str], **kwargs: Any) -> None:
        self._folder = Path(folder).absolute()
        super().__init__(**kwargs)


def search(folder: Path, pattern: str) -> list[Path]:
    """Returns matches in a folder and two levels below, where archives unpack, nearest first."""
    found = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + pattern)))
    return [path for path in found if not any(p[0] == "." for p in path.relative_to(folder).parts)]


def lines(path: Path) -> list[tuple[int, str]]:
    """Returns the lines of a text file that are not blank, with their numbers."""
    numbered = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    if not (filled := [(number, line) for number, line in numbered if line]):
        raise ValueError(f"{path} is empty.")
    return filled
