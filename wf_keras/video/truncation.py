"""How long a video file says it is. FFmpeg treats a file that was cut short as a short video."""

from pathlib import Path
from typing import BinaryIO

import av


def promised_bytes(path: Path, stream: av.VideoStream) -> int:
    """Returns the least size that the file's own structure implies, or 0 if it implies none."""
    kind = stream.container.format.name
    if "mp4" in kind and len(stream.index_entries):
        last = stream.index_entries[len(stream.index_entries) - 1]
        return last.pos + last.size
    if kind == "avi" or "matroska" in kind:
        with path.open("rb") as file:
            return _riff_end(file) if kind == "avi" else _segment_end(file)
    return 0


def _riff_end(file: BinaryIO) -> int:
    end = 0
    while (header := file.read(8)).startswith(b"RIFF"):  # A large AVI is several chunks.
        size = int.from_bytes(header[4:], "little")
        if size in (0, 2**32 - 1):  # Written to a pipe.
            break
        end = file.tell() + size
        file.seek(end + size % 2)
    return end


def _segment_end(file: BinaryIO) -> int:
    for name in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"):  # The EBML header, then the segment.
        if file.read(4) != name:
            return 0
        # A size is one byte long, plus one for each leading zero bit. All ones means "unknown".
        head = file.read(1)
        count = 9 - int.from_bytes(head).bit_length()
        unknown = 2 ** (7 * count) - 1
        size = int.from_bytes(head + file.read(count - 1)) & unknown
        if size == unknown:
            return 0
        file.seek(size, 1)
    return file.tell()
