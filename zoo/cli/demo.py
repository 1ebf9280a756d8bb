"""`wf-keras demo`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli.predict import describe
from zoo.cli.show import show_events, show_video

EVENT_MODEL = "invariant_nmnist"
VIDEO_MODEL = "world_actions_jhmdb"


def demo(
    out: Annotated[
        Path, typer.Option(help="The directory for the pictures, which replace earlier ones.")
    ] = Path("wf-keras-demo"),
) -> None:
    """Classify a real event recording and a real clip, and draw what the layers did."""
    recording, clip = zoo.sample("digit_3.bin"), zoo.sample("stairs.mp4")

    print(f"Events: a handwritten 3, filmed in three directions, through {EVENT_MODEL}", flush=True)
    model = zoo.load(EVENT_MODEL)
    for moment in zoo.timeline(model, recording):
        print(f"  {moment.start:.3f} to {moment.end:.3f} s: {describe(moment.prediction)}")
    print(f"  The whole recording: {describe(zoo.predict(model, recording))}")
    show_events(recording, out / "events.png")
    print(f"  Wrote {out / 'events.png'}")

    print(f"Video: a person on a staircase, through {VIDEO_MODEL}", flush=True)
    try:
        model = zoo.load(VIDEO_MODEL)
    except ConnectionError as error:
        print(f"  Skipped, because its weights need the network. {error}")
        return
    print(f"  The action: {describe(zoo.predict(model, clip))}")
    show_video(clip, out / "video.png")
    print(f"  Wrote {out / 'video.png'}")
