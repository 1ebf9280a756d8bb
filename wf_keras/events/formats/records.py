"""Binary files made of a text header and records of one size."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wf_keras.events.recording import CHUNK_EVENTS

_CONTROLS_TO_ZERO = bytes(b if b >= 0x20 or b in b"\t\n\r" else 0 for b in range(256))
_END_LINE = re.compile(rb"\n.[ \t]*end[ \t\r]*\n")
_LONGEST_LINE = 2**20


def read_header(path: Path, line_pattern: bytes) -> tuple[list[str], int]:
    """Returns the opening lines that match a pattern, and the offset of what follows them."""
    # All lines are matched at once, because jAER writes thousands.
    pattern, opening, offset = re.compile(b"(?:%b)*" % line_pattern), b"", 0
    with path.open("rb") as file:
        while more := file.read(max(len(opening), 4096)):
            opening += more
            offset += len(pattern.match(opening, offset)[0])  # type: ignore[index]
            if opening.find(b"\n", offset) >= 0 or len(opening) > offset + _LONGEST_LINE:
                break
    header = opening[:offset]
    # The first record may begin with the header's marker, but is not a line of text.
    if (control := header.translate(_CONTROLS_TO_ZERO).find(0)) >= 0:
        header = header[: header.rfind(b"\n", 0, control) + 1]
    if end := _END_LINE.search(header):
        header = header[: end.end()]
    lines = header.decode(errors="replace").split("\n")[:-1]
    return [line[1:].strip() for line in lines], len(header)


def first_bytes(path: Path, count: int = 16) -> bytes:
    """The start of a file, which tells its format."""
    with path.open("rb") as file:
        return file.read(count)


def count_records(path: Path, offset: int, size: int) -> int:
    """Counts the records after `offset`, and refuses a file that stops in the middle of one."""
    count, extra = divmod(path.stat().st_size - offset, size)
    if extra:
        raise ValueError(
            f"It is truncated or in another format: its last record has {extra} of {size} bytes."
        )
    return count


def read_records(path: Path, offset: int, size: int) -> Iterator[bytes]:
    """Yields the records after `offset`, a chunk at a time."""
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        # Asking for more than there is would allocate it, which takes longer than a small file.
        for first in range(file.seek(offset), end, CHUNK_EVENTS * size):
            yield file.read(min(CHUNK_EVENTS * size, end - first))


def select(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`values[kept]`, which by itself is quick for long runs and four times slower for short."""
    return values[kept] if np.count_nonzero(kept) > 0.97 * len(kept) else values.compress(kept)
