"""`wf-keras predict`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import zoo
from wf_keras.utils.terminal import escape_control_characters
from zoo.cli import messages, options
from zoo.cli.options import event_option

if TYPE_CHECKING:
    import keras

    from wf_keras.discovery import Kind
    from wf_keras.prediction import Moment, Prediction


def predict(
    model: options.Model,
    files: Annotated[
        list[str], typer.Argument(help="Recordings, videos, photos, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print each line as JSON.")] = False,
    gaze: options.Gaze = None,
    clips: options.Clips = None,
    kind: Annotated[
        Literal["video", "photo"] | None,
        typer.Option(
            help="Whether a folder of pictures is one clip or many photos.",
            rich_help_panel=options.VIDEO,
        ),
    ] = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="A line a window or clip.")] = False,
    sensor: options.Sensor = None,
    columns: options.Columns = None,
    time_unit: options.TimeUnit = None,
    window: Annotated[float | None, event_option("Seconds a window, if not the model's.")] = None,
    count: Annotated[int | None, event_option("Events a window, in place of a duration.")] = None,
    overlap: Annotated[
        float | None,
        typer.Option(help="The share that the next window, or clip of a timeline, repeats."),
    ] = None,
    region: Annotated[
        str | None, event_option("Classify only this part.", metavar="LEFT,TOP,WIDTH,HEIGHT")
    ] = None,
    max_events: Annotated[int | None, event_option("A cap on each window's events.")] = None,
    drop_hot_pixels: Annotated[bool, event_option("Remove pixels that fire on their own.")] = False,
) -> None:
    """Classify each file. A file that fails is reported, and the rest still run."""
    settings = options.reading(sensor, columns, time_unit) | options.given(
        clips=clips,
        duration_us=None if window is None else round(window * 1e6, 0),
        count=count,
        overlap=overlap,
        max_events=max_events,
        drop_hot_pixels=drop_hot_pixels,
    )
    if region is not None:
        left, top, width, height = options.numbers("--region", region, "LEFT,TOP,WIDTH,HEIGHT")
        settings["region"] = (top, left, height, width)
    if not any(Path(file).exists() for file in files):
        raise FileNotFoundError(f"There is no such file: {', '.join(files)}")
    classifier = zoo.load(model)

    from wf_keras.prediction import check_options

    check_options(classifier, gaze, settings, for_timeline=timeline)
    paths, failed = _expand(files, classifier, gaze, kind)
    if timeline:
        lines = _moment_lines(classifier, paths, gaze, settings, as_json)
    else:
        results = zoo.predict_each(classifier, paths, gaze, **settings)
        lines = (_file_line(*pair, as_json) for pair in zip(paths, results, strict=True))
    for line in lines:
        if isinstance(line, Exception):
            messages.fail(line)
            failed = True
        else:
            print(escape_control_characters(line), flush=True)
    raise typer.Exit(int(failed))


def _expand(
    names: list[str], classifier: keras.Model, gaze: str | None, asked: Kind | None
) -> tuple[list[str], bool]:
    """Puts each folder's files in its place. Also returns whether any folder failed."""
    from wf_keras import discovery, layers
    from wf_keras.layers.metadata import settings_of

    settings = settings_of(classifier)
    kind: Kind = "events"
    if isinstance(settings, layers.ClipSettings):
        takes_photos = settings.length == 1 or (gaze or settings.gaze) == "saccades"
        kind = asked or ("photo" if takes_photos else "video")
    elif asked:
        raise ValueError(f"'{classifier.name}' takes events. Received: --kind {asked}")
    paths, failed = [], False
    for name in names:
        try:
            found = [Path(name)]
            if Path(name).is_dir():
                found = discovery.find_files(Path(name), kind, all_frames=asked == "video")
            paths += [name if path == Path(name) else str(path) for path in found]
        except messages.USER_ERRORS as error:
            messages.fail(error)
            failed = True
    return paths, failed


def describe(prediction: Prediction | None) -> str:
    if prediction is None:
        return "no events"
    labels = (f"{label} ({prediction.scores[label]:.1%})" for label in prediction.labels)
    return (
        ", ".join(labels) or f"no label; nearest {prediction.label} ({prediction.probability:.1%})"
    )


def _verdict(prediction: Prediction | None) -> dict[str, Any]:
    extras = ("labels", "scores") if prediction and prediction.multi_label else ()
    return {name: getattr(prediction, name, None) for name in ("label", "probability", *extras)}


def _file_line(path: str, result: Prediction | Exception, as_json: bool) -> str | Exception:
    if isinstance(result, Exception):
        return result
    return (
        json.dumps({"path": path, **_verdict(result)}) if as_json else f"{path}: {describe(result)}"
    )


def _moment_lines(
    classifier: keras.Model,
    paths: list[str],
    gaze: str | None,
    settings: dict[str, Any],
    as_json: bool,
) -> Iterator[str | Exception]:
    for path in paths:
        try:
            for moment in zoo.timeline(classifier, path, gaze, **settings):
                yield _moment_line(path, moment, as_json)
        except (ValueError, OSError) as error:
            yield error


def _moment_line(path: str, moment: Moment, as_json: bool) -> str:
    if not as_json:
        return f"{path} {moment.start:.3f} to {moment.end:.3f} s: {describe(moment.prediction)}"
    span = options.given(start=moment.start, end=moment.end, events=moment.events)
    scores = moment.prediction and moment.prediction.scores
    return json.dumps({"path": path, **span, **_verdict(moment.prediction), "scores": scores})
