"""N-MNIST and N-Caltech101: x, y, then a polarity bit and 23 bits of time, big-endian."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wf_keras.events.formats import records
from wf_keras.events.formats.decoder import Decoder, Hints
from wf_keras.events.recording import Columns

_RECORD = np.dtype([("x", "u1"), ("rest", ">u4")])
# The camera has 240 rows. A record on the next one is no event: it delays all that follow.
_OVERFLOW_ROW = 240
_OVERFLOW_US = 2**13


def open_bin(path: Path, hints: Hints) -> Decoder:
    count = records.count_records(path, 0, _RECORD.itemsize)
    # With no magic number, only impossible values give a foreign file away.
    opening = records.first_bytes(path, 100)
    if (
        len(opening) >= 20
        and opening.isascii()
        and b"".join(opening.split()).decode().isprintable()
    ):
        raise ValueError(f"It holds text, not N-MNIST's binary events. Received: {opening[:20]!r}")

    def decode() -> Iterator[Columns]:
        delay = 0
        for block in records.read_records(path, 0, _RECORD.itemsize):
            fields = np.frombuffer(block, _RECORD)
            rest = fields["rest"].astype(np.uint32)
            y = (rest >> 24).astype(np.uint16)
            t = rest & 0x7FFFFF
            if delay:
                t = t + np.int64(delay)
            columns = Columns(fields["x"], y, t, (rest & 0x800000) != 0)
            if (last_row := y.max()) > _OVERFLOW_ROW:
                raise ValueError(
                    "It is not in N-MNIST's format, where y is at most "
                    f"{_OVERFLOW_ROW}. Received: y={last_row}"
                )
            if last_row == _OVERFLOW_ROW:
                overflow = y == _OVERFLOW_ROW
                t = t + np.cumsum(overflow) * _OVERFLOW_US
                delay += int(overflow.sum()) * _OVERFLOW_US
                columns = Columns(*(column[~overflow] for column in columns._replace(t=t)))
            yield columns

    return Decoder(decode, about_events=count)
