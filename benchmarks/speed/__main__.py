"""Times wf-keras against its peers, and prints the table of docs/speed.md.

    python -m benchmarks.speed --data path/to/data

It needs the packages in benchmarks/requirements.txt. Run nothing else meanwhile.
"""

import argparse
import importlib
import os
import pathlib
import tempfile
from collections.abc import Iterator

from benchmarks.speed.races import Race, Result, measure

# Each module has `races(data, scratch)`, which yields its rows.
GROUPS = ("networks", "event_volume", "event_epoch", "camera_motion", "readers", "prepared_files")

_OURS = "wf-keras"
_COLUMNS = ("Work", "Peer", "Ours", "Peer's", "Ratio", "Goal", "First call", "Peak MB (added)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path, help="Real files: see docs/speed.md.")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--match", default="", help="Runs only the rows whose work has this text.")
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    print(_line(*_COLUMNS), _line(*["---"] * len(_COLUMNS)), sep="\n")
    notes = []
    for group in arguments.groups:
        try:
            for race in _races(group, arguments.data):
                if arguments.match in race.work:
                    results = measure({_OURS: race.ours, **race.peers}, race.turns)
                    print(row(race, results), flush=True)
                    notes.append(f"- {race.work}: {peer_times(race, results)}.")
        except ModuleNotFoundError as error:
            notes.append(f"- Skipped {group}: {error.name} is not installed.")
    print("", *notes, sep="\n")


def _races(group: str, data: pathlib.Path | None) -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as scratch:
        module = importlib.import_module(f"benchmarks.speed.{group}")
        yield from module.races(data, pathlib.Path(scratch))


def row(race: Race, results: dict[str, Result]) -> str:
    """Compares wf-keras with the fastest peer that gives the same result."""
    ours = results[_OURS]
    correct = [name for name in race.peers if name in results and _agrees(race, results, name)]
    if not correct:
        return _line(race.work, "**None is installed and agrees**", duration(ours.warm), *[""] * 5)
    best = min(correct, key=lambda name: results[name].warm)
    peer = results[best]
    ratio = peer.warm / ours.warm
    goal = f"{race.goal:.2g}× {_verdict(ratio >= race.goal)}"
    if race.memory_goal:
        saving = peer.peak_memory / ours.peak_memory
        goal += f"; memory ÷ {race.memory_goal:.2g} {_verdict(saving >= race.memory_goal)}"
    first_calls = " / ".join(duration(each.first_call) for each in (ours, peer))
    memory = " / ".join(_megabytes(each) for each in (ours, peer))
    times = duration(ours.warm), duration(peer.warm)
    return _line(race.work, best, *times, f"{ratio:.2f}×", goal, first_calls, memory)


def peer_times(race: Race, results: dict[str, Result]) -> str:
    """Accounts for every peer."""

    def describe(name: str) -> str:
        if name not in results:
            return f"{name} is not installed"
        remark = "" if _agrees(race, results, name) else ", with another result"
        return f"{name} {duration(results[name].warm)}{remark}"

    return "; ".join(map(describe, race.peers))


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _agrees(race: Race, results: dict[str, Result], peer: str) -> bool:
    return race.agree is None or race.agree(results[_OURS].output, results[peer].output)


def _verdict(met: bool) -> str:
    return "met" if met else "**not met**"


def _megabytes(result: Result) -> str:
    added = max(result.peak_memory - result.resting_memory, 0)
    return f"{result.peak_memory / 1e6:,.0f} ({added / 1e6:,.0f})"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
