"""Prophesee's RAW files (EVT 2.0 and 3.0) and DAT files."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wf_keras.events.formats import cameras, counters, evt2, evt3, records
from wf_keras.events.formats.decoder import Decoder, Hints
from wf_keras.events.recording import Columns

_TIME_HIGH = 8  # The word type, in both encodings.
_DAT_POLARITY_TYPES = (0x00, 0x0C)  # Event2d and EventCD.


def open_raw(path: Path, hints: Hints) -> Decoder:
    header, offset, sensor = _read_header(path)
    named = re.search(r"^(?:evt |format evt)(\d)\.?(\d?)", header, re.MULTILINE | re.IGNORECASE)
    version = named and f"{named[1]}.{named[2] or 0}"
    if version not in ("2.0", "3.0"):
        raise ValueError(
            "Its header must name the encoding EVT 2.0 or 3.0. Prophesee's metavision_file_to_dat "
            f"converts the others. Received: evt={version}"
        )
    encoding = evt2 if version == "2.0" else evt3
    word_count = records.count_records(path, offset, encoding.WORD_DTYPE.itemsize)
    origin = re.search(r"^t0 +(\d{1,18})$", header, re.MULTILINE | re.IGNORECASE)  # faery's.

    def decode() -> Iterator[Columns]:
        blocks = _read_words(path, offset, encoding.WORD_DTYPE, encoding.EVENT_TYPES)
        return encoding.decode_events(blocks, int(origin[1]) if origin else 0)

    return Decoder(
        decode, sensor, in_order=True, about_events=word_count, holds_gil=encoding is evt3
    )


def open_dat(path: Path, hints: Hints) -> Decoder:
    header, offset, sensor = _read_header(path)
    layout = records.first_bytes(path, offset + 2)[offset:]
    if not layout:
        return Decoder(lambda: iter(()), sensor)
    if layout[0] not in _DAT_POLARITY_TYPES or layout[1:] != b"\x08":
        raise ValueError(
            "It is truncated, or holds other records than 8-byte polarity events. "
            f"Received: type and size={list(layout)}"
        )
    count = records.count_records(path, offset + 2, 8)
    early = re.search(r"^version [01]\b", header, re.MULTILINE | re.IGNORECASE)
    x_bits, y_bits = (9, 8) if early else (14, 14)

    def decode() -> Iterator[Columns]:
        for block in records.read_records(path, offset + 2, 8):
            # Narrowing a word takes half the time of copying every second one.
            t = np.frombuffer(block, "<u8").astype(np.uint32)
            address = np.frombuffer(block, "<u4")[1::2].copy()
            x = address.astype(np.uint16) & 2**x_bits - 1
            y = (address >> x_bits).astype(np.uint16) & 2**y_bits - 1
            yield Columns(x, y, t, address & 1 << x_bits + y_bits != 0)

    return Decoder(lambda: counters.unwrap_timestamps(decode()), sensor, about_events=count)


def _read_header(path: Path) -> tuple[str, int, tuple[int, int] | None]:
    lines, offset = records.read_header(path, rb"%(?: .*|[A-Za-z]{3}.*|\r)\n")
    if not lines:
        raise ValueError(
            "It is not a Prophesee file, whose header lines begin with '%'. "
            f"Received: {records.first_bytes(path)!r}"
        )
    header = "\n".join(lines)
    return header, offset, cameras.stated_size(header) or cameras.model_size(header)


def _read_words(
    path: Path, offset: int, dtype: np.dtype, event_types: tuple[int, ...]
) -> Iterator[np.ndarray]:
    """Yields blocks of words from the first TIME_HIGH on. Earlier events have no timestamp."""
    blocks = (np.frombuffer(b, dtype) for b in records.read_records(path, offset, dtype.itemsize))
    has_events = False
    for words in blocks:
        types = words >> 8 * dtype.itemsize - 4
        first_index = (types == _TIME_HIGH).argmax()
        if types[first_index] == _TIME_HIGH:
            yield words[first_index:]
            yield from blocks
            return
        has_events = has_events or bool(np.isin(types, event_types).any())
    if has_events:
        raise ValueError("It has events but no TIME_HIGH word, so their timestamps are unknown.")
