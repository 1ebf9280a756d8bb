"""What the two JHMDB studies share: cached features, and a head for each row and split."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from recipes import ridge
from recipes.jhmdb_data import SPLITS, Entry, shake
from wf_keras import datasets, video
from wf_keras.datasets.cache import source_digest
from wf_keras.training import progress
from wf_keras.training.frozen_features import fingerprint

Rows = dict[str, np.ndarray]
Describe = Callable[[video.Clip, np.ndarray], Rows]
"""Given a clip and its person boxes, returns the features of each row of a table."""


class Network:
    """A pooled `WorldActions` that can look at one clip under several transforms, cheaply."""

    def __init__(self, model: keras.Model) -> None:
        self.model, tokens = model, model.get_layer("tokens").output
        self._backbone = keras.Model(model.input["frames"], tokens)
        self._pooling = keras.Model(
            [model.input["frames"], tokens, model.input["transforms"]], model.output
        )

    def __call__(self, frames: np.ndarray, *transforms: np.ndarray) -> list[np.ndarray]:
        clip = frames[None].astype("float32")
        tokens = self._backbone.predict_on_batch(clip)
        batches = ([clip, tokens, each[None].astype("float32")] for each in transforms)
        return [self._pooling.predict_on_batch(batch)[0] for batch in batches]


@dataclasses.dataclass
class Study:
    """Every clip's features as filmed, and every test clip's when shaken."""

    entries: list[Entry]
    filmed: dict[int, Rows]
    shaken: dict[int, Rows]

    @classmethod
    def run(cls, entries: list[Entry], network: Network, describe: Describe, out: Path) -> Study:
        cache = datasets.Cache(out / "cache")
        key = {"study": describe.__name__, "network": fingerprint(network.model)}
        key["code"] = source_digest("ops/*.py", "layers/*.py", "video/*.py", "preprocessing.py")
        study = cls(entries, {}, {})
        jobs = [(e, False) for e in entries] + [(e, True) for e in entries if e.test_splits]
        counter = progress.Counter("Features:", len(jobs))

        def features(entry: Entry, shaken: bool) -> Rows:
            def compute() -> Rows:
                footage = video.read(entry.path), entry.boxes
                return describe(*(shake(*footage, entry.number) if shaken else footage))

            settings = {**key, "boxes": entry.boxes, "shake": entry.number if shaken else None}
            return cache.get(entry.path, settings, compute)

        for done, (entry, shaken) in enumerate(jobs, start=1):
            (study.shaken if shaken else study.filmed)[entry.number] = features(entry, shaken)
            counter.show(done)
        return study

    @property
    def labels(self) -> list[str]:
        return sorted({entry.label for entry in self.entries})

    def head(self, row: str, split: int) -> list[np.ndarray]:
        """Trains on a split's training clips, as filmed."""
        train = [entry for entry in self.entries if split not in entry.test_splits]
        x = np.stack([self.filmed[entry.number][row] for entry in train])
        return ridge.fit(x, self._targets(train), np.array([entry.group for entry in train]))

    def scores(self, row: str) -> np.ndarray:
        """Returns top-1 by split, by filmed or shaken, and by all, static or moving camera."""
        scores = []
        for split in SPLITS:
            kernel, bias = self.head(row, split)
            test = [entry for entry in self.entries if split in entry.test_splits]
            moving = np.array([entry.moving_camera for entry in test])
            for features in (self.filmed, self.shaken):
                x = np.stack([features[entry.number][row] for entry in test])
                right = np.argmax(x @ kernel + bias, axis=1) == self._targets(test)
                scores.append([right.mean(), right[~moving].mean(), right[moving].mean()])
        return np.reshape(scores, (len(SPLITS), 2, 3))

    def _targets(self, entries: list[Entry]) -> np.ndarray:
        return np.searchsorted(self.labels, [entry.label for entry in entries])


def spread(scores: np.ndarray) -> str:
    """Writes the mean and standard deviation over splits."""
    return f"{scores.mean():.3f} ± {scores.std(ddof=1):.3f}"
