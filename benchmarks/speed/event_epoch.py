"""An epoch of the event baseline from N-MNIST's files, against tonic with a PyTorch `DataLoader`.

Each file is one example. Both sides shuffle, build volumes of 9 bins, and train the same network
with Adam. Neither keeps examples in memory: each epoch reads them from disk.

- wf-keras follows docs/event_data.md. Its first call includes `datasets.prepare`, which copies the
  events to TFRecord files. Every epoch reads those, and builds the volumes anew.
- tonic reads the .bin files and builds the volumes, in the main process or in workers. Or it keeps
  the finished volumes in its `DiskCachedDataset`, which its first call fills.

`python -m benchmarks.speed.event_epoch` times the network alone, on finished volumes in memory,
which bounds what any faster reading could gain.
"""

import functools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.races import Race, Work, measure

_BATCH_SIZE = 64
_FILES = 1000
_SIDE, _BINS = 34, 9


def races(data: Path | None, scratch: Path) -> Iterator[Race]:
    folder = scratch / "nmnist"
    _copy_recordings(data, folder / "Train")
    tonic = functools.partial(_tonic, folder)
    yield Race(
        f"An epoch of the event baseline, {_FILES:,} files",
        functools.partial(_ours, folder, scratch / "prepared"),
        {
            "tonic, no workers": functools.partial(tonic, 0),
            "tonic, 2 workers": functools.partial(tonic, 2),
            "tonic, disk cache": functools.partial(tonic, 0, scratch / "volumes"),
        },
        goal=2,
        agree=None,  # The volumes' bins differ, and so do the random numbers.
    )


def _copy_recordings(data: Path | None, folder: Path) -> None:
    """Without N-MNIST, the ten sample recordings are repeated."""
    import zoo

    found = [(path.parent.name, path) for path in data.glob("nmnist/Train/*/*.bin")] if data else []
    found.sort(key=lambda each: each[1].name)
    found = found or [(str(digit), Path(zoo.sample(f"digit_{digit}.bin"))) for digit in range(10)]
    for number in range(_FILES):
        label, path = found[number % len(found)]
        (folder / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / label / f"{number}.bin")


def _ours(folder: Path, cache: Path) -> Work:
    import zoo
    from wf_keras import datasets

    model = zoo.EventBaseline(weights=None)
    model.compile("adam", "sparse_categorical_crossentropy")

    @functools.cache
    def batches() -> Any:
        recordings = datasets.prepare(datasets.NMnist, folder, cache).as_dataset("train")
        return datasets.event_batches(recordings.shuffle(_FILES), _BATCH_SIZE)

    return lambda: model.fit(batches(), shuffle=False, verbose=0).history["loss"]


class _Recordings:
    """As `tonic.datasets.NMNIST`, which refuses a part of the data set."""

    def __init__(self, folder: Path) -> None:
        import tonic

        self.paths = sorted(folder.glob("Train/*/*.bin"))
        self.read = functools.partial(tonic.io.read_mnist_file, dtype=tonic.datasets.NMNIST.dtype)
        self.transform = tonic.transforms.ToVoxelGrid(tonic.datasets.NMNIST.sensor_size, _BINS)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        path = self.paths[index]
        return self.transform(self.read(str(path)))[:, 0].astype("float32"), int(path.parent.name)


def _tonic(folder: Path, workers: int, cache: Path | None = None) -> Work:
    import tonic

    examples = _Recordings(folder)
    if cache:
        return _torch_epoch(tonic.DiskCachedDataset(examples, str(cache), compress=False), workers)
    return _torch_epoch(examples, workers)


def _torch_epoch(examples: Any, workers: int) -> Work:
    import torch
    from torch import nn

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loader = torch.utils.data.DataLoader(
        examples,
        _BATCH_SIZE,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
    )
    network = nn.Sequential(
        nn.Conv2d(_BINS, 32, 5, stride=2, padding=2),
        nn.ReLU(inplace=True),
        nn.AvgPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(1024, 1024),
        nn.ReLU(inplace=True),
        nn.Dropout(0.5),
        nn.Linear(1024, 10),
    ).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def epoch() -> float:
        for volumes, labels in loader:
            volumes = volumes.to(device, non_blocking=True)
            volumes = nn.functional.layer_norm(volumes, volumes.shape[1:], eps=1e-6)
            logits = network(volumes.contiguous(memory_format=torch.channels_last))
            loss = nn.functional.cross_entropy(logits, labels.to(device, non_blocking=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    return epoch


def _volumes() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    volumes = rng.standard_normal((_FILES, _SIDE, _SIDE, _BINS), "float32")
    return volumes, rng.integers(10, size=_FILES)


def _keras_alone() -> Work:
    import keras

    import zoo

    model = zoo.EventBaseline(weights=None)
    network = keras.Model(model.get_layer("volume").output, model.output)
    network.compile("adam", "sparse_categorical_crossentropy")
    volumes = _volumes()

    def epoch() -> None:
        for first in range(0, _FILES, _BATCH_SIZE):
            network.train_on_batch(*(each[first : first + _BATCH_SIZE] for each in volumes))

    return epoch


def _torch_alone() -> Work:
    volumes, labels = _volumes()
    return _torch_epoch([*zip(volumes.transpose(0, 3, 1, 2).copy(), labels, strict=True)], 0)


if __name__ == "__main__":
    for name, result in measure({"Keras": _keras_alone, "PyTorch": _torch_alone}, 7).items():
        print(f"{name}, the network alone: {result.warm * 1e3:.0f} ms")
