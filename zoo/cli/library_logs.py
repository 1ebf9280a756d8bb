"""Suppresses the logs of TensorFlow, absl and LiteRT, so that only results and progress print."""

import contextlib
import faulthandler
import logging
import os
import sys
from collections.abc import Iterator

_STDERR_DESCRIPTOR = 2


@contextlib.contextmanager
def suppress_library_logs() -> Iterator[None]:
    """Discards library logs and keeps `sys.stderr`. Does nothing if `TF_CPP_MIN_LOG_LEVEL` is set.

    That variable alone is not enough: TensorFlow logs from static initializers before it reads
    the variable, and LiteRT never reads it.
    """
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ or sys.stderr is not sys.__stderr__:
        yield
        return
    with contextlib.ExitStack() as stack:
        descriptor, encoding = os.dup(_STDERR_DESCRIPTOR), getattr(sys.stderr, "encoding", None)
        stderr = stack.enter_context(open(descriptor, "w", 1, encoding, errors="backslashreplace"))
        stack.enter_context(contextlib.redirect_stderr(stderr))
        with open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        stack.callback(os.dup2, descriptor, _STDERR_DESCRIPTOR)
        # A crash in native code must still print something.
        faulthandler.enable(stderr)
        stack.callback(faulthandler.disable)
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        yield
