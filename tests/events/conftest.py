from pathlib import Path

import numpy as np
import pytest

from wf_keras import events


@pytest.fixture(scope="session")
def make_events():
    """Makes seeded events in order of time, of which the last is on the last row and column."""

    def make(count, height=180, width=240, start=0, gap=20, seed=0):
        random = np.random.default_rng(seed)
        made = np.zeros(count, events.EVENT_DTYPE)
        made["x"], made["y"] = random.integers(0, (width, height), (count, 2)).T
        made["t"] = start + np.cumsum(random.integers(0, gap + 1, count))
        made["p"] = random.choice([-1, 1], count)
        made["x"][-1:], made["y"][-1:] = width - 1, height - 1
        return made

    return make


@pytest.fixture(scope="session")
def read_and_stream():
    """Returns `events.read`'s recording, after asserting that `events.stream` agrees with it."""

    def read_both(path, **options):
        recording, stream = events.read(path, **options), events.stream(path, **options)
        assert b"".join(chunk.tobytes() for chunk in stream) == recording.events.tobytes()
        for name in ("height", "width", "size_inferred"):
            assert getattr(stream, name) == getattr(recording, name)
        return recording

    return read_both


@pytest.fixture
def write_events(tmp_path):
    """Writes events with unnamed columns as text, or as a plain array for a `.npy` name."""

    def write_table(source, name="events.csv", columns="txyp", t=None, header=""):
        values = {role: source[role] for role in "xytp"} | ({} if t is None else {"t": t})
        rows = [values.get(role, np.full(len(source), 7)) for role in columns]
        if name.endswith(".npy"):
            np.save(tmp_path / name, np.stack(rows, axis=1))
        else:
            lines = (",".join(map(str, row)) + "\n" for row in zip(*rows, strict=True))
            (tmp_path / name).write_text(header + "".join(lines))
        return tmp_path / name

    return write_table


@pytest.fixture(scope="session")
def digit_events():
    """A real N-MNIST recording: 34×34 pixels and 0.3 s."""
    return events.read(Path(__file__).parents[2] / "zoo/samples/digit_3.bin").events
