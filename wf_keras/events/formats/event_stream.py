"""Event Stream (.es), through faery."""

import struct
from collections.abc import Iterator
from pathlib import Path

from wf_keras.events.formats.decoder import Decoder, Hints, blaming_the_file
from wf_keras.events.recording import Columns

_HEADER_BYTES = 20
_CLOCK_BYTES = b"\xfc\xfd\xfe\xff"  # Between events, these only advance or reset the clock.


def open_es(path: Path, hints: Hints) -> Decoder:
    from faery.extension import es

    with blaming_the_file("Event Stream", RuntimeError), es.Decoder(path, 0) as file:
        kind, dimensions = file.event_type, file.dimensions
    if kind not in ("dvs", "atis"):
        raise ValueError(f"Only DVS and ATIS streams have polarity events. Received: type={kind}")
    width, height = dimensions

    def decode() -> Iterator[Columns]:
        ending = b""
        with blaming_the_file("Event Stream", RuntimeError), es.Decoder(path, 0) as file:
            for packet in filter(len, file):
                ending = struct.pack("<HH", packet["x"][-1], packet["y"][-1])
                if kind == "atis":
                    packet = packet.compress(~packet["exposure"])
                on = packet["polarity" if kind == "atis" else "on"]
                yield Columns(packet["x"], height - 1 - packet["y"].copy(), packet["t"], on)
        _check_ending(path, ending)

    return Decoder(decode, (height, width), in_order=True, holds_gil=True)


def _check_ending(path: Path, last_pixel: bytes) -> None:
    """faery drops an unfinished event silently. A whole file ends with its last event's pixel."""
    with path.open("rb") as file:
        file.seek(max(_HEADER_BYTES, path.stat().st_size - 4096))
        tail = file.read().rstrip(_CLOCK_BYTES)
    if tail and not (last_pixel and tail.endswith(last_pixel[-len(tail) :])):
        raise ValueError("It is truncated: it stops part of the way through an event.")
