"""AEDAT version detection, and iniVation's AEDAT 4 through faery."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from wf_keras.events.formats import aedat2, records
from wf_keras.events.formats.decoder import Decoder, Hints, blaming_the_file
from wf_keras.events.recording import Columns, columns_of, concatenate

_MIN_CHUNK_EVENTS = 2**14


def open_aedat(path: Path, hints: Hints) -> Decoder:
    opening = records.first_bytes(path, 12)
    if opening == b"#!AER-DAT4.0":
        return _open_version_4(path)
    if opening == b"#!AER-DAT2.0":
        return aedat2.open_aedat2(path, hints)
    raise ValueError(
        "It is not AEDAT 2.0 or 4.0, which begin with their version. iniVation's DV software "
        f"converts other versions to 4.0. Received: {opening!r}"
    )


def _open_version_4(path: Path) -> Decoder:
    from faery.extension import aedat

    with blaming_the_file("AEDAT 4", RuntimeError), aedat.Decoder(path) as file:
        tracks = [track for track in file.tracks() if track.data_type == "events"]
    if not tracks:
        raise ValueError("It has no stream of events.")
    if len(tracks) > 1:
        warnings.warn(f"{path} holds {len(tracks)} cameras. Reading the first.", stacklevel=1)
    chosen = min(tracks, key=lambda track: track.id)

    def decode() -> Iterator[Columns]:
        # Packets can be of a few events each, too few to convert one by one.
        packets, length = [], 0
        with blaming_the_file("AEDAT 4", RuntimeError), aedat.Decoder(path) as file:
            for track, packet in file:
                if track.id == chosen.id:
                    packets.append(packet)
                    length += len(packet)
                    if length >= _MIN_CHUNK_EVENTS:
                        yield columns_of(concatenate(packets, packet.dtype))
                        packets, length = [], 0
        if length:
            yield columns_of(concatenate(packets, packets[0].dtype))

    width, height = chosen.dimensions
    return Decoder(decode, (height, width), in_order=True, holds_gil=True)
