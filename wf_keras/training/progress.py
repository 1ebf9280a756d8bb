"""Progress on standard error, which leaves standard output to results."""

import sys
import time

from wf_keras.training import devices
from wf_keras.utils.terminal import escape_control_characters

_SECONDS_BETWEEN_LINES = {True: 0.2, False: 15.0}  # On a terminal, and in a log.


def say(message: str) -> None:
    """Prints a line, on the chief alone."""
    if devices.is_chief():
        line = escape_control_characters(message)
        print("\r\x1b[K" * sys.stderr.isatty() + line, file=sys.stderr, flush=True)


class Counter:
    """Counts slow work: in place on a terminal, and now and then in a log."""

    def __init__(self, title: str, total: int | None) -> None:
        self._title, self._total = title, total
        self._shown = time.monotonic()
        self._first: tuple[float, int] | None = None

    def show(self, done: int) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        # The first step also compiles, so the pace is measured from its end.
        started, before = self._first = self._first or (now, done)
        if now - self._shown < _SECONDS_BETWEEN_LINES[terminal] or not devices.is_chief():
            return
        self._shown = now
        line = f"{self._title} {done}" + (f"/{self._total}" if self._total else "")
        if self._total and done > before:
            left = (now - started) * max(self._total - done, 0) / (done - before)
            line += f", about {left // 60:.0f}:{int(left % 60):02} left"
        print(f"\r\x1b[K{line}" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
