"""Measures the time and memory of going through ever longer recordings in windows.

    python -m benchmarks.event_streaming

It needs Linux and 800 MB of temporary disk space.
"""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

from wf_keras import events


def write_dat(path: Path, millions: int) -> None:
    """Writes a 1280×720 recording of a million events a second."""
    x, y, on = np.random.default_rng(0).integers(0, (1280, 720, 2), (10**6, 3)).T
    with path.open("wb") as file:
        file.write(b"% Version 2\n% Width 1280\n% Height 720\n\x0c\x08")
        for second in range(millions):
            t = np.arange(10**6) + second * 10**6
            np.stack([t, on << 28 | y << 14 | x], axis=1).astype("<u4").tofile(file)


def go_through_windows(path: Path) -> None:
    began = time.perf_counter()
    total = sum(len(window.events) for window in events.windows(path, duration_us=100_000))
    seconds = time.perf_counter() - began
    # Unlike `getrusage`, Linux's VmHWM does not inherit the parent's peak.
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"| {total:,} | {seconds:.2f} | {peak_kb / 1000:.0f} |", flush=True)


def memory(folder: Path) -> None:
    print("| Events in 100 ms windows | Seconds | Peak memory, MB |\n|---|---|---|", flush=True)
    for millions in (1, 10, 100):
        write_dat(folder / "long.dat", millions)
        with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
            fresh_process.apply(go_through_windows, [folder / "long.dat"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        memory(Path(scratch))
