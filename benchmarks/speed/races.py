"""Timing wf-keras against its peers, each in a process of its own.

Separate processes give each a true first call and its own peak memory. They stay alive and take
turns, so that a slow spell of the machine falls on all alike.
"""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import psutil

Work = Callable[[], Any]
Setup = Callable[[], Work]
"""Imports a library and makes the inputs, untimed. It must be picklable, as must its results."""

_LEAST_TURN = 0.2  # Seconds. Shorter work is repeated within a turn.
_SAMPLING = 0.002  # Seconds between readings of a process's memory.

_work: Work  # In a contender's process.


@dataclasses.dataclass(frozen=True)
class Race:
    """One row of the table.

    Attributes:
        work: What is timed.
        ours: wf-keras, through the call that users make.
        peers: By name. The fastest correct one counts.
        goal: The least ratio of the peer's time to ours. "Within 10%" is `1 / 1.1`.
        agree: Whether our result and a peer's are the same. `None` if they compute different
            things. A peer that disagrees is reported, and does not count.
        memory_goal: The least ratio of the peer's memory to ours, if there is one.
        turns: How often each is timed after its first call.
    """

    work: str
    ours: Setup
    peers: Mapping[str, Setup]
    goal: float
    agree: Callable[[Any, Any], bool] | None
    memory_goal: float | None = None
    turns: int = 7


class Result(NamedTuple):
    """How one contender did, in seconds and bytes."""

    first_call: float
    warm: float
    """The median over the turns."""
    peak_memory: int
    """The most that its process and that one's children held."""
    resting_memory: int
    """What they held before the first call: libraries, weights and inputs."""
    output: Any


def measure(setups: Mapping[str, Setup], turns: int) -> dict[str, Result]:
    """Times each piece of work, alone on the machine. Any but the first may be uninstalled."""
    # The contenders share a GPU, so none may claim all its memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with contextlib.ExitStack() as stack:
        runners: dict[str, _Runner] = {}
        for name, setup in setups.items():
            runner = stack.enter_context(_Runner())
            try:
                runner.prepare(setup)
                runners[name] = runner
            except ModuleNotFoundError:
                if not runners:
                    raise
        first = {name: runner.run(_first_call) for name, runner in runners.items()}
        rounds = [
            {name: runner.run(_turn) for name, runner in runners.items()} for _ in range(turns)
        ]
        # Memory is watched in a call of its own, because watching takes time from the work.
        return {
            name: Result(
                first[name][0],
                statistics.median(times[name] for times in rounds),
                runner.peak_memory(),
                runner.resting_memory,
                first[name][1],
            )
            for name, runner in runners.items()
        }


class _Runner(concurrent.futures.ProcessPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))

    def prepare(self, setup: Setup) -> None:
        self.process = psutil.Process(self.run(_prepare, setup))
        self.resting_memory = self._memory()

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.submit(function, *arguments).result()

    def peak_memory(self) -> int:
        finished = threading.Event()
        self.submit(_turn).add_done_callback(lambda _: finished.set())
        peak = self._memory()
        while not finished.wait(_SAMPLING):
            peak = max(peak, self._memory())
        return peak

    def _memory(self) -> int:
        total = self.process.memory_info().rss
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                total += child.memory_full_info().uss
        return total


def _prepare(setup: Setup) -> int:
    global _work
    sys.stdout = sys.stderr  # The table is all that is printed there.
    _work = setup()
    return psutil.Process().pid


def _first_call() -> tuple[float, Any]:
    start = time.perf_counter()
    output = _work()
    return time.perf_counter() - start, output


def _turn() -> float:
    start, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start < _LEAST_TURN:
        _work()
        calls += 1
    return (time.perf_counter() - start) / calls
