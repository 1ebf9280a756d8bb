"""`events.read` and `video.read` against the libraries that read the same files.

Peers return their own layout, unchecked. `events.read` also checks the events, finds their extent
and order, and packs them. A library that refuses or misreads a format's real file is left out.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import av
import faery
import h5py
import hdf5plugin
import numpy as np

from benchmarks.speed import event_peers
from benchmarks.speed.races import Race, Work
from wf_keras import events, video

WITHIN_10_PERCENT = 1 / 1.1

_MODULES = {"arrow": "pyarrow.csv", "evutils": "evutils.io", "tonic": "tonic.io"}
_REAL_FILES = {
    "davis346.aedat4": ("AEDAT 4", "dv_processing", "aedat", "faery"),
    "davis240.aedat": ("AEDAT 2", "eventcv"),
    "gen3_evt2.raw": ("EVT2", "evutils", "expelliarmus", "evlib"),
    "gen4_evt3.raw": ("EVT3", "evutils", "evt3"),
    "ncars.dat": ("DAT", "evutils", "expelliarmus"),
    "dvs.es": ("Event Stream", "faery"),
    "ncaltech101.bin": ("N-Caltech101", "tonic"),
    "slider_depth.txt": ("text", "polars", "arrow"),
}
_MADE_FILES = {
    "made.raw": ("EVT2", "evutils", "expelliarmus"),
    "made.dat": ("DAT", "evutils", "expelliarmus"),
    "made.h5": ("DSEC's HDF5", "h5py"),
    "made.npy": ("npy", "numpy"),
}
_MADE_EVENTS = 5_000_000
_VIDEOS = [("MP4", ".mp4", 240, 320), ("MP4", ".mp4", 1080, 1920), ("MPEG-TS", ".ts", 1080, 1920)]
_VIDEO_SECONDS = 2


def races(data: Path | None, scratch: Path) -> Iterator[Race]:
    from benchmarks import made_files

    if data:
        for name, (kind, *peers) in _REAL_FILES.items():
            yield _event_race(data / "event_files" / name, kind, "real", peers)
    _write_events(scratch)
    for name, (kind, *peers) in _MADE_FILES.items():
        yield _event_race(scratch / name, kind, "made", peers)
    for kind, suffix, height, width in _VIDEOS:
        path = made_files.write_video(scratch / f"{height}{suffix}", _VIDEO_SECONDS, height, width)
        shape = (_VIDEO_SECONDS * made_files.RATE, height, width, 3)
        yield Race(
            f"Decode H.264 in {kind}, {shape[0]} frames of {width}×{height}",
            functools.partial(_bound, _our_frames, path),
            {
                "PyAV, stacking": functools.partial(_bound, _stacked, path),
                "PyAV, filling": functools.partial(_bound, _filled, path, shape),
            },
            WITHIN_10_PERCENT,
            np.array_equal,
        )


def _event_race(path: Path, kind: str, origin: str, peers: list[str]) -> Race:
    return Race(
        f"Read {kind}, {len(_our_events(path)):,} {origin} events",
        functools.partial(_bound, _our_events, path),
        {name: functools.partial(_event_peer, name, path) for name in peers},
        WITHIN_10_PERCENT,
        _same_events,
        turns=5,
    )


def _bound(function: Callable[..., Any], *arguments: Any) -> Work:
    return functools.partial(function, *arguments)


def _event_peer(name: str, path: Path) -> Work:
    library = importlib.import_module(_MODULES.get(name, name))
    return _bound(getattr(event_peers, name), library, str(path))


def _our_events(path: Path) -> np.ndarray:
    return events.read(path).events


def _same_events(ours: np.ndarray, theirs: Any) -> bool:
    """Libraries differ on the direction of x and y, and on how they write time and polarity."""

    def column(*names: str) -> np.ndarray:
        for name in names[:-1]:
            with contextlib.suppress(Exception):  # Each kind of table has its own error.
                return np.asarray(theirs[name])
        return np.asarray(theirs[names[-1]])

    t = column("t", "timestamp")
    t = (np.rint(t * 1e6) if t.dtype.kind == "f" else t).astype(np.int64)
    order = np.argsort(t, kind="stable")
    pixels = ((ours[name], column(name)[order].astype(np.int16)) for name in "xy")
    return (
        np.array_equal(t[order], ours["t"])
        and np.array_equal(column("p", "on", "polarity")[order] > 0, ours["p"] > 0)
        and all(np.array_equal(a, b) or not np.ptp(a + b) for a, b in pixels)
    )


def _write_events(folder: Path) -> None:
    """Half a second of random events at 1280×720, in each of `_MADE_FILES`."""
    random = np.random.default_rng(0)
    made = np.zeros(_MADE_EVENTS, faery.EVENTS_DTYPE)
    for name, limit in {"x": 1280, "y": 720, "on": 2, "t": 500_000}.items():
        made[name] = random.integers(0, limit, len(made))
    made["t"] = np.sort(made["t"])
    source = faery.events_stream_from_array(made, (1280, 720))
    source.to_file(folder / "made.raw", version="evt2", zero_t0=False)
    source.to_file(folder / "made.dat", zero_t0=False)
    np.save(folder / "made.npy", _our_events(folder / "made.dat"))
    with h5py.File(folder / "made.h5", "w") as file:
        for name, dtype in {"x": "u2", "y": "u2", "t": "u4", "p": "u1"}.items():
            column = made[name].astype(dtype)
            file.create_dataset(f"events/{name}", data=column, **hdf5plugin.Blosc("zstd"))
        file["t_offset"] = 0


def _our_frames(path: Path) -> np.ndarray:
    return video.read(path).frames


def _bare_frames(path: Path) -> Iterator[np.ndarray]:
    reformatter = av.video.reformatter.VideoReformatter()
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        for frame in container.decode(stream):
            yield reformatter.reformat(frame, format="rgb24").to_ndarray()


def _stacked(path: Path) -> np.ndarray:
    return np.stack(list(_bare_frames(path)))


def _filled(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    frames = np.empty(shape, np.uint8)
    for index, frame in enumerate(_bare_frames(path)):
        frames[index] = frame
    return frames
