"""Olympic Sports (Niebles, Chen and Fei-Fei, 2010): 783 clips of 16 sports."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from wf_keras import video
from wf_keras.datasets.folder_builder import FolderBuilder, Record, lines, search


class OlympicSports(FolderBuilder):
    """TFDS builder with the splits `train` and `test`. A record has a `path` and a `label`.

    Args:
        folder: Holds `<class>/<clip>.seq`, and lists of clips in `train/<class>.txt` and
            `test/<class>.txt`, at most two folders down.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    def _info(self) -> tfds.core.DatasetInfo:
        labels = sorted({_sport(path.parent.name) for path in search(self._folder, "*/*.seq")})
        if not labels:
            raise FileNotFoundError(f"{self._folder} has no <class>/<clip>.seq files.")
        features = {
            "id": tfds.features.Text(),
            "path": tfds.features.Text(),
            "label": tfds.features.ClassLabel(names=labels),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Clips of athletes, from YouTube.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("path", "label"),
            homepage="http://vision.stanford.edu/Datasets/OlympicSports/",
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        files = defaultdict(list)
        for path in search(self._folder, "*/*.seq"):
            files[path.stem].append(path)
        lists = {name: search(self._folder, f"{name}/*.txt") for name in ("train", "test")}
        if not any(lists.values()):
            raise FileNotFoundError(f"{self._folder} has no train/<class>.txt or test folder.")
        return {n: self._generate_examples(found, files) for n, found in lists.items() if found}

    def _generate_examples(
        self, lists: list[Path], files: dict[str, list[Path]]
    ) -> Iterator[tuple[str, Record]]:
        for path in dict.fromkeys(path for each in lists for path in listed_clips(each, files)):
            video.duration(path)  # A truncated file fails now, and not in the middle of training.
            label = _sport(path.parent.name)
            name = f"{label}/{path.stem}"
            yield name, {"id": name, "path": str(path), "label": label}


def listed_clips(listing: Path, files: dict[str, list[Path]]) -> Iterator[Path]:
    """Finds a list's clips among `files`, by name. Lists and folders spell some sports apart."""
    for number, line in lines(listing):
        found = files.get(re.split(r"[/\\]", line)[-1].removesuffix(".seq"), [])
        if len(found) > 1:
            found = [p for p in found if _sport(p.parent.name) == _sport(listing.stem)] or found
        if len(found) != 1:
            raise ValueError(
                f"Line {number} of {listing} must name one .seq file, but {len(found)} have that "
                f"name. Received: {line!r}"
            )
        yield found[0]


def _sport(name: str) -> str:
    plain = re.sub(r"[\s-]+", "_", name.lower()).replace("platfrom", "platform")
    return re.sub("^(?=platform|springboard)", "diving_", plain)
