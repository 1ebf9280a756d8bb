"""Detection of a camera clock that restarts mid-file, which sorting by time would conceal.

A restart leaves long sorted runs that cover the same pixels and polarities. A shuffled file has no
long runs, a late packet does not interleave with other events, and the runs of a file that is
sorted by pixel or polarity are disjoint in that key.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from wf_keras.events.strided_sample import StridedSample

_MAX_JITTER_US = 1000
_MIN_RUN_LENGTH = 8
_MIN_ALTERNATION_COUNT = 4
_MAX_TESTED_STEP_COUNT = 32
_MEDIAN_WIDTH = 5


def check_clock(sample: StridedSample) -> None:
    """Raises `ValueError` if the sampled file's clock restarts."""
    events = sample.get_events()
    t = np.ascontiguousarray(events["t"])
    if len(t) < 2 * _MIN_RUN_LENGTH or not len(_find_backward_steps(t)):
        return
    # The median filter removes isolated late or early events, which would split a run.
    padded = np.pad(t, _MEDIAN_WIDTH // 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _MEDIAN_WIDTH)
    filtered = np.sort(windows)[:, _MEDIAN_WIDTH // 2]
    steps = _find_backward_steps(filtered)
    bounds = [0, *steps.tolist(), len(t)]
    tested = range(0, len(steps), 1 + len(steps) // _MAX_TESTED_STEP_COUNT)
    restarts = []
    for start, step, end in (bounds[index : index + 3] for index in tested):
        before, after = events[start:step], events[step:end]
        # A clock that restarts from zero may never reach the first recording's times.
        gap = filtered[start] - filtered[end - 1]
        if len(steps) == 1 and gap > max(np.ptp(filtered[:step]), np.ptp(filtered[step:])):
            is_restart = _are_separate_recordings(before, after)
        else:
            before = before[before["t"] > filtered[step]]
            after = after[after["t"] < filtered[step - 1]]
            is_restart = _are_separate_recordings(before, after) and _do_interleave(before, after)
        if is_restart:
            restarts.append(step)
    if restarts and len(restarts) >= len(tested) / 4:
        step = restarts[0]
        raise ValueError(
            f"Its clock restarts near event {step * sample.stride + 1}, so time runs backwards and "
            "sorting would mix two recordings. Split the file there, or sort it by time if both "
            f"parts share one clock. Received: t={t[step]} after t={t[step - 1]}"
        )


def monitor_clock(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields `chunks`, and raises as `check_clock` does once they contain a restart."""
    sample, last_time, has_backward_step = StridedSample(), np.empty(0, np.int64), False
    for chunk in chunks:
        t = np.concatenate([last_time, sample.add_events(chunk)["t"]])
        last_time = t[-1:]
        has_backward_step = has_backward_step or bool(len(_find_backward_steps(t)))
        if has_backward_step:
            check_clock(sample)
        yield chunk


def _find_backward_steps(t: np.ndarray) -> np.ndarray:
    """Returns the indices at which time decreases by more than jitter explains."""
    return 1 + np.flatnonzero(t[:-1] - t[1:] > min(_MAX_JITTER_US, np.ptp(t) / 20))


def _are_separate_recordings(*runs: np.ndarray) -> bool:
    """Returns whether the runs are long and sorted, and no other sort key separates them."""
    for run in runs:
        if len(run) < _MIN_RUN_LENGTH or np.mean(np.diff(run["t"]) < 0) > 0.25:
            return False
    return not any(
        low[key].max() <= high[key].min() and low[key].min() < high[key].max()
        for low, high in itertools.permutations(runs)
        for key in "xyp"
    )


def _do_interleave(before: np.ndarray, after: np.ndarray) -> bool:
    order = np.argsort(np.concatenate([before["t"], after["t"]]), kind="stable")
    return int(np.diff(order < len(before)).sum()) >= _MIN_ALTERNATION_COUNT
