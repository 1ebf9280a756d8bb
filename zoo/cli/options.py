"""Arguments that several subcommands take."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from wf_keras.gaze_names import GazeName

DATA, EVENTS, VIDEO = "Folders and manifests", "Event recordings", "Video"


def event_option(help_text: str, **settings: Any) -> Any:
    return typer.Option(help=help_text, rich_help_panel=EVENTS, **settings)


def _column_option(role: str) -> Any:
    return typer.Option(help=f"The manifest's column of {role}s.", rich_help_panel=DATA)


Data = Annotated[Path, typer.Argument(help="A folder of class folders, or a CSV manifest.")]
Kind = Annotated[
    Literal["events", "video", "photo"] | None,
    typer.Option(help="What the data is, if its files leave a doubt.", rich_help_panel=DATA),
]
PathColumn = Annotated[str | None, _column_option("path")]
LabelColumn = Annotated[str | None, _column_option("label")]
SplitColumn = Annotated[str | None, _column_option("split")]
GroupColumn = Annotated[str | None, _column_option("group")]
Model = Annotated[str, typer.Argument(help="A preset, a .keras file or a training folder.")]
Sensor = Annotated[
    str | None, event_option("The sensor's size, if the file lacks it.", metavar="WIDTHxHEIGHT")
]
Columns = Annotated[str | None, event_option("The columns of text or an array, such as t,x,y,p.")]
TimeUnit = Annotated[str | None, event_option("The unit of their times: s, ms, us or ns.")]
Gaze = Annotated[GazeName | None, typer.Option(help="The eye movement.", rich_help_panel=VIDEO)]
Clips = Annotated[
    int | None, typer.Option(help="The most clips a video, if not 10.", rich_help_panel=VIDEO)
]


def reading(sensor: str | None, columns: str | None, time_unit: str | None) -> dict[str, Any]:
    """Returns the arguments of `events.read` that were given."""
    size = None if sensor is None else numbers("--sensor", sensor, "WIDTHxHEIGHT")[::-1]
    return given(sensor=size, columns=columns, time_unit=time_unit)


def numbers(option: str, text: str, form: str) -> tuple[int, ...]:
    """Reads whole numbers in a form such as `WIDTHxHEIGHT`."""
    match = re.fullmatch(re.sub("[A-Z]+", r" *([0-9]+) *", form), text.lower().replace("×", "x"))
    if match is None:
        raise ValueError(f"{option} takes whole numbers, as {form}. Received: {text!r}")
    return tuple(map(int, match.groups()))


def given(**options: Any) -> dict[str, Any]:
    """Leaves out the options that were not given."""
    return {name: v for name, v in options.items() if v is not None and v is not False}
