"""An epoch of `model.fit` through the documented pipelines, against the same on tensors in memory.

The pipelines also shuffle, pad and may augment, which the peer is spared. The first epoch fills the
cache of camera motion.
"""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from benchmarks.made_files import write_digits
from benchmarks.speed.races import Race, Work

_RECORDINGS, _WINDOWS_A_BATCH = 1000, 64
_CLIPS, _CLIPS_A_BATCH = 6, 2


def races(data: Path | None, scratch: Path) -> Iterator[Race]:
    def race(work: str, pipeline: Callable[..., Any], *arguments: Any) -> Race:
        fit = functools.partial(_epoch, functools.partial(pipeline, *arguments, scratch))
        ours, peer = (functools.partial(fit, in_memory) for in_memory in (False, True))
        return Race(f"`fit` {work}", ours, {"Batches in memory": peer}, 1 / 1.1, None, turns=5)

    nmnist = (data or scratch) / "nmnist"
    if data is None:
        write_digits(nmnist, _RECORDINGS)
    work = f"of `TNT` on {_RECORDINGS:,} prepared recordings"
    yield race(work, _events, nmnist, False)
    yield race(f"{work}, augmented", _events, nmnist, True)

    videos = [zoo.sample("stairs.mp4"), zoo.sample("push.mp4")] * _CLIPS
    if data:
        videos = sorted((data / "jhmdb").rglob("*.mp4"))
        videos = videos[:: len(videos) // _CLIPS]
    yield race(f"of a top on `WorldActions` on {_CLIPS} videos", _clips, videos[:_CLIPS])


def _events(folder: Path, augmented: bool, scratch: Path) -> tuple[Any, Any]:
    from wf_keras import datasets

    builder = datasets.prepare(datasets.NMnist, folder, cache_dir=scratch / "prepared")
    windows = datasets.split_saccades(builder.as_dataset(f"train[:{_RECORDINGS}]")).shuffle(1000)
    augmentation = (
        datasets.EventAugmentation(34, 34, translation=2, drop=0.2) if augmented else None
    )
    batches = datasets.event_batches(windows, _WINDOWS_A_BATCH, augmentation, seed=0)
    return zoo.TNT(weights=None), batches


def _clips(paths: list[Path], scratch: Path) -> tuple[Any, Any]:
    from wf_keras import datasets

    backbone = zoo.WorldActions(include_top=False, weights=None, pooling="avg")
    backbone.trainable = False
    model, labels = zoo.with_new_head(backbone, 2), np.arange(len(paths)) % 2
    cache = datasets.Cache(scratch / "cache")
    clips = datasets.clip_dataset(model, paths, labels, training=True, seed=0, cache=cache)
    return model, clips.batch(_CLIPS_A_BATCH)


def _epoch(pipeline: Callable[[], tuple[Any, Any]], in_memory: bool) -> Work:
    model, batches = pipeline()
    model.compile("adam", "sparse_categorical_crossentropy")
    batches = batches.cache() if in_memory else batches
    return lambda: model.fit(batches, shuffle=False, verbose=0).history
