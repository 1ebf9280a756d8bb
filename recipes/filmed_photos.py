"""CUB photos filmed by a simulated 346×260 event camera, and a frozen model's features of them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageOps

from wf_keras import events
from wf_keras.files import atomic_path

SENSOR = (260, 346)
_MARGIN = 16  # Pixels of photo beyond each side of the sensor, for the motion to bring into view.


def read_cub(folder: Path, split: str) -> tuple[list[Path], np.ndarray]:
    """Returns the photos and class numbers of the official `"train"` or `"test"` split."""
    names, labels, in_train = (
        np.loadtxt(folder / f"{table}.txt", str, usecols=1)
        for table in ("images", "image_class_labels", "train_test_split")
    )
    chosen = (in_train == "1") == (split == "train")
    return [folder / "images" / name for name in names[chosen]], labels[chosen].astype(int) - 1


@dataclasses.dataclass(frozen=True)
class Shot:
    """One 100 ms window of a photo, cropped to fill the sensor. See `events.simulate`."""

    photo: Path
    translation: tuple[float, float]
    rotation: float = 0.0

    @property
    def key(self) -> str:
        """Names the shot in a cache, and seeds its sensor's noise."""
        motion = " ".join(f"{value:.3f}" for value in (*self.translation, self.rotation))
        return hashlib.sha256(f"{self.photo.name} {motion}".encode()).hexdigest()[:16]

    def film(self) -> np.ndarray:
        """Returns an event batch of this one window."""
        return events.to_batch([self.record().events])

    def record(self, sensor: tuple[int, int] = SENSOR) -> events.Recording:
        height, width = sensor
        with Image.open(self.photo) as image:
            grey = ImageOps.fit(image.convert("L"), (width + 2 * _MARGIN, height + 2 * _MARGIN))
        return events.simulate(
            np.array(grey),
            self.translation,
            self.rotation,
            height=height,
            width=width,
            seed=int(self.key, 16),
        )


def features(models: Sequence[keras.Model], shots: Sequence[Shot], cache: Path) -> list[np.ndarray]:
    """Returns each model's outputs. They are kept in `cache` by the model's name, to resume."""

    def file(model: keras.Model, shot: Shot) -> Path:
        return cache / model.name / f"{shot.key}.npy"

    for shot in shots:
        if missing := [model for model in models if not file(model, shot).exists()]:
            window = shot.film()
            for model in missing:
                with atomic_path(file(model, shot)) as unfinished:
                    np.save(unfinished, model.predict_on_batch(window)[0])
    return [np.stack([np.load(file(model, shot)) for shot in shots]) for model in models]
