"""Warnings and errors on standard error."""

import sys

from wf_keras.utils.terminal import escape_control_characters

USER_ERRORS = (ValueError, OSError, ImportError)
"""The library words these for users: bad input, a missing file or network, a missing extra."""


def warn(message: object) -> None:
    _print_message(f"Warning: {message}")


def fail(error: Exception) -> None:
    if isinstance(error, OSError) and error.filename:
        _print_message(f"Error: {error.filename}: {error.strerror}.")
    else:
        _print_message(f"Error: {error}")


def _print_message(text: str) -> None:
    print(escape_control_characters(text, keep_newlines=True), file=sys.stderr)
