"""The pool for short jobs inside one call."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Threads(ThreadPoolExecutor):
    """A pool that also serves a thread which outlives the main one, by working in that thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        try:
            return super().submit(function, *arguments, **options)
        except RuntimeError:
            self.shutdown()  # Earlier jobs come first.
        done: Future = Future()
        try:
            done.set_result(function(*arguments, **options))
        except Exception as error:
            done.set_exception(error)
        return done
