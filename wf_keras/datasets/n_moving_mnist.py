"""N-MOVING-MNIST (TNT, §5.1.1): each MNIST test digit, simulated in 30 directions."""

import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from wf_keras.events.batching import to_batch
from wf_keras.events.simulation import DIGIT_SENSOR, simulate_digit

DIRECTIONS = range(0, 360, 12)


def read_mnist(folder: str | os.PathLike[str], split: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns uint8 digits `(n, 28, 28)` and labels of `"train"` or `"test"`, from idx files."""
    prefixes = {"train": "train", "test": "t10k"}
    if split not in prefixes:
        raise ValueError(f"`split` must be one of {tuple(prefixes)}. Received: split={split!r}")
    return (
        _read_idx(Path(folder, f"{prefixes[split]}-images-idx3-ubyte"), rank=3),
        _read_idx(Path(folder, f"{prefixes[split]}-labels-idx1-ubyte"), rank=1),
    )


def _read_idx(path: Path, rank: int) -> np.ndarray:
    path = path if path.is_file() else path.with_suffix(".gz")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix else path.read_bytes()
        shape = np.frombuffer(data, ">u4", count=rank, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (EOFError, ValueError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole MNIST idx file: {error}") from error


def moving_digits(
    digits: Iterable[np.ndarray], labels: Iterable[int], seed: int = 0
) -> Iterator[dict[str, Any]]:
    """Yields the data set's examples without TFDS: each digit in each of `DIRECTIONS`.

    An example depends only on the seed, the digit's index and the direction, so the first digits
    of MNIST's test set give the same examples as they do in the whole data set.
    """
    for index, (digit, label) in enumerate(zip(digits, labels, strict=True)):
        for direction in DIRECTIONS:
            events = simulate_digit(digit, direction, seed=(seed, index, direction)).events
            yield {
                "events": to_batch([events])[0],
                "label": int(label),
                "direction": direction,
                "id": index,
            }


class NMovingMnist(tfds.core.GeneratorBasedBuilder):
    """TFDS builder with one split, `test`, of 300,000 windows (about 6 GB).

    Args:
        mnist_dir: The folder with MNIST's `t10k-*` idx files. Only preparing the data needs it.
        **kwargs: As for any TFDS builder, such as `data_dir`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, mnist_dir: str | os.PathLike[str] | None = None, **kwargs: Any) -> None:
        self._mnist_dir = mnist_dir
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "events": tfds.features.Tensor(
                shape=(None, 4), dtype=np.float32, encoding="bytes", doc="x, y, t in µs, and p"
            ),
            "label": tfds.features.ClassLabel(num_classes=10),
            "direction": tfds.features.Scalar(np.int32, doc="Degrees clockwise from rightwards"),
            "id": tfds.features.Scalar(np.int32, doc="Index in MNIST's test set"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"MNIST test digits moving across a {DIGIT_SENSOR}×{DIGIT_SENSOR} event "
            "camera in 30 directions, 12° apart, at N-MNIST's speed. Simulated.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("events", "label"),
            homepage="https://arxiv.org/abs/1902.06820",
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        if self._mnist_dir is None:
            raise ValueError("Preparing N-MOVING-MNIST needs MNIST. Received: mnist_dir=None")
        return {"test": self._generate_examples(*read_mnist(self._mnist_dir, "test"))}

    def _generate_examples(
        self, digits: np.ndarray, labels: np.ndarray
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        yield from enumerate(moving_digits(digits, labels))
