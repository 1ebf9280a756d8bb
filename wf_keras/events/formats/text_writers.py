"""The conventions of programs that identify themselves in the header of their event text."""

import re
from typing import NamedTuple


class WriterConvention(NamedTuple):
    """What a known program's header implies."""

    columns: list[str]
    time_unit: str
    y_upwards: bool = False
    is_polarity_inverted: bool = False


def detect_writer_convention(header: str) -> WriterConvention | None:
    """Recognizes jAER's `DavisTextOutputWriter` and "Save As", and v2e's `DVSTextOutput`."""
    # Both may append a fifth column that labels noise.
    if "text DVS created by v2e" in header:
        return WriterConvention(["t", "x", "y", "p", "_"], "s")
    if legend := re.search(r"dvs-events: One event per line:\s*(.*)", header):
        return WriterConvention(
            ["x", "y", "p", "t", "_"] if legend[1].startswith("x") else ["t", "x", "y", "p", "_"],
            "s" if "float" in legend[1] else "us",
            y_upwards=True,  # jAER's origin is the lower left corner.
            is_polarity_inverted="(flipped)" in legend[1],
        )
    return None
