"""Norpix `.seq` files, in which Olympic Sports and Caltech Pedestrians come.

After a header of 1,024 bytes come the frames, each followed by its time. Raw frames are evenly
spaced. A JPEG or PNG frame starts with its length, and ends with 8 or 16 bytes.
"""

import functools
import io
import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from wf_keras.video.clip import DEFAULT_RATE
from wf_keras.video.photos import Timeline

_MAGIC = b"\xed\xfe\0\0" + "Norpix seq".encode("utf-16-le")
# Magic, version, header size; width, height, bits a pixel, format, frames, raw spacing; rate.
_HEADER = struct.Struct("<24s4xiI512x3I8x2I4xId432x")
_LENGTH, _STAMP = struct.Struct("<I"), struct.Struct("<IH")  # The stamp: seconds and milliseconds.
_RAW_CHANNELS = {(100, 8): 1, (200, 24): 3}
_CODECS = {1: "PNG", 2: "PNG", 102: "JPEG", 201: "JPEG"}
_NEWEST_VERSION = 4


def is_norpix(path: Path) -> bool:
    """Tells a Norpix sequence by its first bytes."""
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


class NorpixFile:
    """A sequence of raw, JPEG or PNG frames, grey or colour, of 8 bits a channel."""

    def __init__(self, path: Path) -> None:
        self._path, self._bytes = path, path.stat().st_size
        self._file = path.open("rb")
        try:
            self._inspect()
        except BaseException:
            self.close()
            raise

    def _inspect(self) -> None:
        header = _HEADER.unpack(self._read(0, _HEADER.size))
        _, version, header_size, width, height, bits, kind, count, spacing, rate = header
        self._codec, self._channels = _CODECS.get(kind), _RAW_CHANNELS.get((kind, bits), 0)
        is_known = version <= _NEWEST_VERSION and header_size == _HEADER.size
        if not (is_known and (self._codec or self._channels) and bits in (8, 24)):
            raise ValueError(
                f"{self._path} is a kind of Norpix sequence that is not supported. Those up to "
                f"version {_NEWEST_VERSION} are, with 8-bit raw, JPEG or PNG frames. Export it as "
                f"AVI. Received: version {version}, image format {kind}, {bits} bits a pixel"
            )
        self.size = height, width
        raw_size = height * width * self._channels
        if not (height and width and (self._codec or spacing >= raw_size + _STAMP.size)):
            raise ValueError(f"{self._path} is damaged: its header has an impossible frame size.")
        if self._codec:
            self._frames = list(self._compressed_frames(count))
        else:
            end = _HEADER.size + count * spacing if count else self._bytes
            starts = range(_HEADER.size, end, spacing)
            self._read(starts[-1] if starts else 0, raw_size)
            self._frames = [(start, raw_size) for start in starts]
        if not self._frames:
            raise ValueError(f"{self._path} has no frames.")
        self._times = self._clock(rate)
        self.stated_duration = self.last_time()
        self.rate = (len(self._times) - 1) / (self.stated_duration or 1)

    def _read(self, start: int, size: int) -> bytes:
        if start + size > self._bytes:
            raise ValueError(
                f"{self._path} is truncated or damaged: it has {self._bytes:,} bytes, and needs "
                f"at least {start + size:,}."
            )
        self._file.seek(start)
        return self._file.read(size)

    def _compressed_frames(self, count: int) -> Iterator[tuple[int, int]]:
        """Yields each frame's start and size. A recorder that was interrupted leaves `count` 0."""
        start, found = _HEADER.size, 0
        while found < count if count else start < self._bytes:
            (length,) = _LENGTH.unpack(self._read(start, _LENGTH.size))
            if length <= _LENGTH.size:
                raise ValueError(f"{self._path} is damaged: frame {found} has no length.")
            yield start + _LENGTH.size, length - _LENGTH.size
            start, found = start + length + 8, found + 1
            if start + 8 <= self._bytes and not any(self._read(start, 8)):
                start += 8

    def _clock(self, rate: float) -> np.ndarray:
        """The header's rate is only what was asked of the camera, so the stamps come first."""
        stamps = [_STAMP.unpack(self._read(sum(frame), _STAMP.size)) for frame in self._frames]
        milliseconds = np.array(stamps, np.int64) @ (1000, 1)
        if (np.diff(milliseconds) > 0).all():
            return (milliseconds - milliseconds[0]) / 1000
        return np.arange(len(stamps)) / (rate if 1e-3 < rate < math.inf else DEFAULT_RATE)

    def _pixels(self, index: int) -> np.ndarray:
        data = self._read(*self._frames[index])
        if not self._codec:
            bgr = np.frombuffer(data, np.uint8).reshape(*self.size, self._channels)
            return np.broadcast_to(bgr[..., ::-1], (*self.size, 3))
        try:
            image = Image.open(io.BytesIO(data), formats=[self._codec])
            if image.size[::-1] != self.size:
                raise ValueError(f"its size, {image.size}, is not the header's")
            return np.asarray(image.convert("RGB"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise ValueError(f"{self._path} is damaged at frame {index}: {error}") from error

    def last_time(self) -> float:
        return float(self._times[-1])

    def timeline(self, start: float) -> Timeline:
        for index, time in enumerate(self._times.tolist()):
            yield time, functools.partial(self._pixels, index)

    def close(self) -> None:
        self._file.close()
