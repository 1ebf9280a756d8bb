"""The address layouts of jAER's chip classes, each as that class's event extractor defines it."""

import re
from typing import NamedTuple

import numpy as np

from wf_keras.events.formats import records
from wf_keras.events.recording import Columns


class AddressLayout(NamedTuple):
    """The bit fields of a chip's 32-bit AEDAT 2 address.

    Attributes:
        size: The sensor's `(height, width)`.
        x_mask: The bits of x.
        y_mask: The bits of y.
        polarity_mask: The polarity bit.
        non_event_mask: Bits that mark a frame sample, an IMU sample or a trigger.
        is_rotated: Whether x and y count from the bottom right pixel, not the top left.
        is_polarity_inverted: Whether a set polarity bit means OFF.
    """

    size: tuple[int, int]
    x_mask: int
    y_mask: int
    polarity_mask: int
    non_event_mask: int = 0
    is_rotated: bool = True
    is_polarity_inverted: bool = False

    def decode_events(self, addresses: np.ndarray, t: np.ndarray) -> Columns:
        """Returns the polarity events among uint32 `addresses`, with y growing downwards."""
        is_event = addresses & self.non_event_mask == 0
        addresses, t = records.select(addresses, is_event), records.select(t, is_event)
        x, y = _extract_field(addresses, self.x_mask), _extract_field(addresses, self.y_mask)
        if self.is_rotated:
            x, y = self.size[1] - 1 - x, self.size[0] - 1 - y
        off_value = self.polarity_mask if self.is_polarity_inverted else 0
        return Columns(x, y, t, addresses & self.polarity_mask != off_value)

    def matches_addresses(self, addresses: np.ndarray) -> bool:
        """Whether every event is inside the sensor, with no bit set outside this layout."""
        addresses = addresses[addresses & self.non_event_mask == 0]
        unused_mask = 0xFFFFFFFF ^ (self.x_mask | self.y_mask | self.polarity_mask)
        return not (
            (addresses & unused_mask).any()
            or (_extract_field(addresses, self.y_mask) >= self.size[0]).any()
            or (_extract_field(addresses, self.x_mask) >= self.size[1]).any()
        )


def _extract_field(addresses: np.ndarray, mask: int) -> np.ndarray:
    shift = (mask & -mask).bit_length() - 1
    return (addresses >> shift).astype(np.int16) & mask >> shift


def create_davis_layout(size: tuple[int, int]) -> AddressLayout:
    """Returns the layout of a DAVIS of `size`, which is `(height, width)`."""
    return AddressLayout(size, 0x3FF << 12, 0x1FF << 22, 1 << 11, 1 << 31 | 1 << 10)


DVS128 = AddressLayout(
    (128, 128), 0x7F << 1, 0x7F << 8, 1, 1 << 31 | 1 << 15, is_polarity_inverted=True
)
DVS640 = AddressLayout((480, 640), 0x3FF << 1, 0x3FF << 11, 1)

# By a pattern for the whole class name. The stereo and multi-camera classes have other layouts.
_LAYOUTS = {
    r"DVS128|Tmpdiff128": DVS128,
    r"DVS640": DVS640,
    r"DVS1280x720SD": AddressLayout((720, 1280), 0x7FF << 1, 0x3FF << 12, 1),
    r"DVXplorer": create_davis_layout((480, 640))._replace(is_rotated=False),
    r"Davis128(Color)?": create_davis_layout((128, 128)),
    r"Davis208PixelParade": create_davis_layout((192, 208))._replace(is_polarity_inverted=True),
    r"Davis208PixelParadeColor": create_davis_layout((192, 208)),
    r"Davis240[ABC]?|DVS240|SBret10": create_davis_layout((180, 240)),
    r"Davis346(A|B|blue|cBSI|mini|red|Zynq)?(Color)?": create_davis_layout((260, 346)),
    r"Davis640(Color)?": create_davis_layout((480, 640)),
    r"CDAVIS": create_davis_layout((240, 320)),  # One event pixel for each 2×2 of the frame.
    r"SciDVS": create_davis_layout((126, 112)),
    r"NRVS5KRC1S": AddressLayout((720, 960), 0x3FF, 0x3FF << 10, 1 << 20, is_rotated=False),
    r"PropheseeIMX636HD": AddressLayout((720, 1280), 0x7FF, 0x7FF << 11, 1 << 22, is_rotated=False),
}


def get_chip_layout(chip: str) -> AddressLayout:
    """Returns the layout of the Java class named `chip`, with or without its package."""
    for pattern, layout in _LAYOUTS.items():
        if re.fullmatch(pattern, chip.rpartition(".")[2], re.IGNORECASE):
            return layout
    raise ValueError(
        "Its chip is not supported: each chip has its own address layout, and this one's is "
        f"unknown. Export the events from jAER as text. Received: AEChip={chip!r}"
    )
