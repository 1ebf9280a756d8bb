"""AEDAT 2.0 from jAER and v2e: a text header, then big-endian 32-bit address and timestamp pairs.

jAER's header names the chip, which defines the address layout. v2e's names neither chip nor size.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wf_keras.events.formats import counters, jaer_chips, records
from wf_keras.events.formats.decoder import Decoder, Hints
from wf_keras.events.formats.jaer_chips import AddressLayout
from wf_keras.events.recording import Columns

# A DAVIS event can begin with "#\n", so a header line has to be longer than that.
_HEADER_LINE = rb"#(?:.{2,}|\r)\n"
_RECORD_BYTES = 8
_V2E_NOISE_MASK = 1 << 10
_V2E_240, _V2E_346 = (
    jaer_chips.create_davis_layout(size)._replace(non_event_mask=0)
    for size in ((180, 240), (260, 346))
)
_SENSOR_HINT = "Give sensor=(height, width) or --sensor WIDTHxHEIGHT"


def open_aedat2(path: Path, hints: Hints) -> Decoder:
    lines, offset = records.read_header(path, _HEADER_LINE)
    record_count = records.count_records(path, offset, _RECORD_BYTES)
    chips = [line.removeprefix("AEChip:").strip() for line in lines if line.startswith("AEChip:")]
    if chips:
        layout = jaer_chips.get_chip_layout(chips[0])
    elif not record_count:
        return Decoder(lambda: iter(()))
    elif any("AEDat2Output in v2e" in line for line in lines):
        has_noise_labels = any(line.startswith("noise events are labeled") for line in lines)
        layout = _infer_v2e_layout(
            path, offset, hints.sensor or hints.default_sensor, has_noise_labels
        )
    else:
        layout = _infer_unnamed_layout(path, offset, hints.sensor or hints.default_sensor)

    def decode() -> Iterator[Columns]:
        chunks = (layout.decode_events(*columns) for columns in _read_columns(path, offset))
        return counters.unwrap_timestamps(chunks)

    return Decoder(decode, layout.size, about_events=record_count)


def _read_columns(path: Path, offset: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields chunks of uint32 addresses and timestamps."""
    for block in records.read_records(path, offset, _RECORD_BYTES):
        words = np.frombuffer(block, ">u4")
        yield words[::2].astype(np.uint32), words[1::2].astype(np.uint32)


def _infer_unnamed_layout(path: Path, offset: int, sensor: tuple[int, int] | None) -> AddressLayout:
    """Infers the layout of a file with no AEChip line, as jAER wrote them before 2014."""
    addresses, _ = next(_read_columns(path, offset))
    if addresses.max() < 2**16:
        return jaer_chips.DVS128
    if sensor and (layout := jaer_chips.create_davis_layout(sensor)).matches_addresses(addresses):
        return layout
    raise ValueError(
        "It has no AEChip line, and its addresses fit neither a DVS128 nor a DAVIS of the given "
        f"size. {_SENSOR_HINT} if the camera is a DAVIS. Received: {sensor=}"
    )


def _infer_v2e_layout(
    path: Path, offset: int, sensor: tuple[int, int] | None, has_noise_labels: bool
) -> AddressLayout:
    """Infers which of v2e's three output sizes a file has, from its addresses and `sensor`."""
    # The noise label is an unused bit in the DAVIS layouts, but overwrites a bit of x at 640×480.
    layouts = [_V2E_240, _V2E_346] if has_noise_labels else [_V2E_240, _V2E_346, jaer_chips.DVS640]
    reaches_left_edge = reaches_top_edge = False
    for addresses, t in _read_columns(path, offset):
        if has_noise_labels:
            addresses &= 0xFFFFFFFF ^ _V2E_NOISE_MASK
        layouts = [layout for layout in layouts if layout.matches_addresses(addresses)]
        if len(layouts) <= 1:
            break
        x, y, _, _ = _V2E_240.decode_events(addresses, t)
        reaches_left_edge |= x.min() == 0
        reaches_top_edge |= y.min() == 0
    if not layouts:
        raise ValueError(
            "Its addresses fit none of v2e's sizes 240x180, 346x260 and 640x480. At 640x480, v2e's "
            f"--label_signal_noise overwrites a bit of x. Received: {has_noise_labels=}"
        )
    layouts = [layout for layout in layouts if layout.size == sensor] or layouts
    # Events inside 240×180 also fit 346×260, but would hardly end exactly at both of those edges.
    if len(layouts) == 1 or (layouts[0] == _V2E_240 and reaches_left_edge and reaches_top_edge):
        return layouts[0]
    sizes = " and ".join(f"{layout.size[1]}x{layout.size[0]}" for layout in layouts)
    raise ValueError(
        f"It is from v2e, which stores no sensor size, and its addresses fit {sizes}. "
        f"{_SENSOR_HINT} with one of these. Received: {sensor=}"
    )
