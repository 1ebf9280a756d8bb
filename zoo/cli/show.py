"""`wf-keras show`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from zoo.cli import messages, options
from zoo.cli.output_files import check_output_file

_WINDOW_SECONDS = 0.105
_CLIP_SECONDS = 5.0
_MAX_FRAMES = 150
_MAX_SIDE = 1280


def show(
    file: Annotated[Path, typer.Argument(help="A recording, video, photo or folder of frames.")],
    out: Annotated[Path, typer.Option(help="The picture to write, such as picture.png.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an existing picture or animation.")
    ] = False,
    start: Annotated[float, typer.Option(help="Seconds to skip.")] = 0.0,
    duration: Annotated[
        float | None,
        typer.Option(
            help=f"Seconds to draw: {_WINDOW_SECONDS} of events, {_CLIP_SECONDS:g} of video."
        ),
    ] = None,
    sensor: options.Sensor = None,
    columns: options.Columns = None,
    time_unit: options.TimeUnit = None,
    prior: Annotated[
        str | None,
        options.event_option(
            "smooth for any scene; dark or bright for an object on a plain ground."
        ),
    ] = None,
    gaze: options.Gaze = None,
    saccades: Annotated[
        int | None, typer.Option(help="How many, if not 64.", rich_help_panel=options.VIDEO)
    ] = None,
    animation: Annotated[
        Path | None,
        typer.Option(
            help="Also write before and after as .gif or .webp.", rich_help_panel=options.VIDEO
        ),
    ] = None,
) -> None:
    """Draw a recording before and after TNT, or a video in world coordinates."""
    from wf_keras import events

    for_events = options.reading(sensor, columns, time_unit) | options.given(prior=prior)
    for_video = options.given(gaze=gaze, saccades=saccades, animation=animation)
    is_events = file.suffix.lower() in events.SUFFIXES
    if misplaced := for_video if is_events else for_events:
        kind = "an event recording" if is_events else "not an event recording"
        raise ValueError(f"{file} is {kind}, so it takes no --{min(misplaced).replace('_', '-')}.")
    outputs = [path.resolve() for path in (out, animation) if path]
    if len({file.resolve(), *outputs}) <= len(outputs):
        raise ValueError(
            f"The input and each output need names of their own. Received: --out {out}"
        )
    for path in filter(None, (out, animation)):
        check_output_file(path, overwrite)

    if is_events:
        end = start + (_WINDOW_SECONDS if duration is None else duration)
        show_events(file, out, start, end, **for_events)
    else:
        end = start + (_CLIP_SECONDS if duration is None else duration)
        show_video(file, out, start, end, **for_video)
    print(f"Wrote {out}" + (f" and {animation}" if animation else ""))


def show_events(
    file: Path,
    out: Path,
    start: float = 0.0,
    end: float = _WINDOW_SECONDS,
    prior: str | None = None,
    **reading: Any,
) -> None:
    from wf_keras import events

    window = events.read(file, start, end, **reading)
    if not len(window.events):
        raise ValueError(f"{file} has no events from {start:g} to {end:g} s.")

    from wf_keras.plots.events import plot_window

    is_nmnist = file.suffix.lower() == ".bin" and max(window.height, window.width) <= 34
    plot_window(window, out, prior=prior or ("dark" if is_nmnist else "smooth"), title=file.name)


def show_video(
    file: Path,
    out: Path,
    start: float = 0.0,
    end: float = _CLIP_SECONDS,
    gaze: str | None = None,
    saccades: int = 64,
    animation: Path | None = None,
) -> None:
    from wf_keras import video

    clip = video.read(file, start, end, length=_MAX_FRAMES + 1, max_side=_MAX_SIDE)
    if len(clip.frames) > _MAX_FRAMES:
        rate = _MAX_FRAMES / (min(end, video.duration(file)) - start)
        clip = video.read(file, start, end, frame_rate=rate, max_side=_MAX_SIDE)

    from wf_keras.plots.animation import SUFFIXES, save_animation
    from wf_keras.plots.gaze import check_suffix, plot_gaze

    if animation is not None:
        check_suffix(animation, SUFFIXES)
    gaze = gaze or ("saccades" if len(clip.frames) == 1 else "stabilization")
    view = video.gaze(clip, gaze, count=saccades)
    if unknown := int((~view.valid).sum()):
        messages.warn(f"The camera's motion is unknown at {unknown} of {len(view.valid)} frames.")
    plot_gaze(clip, view, out, title=f"{file.name}: {gaze}")
    if animation is not None:
        save_animation(clip, view, animation)
