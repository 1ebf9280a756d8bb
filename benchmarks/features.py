"""Times each feature on a usual input, and on ten times as much.

    python -m benchmarks.features [--match TEXT...] [--export PRESET]

Each row has a process of its own, which has imported Keras. It runs the usual input twice, and then
the tenfold one once, so that any new compilation counts. Every run starts with an empty cache. The
memory is how much higher that run peaks. It needs psutil, and the `onnx` and `litert` extras.
"""

import argparse
import contextlib
import functools
import io
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import keras
import psutil

import zoo
from benchmarks import made_files
from benchmarks.speed.__main__ import duration
from benchmarks.speed.races import Work
from wf_keras import conversion, datasets, video
from wf_keras.export import litert, onnx, saved_model
from zoo.cli import demo, show

Feature = Callable[[Path, int], Work]
"""Makes an input in an empty folder, untimed, and returns the work to do on it."""

_EVENTS, _VIDEO = demo.EVENT_MODEL, demo.VIDEO_MODEL
_FORMATS = {"savedmodel": saved_model, "onnx": onnx, "litert": litert}
_model = functools.cache(zoo.load)


def _command(*words: Any) -> Work:
    command = [sys.executable, "-m", "zoo", *words]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _predict(folder: Path, count: int) -> Work:
    model, paths = _model(_VIDEO), made_files.write_videos(folder, count)
    return lambda: [*zoo.predict_each(model, paths)]


def _evaluate(folder: Path, count: int) -> Work:
    made_files.write_digits(folder, count)
    return functools.partial(zoo.evaluate, _model(_EVENTS), folder / "Train")


def _long_recording(folder: Path, seconds: int) -> Work:
    path = made_files.write_recording(folder / "long.npy", seconds)
    return functools.partial(zoo.predict, _model(_EVENTS), path)


def _timeline(folder: Path, seconds: int) -> Work:
    model, path = _model(_VIDEO), made_files.write_video(folder / "a.mp4", seconds, 720, 1280)
    return lambda: [*zoo.timeline(model, path)]


def _middle_clip(folder: Path, minutes: int) -> Work:
    path = made_files.write_video(folder / "long.mp4", 60 * minutes, 2160, 3840)
    return lambda: video.read(path, frame_rate=30, length=64, position=0.5, max_side=640)


def _train(write: Callable[..., list[Path]], folder: Path, count: int, **options: Any) -> Work:
    classes = write(folder / "data", count)[0].parents[1]
    return lambda: zoo.train(classes, folder / "run", epochs=2, **options)


def _show(folder: Path, seconds: int) -> Work:
    path = made_files.write_video(folder / "a.mp4", seconds, 360, 640)
    return lambda: show.show_video(path, folder / "picture.png", end=seconds)


def _gaze(kind: str, _: Path, count: int) -> Work:
    clip = made_files.panning(count, 360, 640)
    options: Any = {"boxes": [[213, 120, 107, 60]] * count} if "pursuit" in kind else {}
    return lambda: video.gaze(clip, kind, count=count, **options)


def _convert(_: Path, blocks: int) -> Work:
    x = clip = keras.Input((16, 56, 56, 16))
    for _block in range(blocks):
        x = x + keras.layers.BatchNormalization()(keras.layers.Conv3D(16, 3, padding="same")(x))
    return functools.partial(conversion.to_world, keras.Model(clip, x))


def _prepare_digits(folder: Path, count: int) -> Work:
    made_files.write_digits(folder / "data", count)
    return lambda: datasets.prepare(datasets.NMnist, folder / "data", folder / "prepared")


def _first_epoch(folder: Path, count: int) -> Work:
    paths = made_files.write_videos(folder, count)
    return lambda: sum(1 for _ in datasets.clip_dataset(_model(_VIDEO), paths, training=True))


_digits, _videos, _with = made_files.write_digits, made_files.write_videos, functools.partial
# Each has the usual size of its input, or 0 if it has none.
FEATURES: dict[str, tuple[Feature, int]] = {
    "`wf-keras --help`": (lambda *_: _command("--help"), 0),
    "`wf-keras list`": (lambda *_: _command("list"), 0),
    "`wf-keras predict`, a recording": (
        lambda *_: _command("predict", _EVENTS, zoo.sample("digit_3.bin")),
        0,
    ),
    f"Load `{_EVENTS}`": (lambda *_: _with(zoo.load, _EVENTS), 0),
    f"Load `{_VIDEO}`": (lambda *_: _with(zoo.load, _VIDEO), 0),
    "Evaluate {} recordings": (_evaluate, 50),
    "Predict {} s of events": (_long_recording, 15),
    "Predict {} videos, each of another size": (_predict, 2),
    "Timeline of {} s of 720p": (_timeline, 2),
    "Read 64 frames from {} minutes of 4K": (_middle_clip, 6),
    "Train 2 epochs on {} recordings": (_with(_train, _digits), 20),
    "Train 2 epochs on {} videos, at 126×98": (_with(_train, _videos, size=(98, 126)), 4),
    "Show {} s of video": (_show, 1),
    **{f"Gaze `{kind}`, {{}} frames of 640×360": (_with(_gaze, kind), 32) for kind in video.GAZES},
    "Convert {} residual blocks": (_convert, 10),
    "Prepare {} recordings": (_prepare_digits, 200),
    "First epoch of clips from {} videos": (_first_epoch, 4),
}


def _feature_row(name: str, scratch: Path) -> list[str]:
    feature, usual = FEATURES[name]
    sizes = (usual, usual, 10 * usual) if usual else (0, 0)
    folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in sizes]
    runs = []
    for folder, work in zip(folders, [*map(feature, folders, sizes, strict=True)], strict=True):
        os.environ["WF_KERAS_CACHE"] = str(folder / "cache")
        runs.append(_watched(work))
    cells = [name.format(usual), *(duration(seconds) for seconds, _ in runs)]
    if not usual:
        return [*cells, "", "", ""]
    (warm, memory), (tenfold, more_memory) = runs[1:]
    return [*cells, f"{tenfold / warm:.1f}×", f"{(more_memory - memory) / 1e6:+,.0f} MB"]


def _export_row(preset: str, format: str, scratch: Path) -> list[str]:
    """Both models start from raw input: three windows, or a clip at the model's frame rate."""
    model, path = _model(preset), scratch / "export"
    exporting, _ = _watched(lambda: zoo.export(model, path, format))
    served = _FORMATS[format].load(path)
    if preset == _EVENTS:
        inputs = {"events": zoo.preprocess(model, zoo.sample("digit_3.bin"))}
        calls = [lambda: served(inputs), lambda: model.predict_on_batch(inputs["events"])]
    else:
        source = video.read(zoo.sample("stairs.mp4"), frame_rate=15, length=20)
        calls = [
            lambda: served({"frames": source.frames[None]}),
            lambda: zoo.predict(model, source),
        ]
    warm = [statistics.median(_watched(call)[0] for _ in range(5)) for call in calls]
    return [f"`{preset}` to {format}", *map(duration, [exporting, *warm])]


def _watched(work: Work) -> tuple[float, int]:
    """Returns the seconds that work takes, and the process's peak memory meanwhile."""
    process, finished = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.02):
            readings.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    work()
    finished.set()
    return time.perf_counter() - start, max(readings)


def _silently(row: Callable[..., list[str]], *arguments: str) -> list[str]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        return row(*arguments, Path(scratch))


def _print_table(headings: list[str], row: Callable[..., list[str]], cases: list[Any]) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["keras", "wf_keras.datasets", "wf_keras.export"])
    print(f"\n| {' | '.join(headings)} |\n{'| --- ' * len(headings)}|")
    for case in cases:
        with ProcessPoolExecutor(1, context) as process:
            print(f"| {' | '.join(process.submit(_silently, row, *case).result())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", nargs="+", default=[""], help="Runs only rows with such text.")
    parser.add_argument("--export", default=_EVENTS, choices=(_EVENTS, _VIDEO))
    arguments = parser.parse_args()

    def matching(cases: list[Any]) -> list[Any]:
        return [
            case for case in cases if any(text in " to ".join(case) for text in arguments.match)
        ]

    headings = ["Feature", "First call", "Warm", "Tenfold", "Growth", "Memory"]
    _print_table(headings, _feature_row, matching([[name] for name in FEATURES]))
    exports = [[arguments.export, format] for format in _FORMATS]
    _print_table(["Export", "Exporting", "A call", "In Keras"], _export_row, matching(exports))


if __name__ == "__main__":
    main()
