"""`wf-keras list` and `wf-keras export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import zoo
from zoo.cli import options
from zoo.presets import PRESETS


def list_presets() -> None:
    """List the pretrained models."""
    for name, preset in PRESETS.items():
        typer.secho(name, bold=True)
        typer.echo(f"    {preset.description}.\n    {preset.score}.")


def _fixed(help_text: str, **settings: Any) -> Any:
    return typer.Option(
        help=help_text, rich_help_panel="Fixed sizes, for ONNX or LiteRT", **settings
    )


def export(
    model: options.Model,
    out: Annotated[Path, typer.Argument(help="A new file, or for a SavedModel a new directory.")],
    format: Annotated[
        Literal["savedmodel", "onnx", "litert"] | None,
        typer.Option(help="By default, ONNX for .onnx, LiteRT for .tflite, else a SavedModel."),
    ] = None,
    batch_size: Annotated[int | None, _fixed("Rows in a batch.", min=1)] = None,
    event_count: Annotated[int | None, _fixed("Events in a window, with padding.", min=1)] = None,
    clip_length: Annotated[int | None, _fixed("Frames in each video.", min=1)] = None,
    frame_size: Annotated[str | None, _fixed("The frames' size.", metavar="WIDTHxHEIGHT")] = None,
) -> None:
    """Write a model that takes raw events or frames, and check it against the Keras model."""
    size = frame_size and options.numbers("--frame-size", frame_size, "WIDTHxHEIGHT")[::-1]
    loaded = zoo.load(model)
    written = zoo.export(
        loaded,
        out,
        format,
        batch_size=batch_size,
        event_count=event_count,
        clip_length=clip_length,
        frame_size=size,
    )
    print(f"Wrote {out}")
    for name, shape in written.inputs.items():
        print(f"It takes {name} of shape ({', '.join(str(size or 'any') for size in shape)}).")
    print(f"Its probabilities were within {written.difference:.1e} of the Keras model's.")
