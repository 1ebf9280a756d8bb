"""The `wf-keras` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import sys
import warnings

import typer

from zoo.cli import demo, evaluate, messages, models, predict, show, train
from zoo.cli.library_logs import suppress_library_logs

app = typer.Typer(
    help="Pretrained models for event cameras and video under camera motion.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command("list")(models.list_presets)
app.command()(predict.predict)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(models.export)
app.command()(show.show)


def main() -> None:
    """Runs the command, and turns each failure that a user can mend into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label or name may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    with suppress_library_logs(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: messages.warn(message)
        try:
            app(prog_name="wf-keras")
        except messages.USER_ERRORS as error:
            messages.fail(error)
            sys.exit(1)
