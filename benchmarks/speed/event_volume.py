"""`EventVolume` against tonic's and evlib's voxel grids.

Each library starts from its own form of events in memory, and ends with dense arrays. A second row
also counts `events.to_batch`, so that we start from the structured arrays that tonic takes.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.speed.races import Race, Work

_BINS = 9
_DURATION = 100_000


class Load(NamedTuple):
    """Windows of events that are spread evenly over a sensor."""

    windows: int
    events: int
    height: int
    width: int

    def make(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        shape = (self.windows, self.events)
        windows = np.empty(shape, [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")])
        windows["x"], windows["y"] = (
            rng.integers(n, size=shape) for n in (self.width, self.height)
        )
        windows["t"] = np.sort(rng.integers(_DURATION, size=shape))
        windows["p"] = rng.choice([-1, 1], shape)
        return list(windows)


def races(data: Path | None, scratch: Path) -> Iterator[Race]:
    for load in (Load(128, 2_000, 34, 34), Load(2, 1_000_000, 720, 1280)):
        for work, packing in (("`EventVolume`", False), ("`to_batch` and `EventVolume`", True)):
            yield Race(
                f"{work}, {load.windows} × {load.events:,} events at {load.width}×{load.height}",
                functools.partial(_ours, load, packing),
                {
                    "tonic": functools.partial(_tonic, load),
                    "evlib": functools.partial(_evlib, load),
                },
                goal=2,
                agree=functools.partial(_agree, load),
            )


def _ours(load: Load, packing: bool) -> Work:
    import keras

    from wf_keras import events, layers

    windows = load.make()
    batch = None if packing else events.to_batch(windows)
    layer = layers.EventVolume(load.height, load.width)

    def work() -> Any:
        volume = layer(events.to_batch(windows) if batch is None else batch)
        keras.ops.convert_to_numpy(volume[:1, :1, :1])  # Waits for a GPU.
        return volume

    return work


def _tonic(load: Load) -> Work:
    import tonic

    windows = load.make()
    transform = tonic.transforms.ToVoxelGrid((load.width, load.height, 2), _BINS)
    return lambda: [transform(window) for window in windows]


def _evlib(load: Load) -> Work:
    import polars
    from evlib.representations import create_voxel_grid, densify_voxel_grid

    size = (load.height, load.width)
    tables = [
        polars.DataFrame({"x": each["x"], "y": each["y"], "t": each["t"], "polarity": each["p"]})
        for each in load.make()
    ]
    return lambda: [
        densify_voxel_grid(create_voxel_grid(table, *size, _BINS), _BINS, *size) for table in tables
    ]


def _agree(load: Load, ours: Any, grids: list[np.ndarray]) -> bool:
    """Compares each pixel's weight and its first moment in time, which the binning keeps.

    The peers scale time to [0, B] and not [0, B − 1], and drop the weight that reaches bin B. So
    that weight is put back, as what the pixel's events add up to less what the peer kept.
    """
    size = (load.height, load.width)
    for window, volume, grid in zip(load.make(), np.asarray(ours), grids, strict=True):
        pixels = np.ravel_multi_index((window["y"], window["x"]), size)
        total = np.bincount(pixels, window["p"], np.prod(size)).reshape(size)
        theirs = np.concatenate([grid[:, 0], total - grid.sum(axis=0)])
        moment = np.tensordot(np.linspace(0, 1, _BINS + 1), theirs, 1)
        expected = (total, moment)
        found = (volume.sum(axis=-1), volume @ np.linspace(0, 1, _BINS))
        if not np.allclose(found, expected, atol=1e-4):
            return False
    return True
