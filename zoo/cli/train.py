"""`wf-keras train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import zoo
from zoo.cli import options


def _schedule_option(help_text: str, **settings: Any) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Schedule", **settings)


def _video_option(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel=options.VIDEO)


def train(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The training folder. The same command resumes in it.")],
    model: Annotated[
        str | None,
        typer.Option(
            help="Start from another model: a preset, a .keras file, a training folder, "
            "EventResNet, WorldResNet18 or WorldResNet50."
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="The size of the picture that the model sees.", metavar="WIDTHxHEIGHT"),
    ] = None,
    clips: Annotated[
        int | None, typer.Option(help="The most clips or windows from one long example.")
    ] = None,
    flip: Annotated[
        bool, typer.Option("--flip", help="Add mirror images. Not for labels like left and right.")
    ] = False,
    validation: Annotated[
        float, typer.Option(help="The share to hold out, if the data has no validation split.")
    ] = 0.2,
    seed: Annotated[int, typer.Option(help="The same seed repeats a run exactly.")] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a finished or different run.")
    ] = False,
    epochs: Annotated[int | None, _schedule_option("By default 10, or 5 with --unfreeze.")] = None,
    batch_size: Annotated[
        int | None, _schedule_option("Over all devices. By default 64, or 8 with --unfreeze.")
    ] = None,
    learning_rate: Annotated[
        float | None, _schedule_option("By default 0.2 (SGD), or 3e-5 with --unfreeze (AdamW).")
    ] = None,
    unfreeze: Annotated[
        str,
        _schedule_option("Also train this many of the backbone's last layers.", metavar="N|all"),
    ] = "0",
    window: Annotated[
        float | None, options.event_option("Seconds in a window. By default, fitted to the data.")
    ] = None,
    motion: Annotated[
        Literal["keep", "tnt", "invariant"] | None,
        options.event_option("keep (default) sees the direction of motion; invariant ignores it."),
    ] = None,
    sensor: options.Sensor = None,
    columns: options.Columns = None,
    time_unit: options.TimeUnit = None,
    frames: Annotated[int | None, _video_option("Frames in a clip.")] = None,
    frame_rate: Annotated[float | None, _video_option("Frames a second.")] = None,
    gaze: options.Gaze = None,
    kind: options.Kind = None,
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
) -> None:
    """Train a classifier on your own event recordings, videos or photos."""
    if unfreeze != "all" and not unfreeze.isdecimal():
        raise ValueError(f"--unfreeze takes a number of layers, or all. Received: {unfreeze!r}")
    if out.resolve().is_relative_to(data.resolve()):
        raise ValueError(
            f"--out must be outside {data}, where it would be read as a class. Received: {out}"
        )
    settings = options.reading(sensor, columns, time_unit) | options.given(
        window=window, motion=motion, frames=frames, frame_rate=frame_rate, gaze=gaze
    )
    if size is not None:
        size = f"{size}x{size}" if size.isdecimal() else size
        settings["size"] = options.numbers("--size", size, "WIDTHxHEIGHT")[::-1]

    from wf_keras import datasets, training

    training.strategy()  # Workers must meet before anything else uses TensorFlow.
    examples = datasets.read_examples(
        data,
        kind=kind,
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
    )
    zoo.train(
        examples,
        out,
        model,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        unfreeze=unfreeze if unfreeze == "all" else int(unfreeze),
        validation=validation,
        clips=clips,
        flip=flip,
        seed=seed,
        overwrite=overwrite,
        **settings,
    )
    if training.is_chief():
        print(out / "model.keras")
