"""Video files, through PyAV: true times, upright square pixels, and seeking."""

import contextlib
import functools
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from wf_keras.video.hlg import convert_hlg_to_srgb
from wf_keras.video.photos import Timeline
from wf_keras.video.truncation import promised_bytes

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm"}
    | {".wmv", ".y4m"}
)
MAX_PIXELS = 210_000_000
"""The largest frame. 16K video has 133 million pixels, and a phone's photo up to 200 million."""

# Playlists and scripts are left out, because they open other files and addresses. Audio formats
# are let in so that the error can say what they are.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,obu,ivf,ogg,"
    "mxf,nut,dv,rm,mjpeg,jpeg_pipe,yuv4mpegpipe,gif,wav,mp3,aac,flac",
}
# Nearer than this many seconds, decoding onwards is as quick as seeking.
_NEAR = 1.0
# Tapes, discs and broadcasts: these have no index, and people join them byte to byte.
_JOINABLE = ("mpeg", "mpegts")
_RAW = ("h264", "hevc", "m4v", "mpegvideo")
_CLOCK_PROBES = 64
# DivX and XviD write placeholder packets up to this size, which may or may not yield a frame.
_MAX_PLACEHOLDER_BYTES = 19
_H264_DELIMITER = b"\0\0\0\1\x09\xf0"


class VideoFile:
    """The main video stream of a local file. Times count from its first frame."""

    def __init__(self, path: Path, demuxer: str | None = None) -> None:
        self._path, self._demuxer = path, demuxer
        self._reformatter = VideoReformatter()
        with self._errors():
            self._open()
            try:
                self._inspect()
            except BaseException:
                self.close()
                raise

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            if isinstance(error, PermissionError):
                raise PermissionError(f"{self._path} cannot be read: {error.strerror}.") from error
            raise ValueError(
                f"{self._path} is damaged, or is not a video or photo in a known format: "
                f"{error.strerror}."
            ) from error

    def _container(self, packets_only: bool = False) -> InputContainer:
        # FFmpeg decodes frames to describe them, which is most of the time of opening.
        return av.open(
            f"file:{self._path.absolute()}",
            format=self._demuxer,
            options={"skip_frame": "all"} if packets_only else None,
            container_options=dict(_OPTIONS),
        )

    def _open(self) -> None:
        self._input = self._container()
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in self._input.streams.video if not s.disposition & cover_art]
        if not streams:
            kinds = sorted({s.type for s in self._input.streams} - {"video"})
            self.close()
            raise ValueError(f"{self._path} has no video in it. Streams found: {kinds}")
        best = self._input.streams.best("video")
        self._stream = next((s for s in streams if s is best), streams[0])
        if self._stream.codec_context is None:
            self.close()
            raise ValueError(f"{self._path} uses a video codec that FFmpeg cannot decode.")
        # With threads, FFmpeg at times fails to mark a broken last frame, the only sign of a cut
        # stream. `_packets` makes up for that in H.264.
        decoder = self._stream.codec_context
        self._is_stream = self._input.format.name in (*_JOINABLE, *_RAW)
        is_safe = not self._is_stream or decoder.name in ("h264", "hevc", "mpeg2video")
        decoder.thread_type = "AUTO" if is_safe else "NONE"

    def _inspect(self) -> None:
        """Refuses what cannot be read, then learns the geometry and clock from the first frame."""
        path, stream = self._path, self._stream
        if self._input.metadata.get("major_brand") in ("heic", "heix", "mif1"):
            raise ValueError(f"{path} is a HEIC photo, which is not supported. Convert it to JPEG.")
        self._check_size(stream.codec_context.height, stream.codec_context.width)
        promised, actual = promised_bytes(path, stream), path.stat().st_size
        if promised > actual:
            raise ValueError(f"{path} is truncated: it has {actual:,} of {promised:,} bytes.")
        self.rate = float(stream.average_rate or stream.guessed_rate or 25)
        self.stated_duration = (self._input.duration or 0) / av.time_base
        self._unit = float(stream.time_base or 0)
        # AVI stores no presentation times, and FFmpeg's guesses are wrong around B-frames.
        self._is_avi = self._input.format.name == "avi"
        self._is_joinable = self._input.format.name in _JOINABLE

        frames = self._decode()
        first = next(frames, None)
        if first is None:
            raise ValueError(f"{path} has no frames that can be decoded.")
        # An AVI frame has the timestamp of the packet that releases it from the reorder buffer, so
        # this many frames follow the last packet.
        self._delayed_frames = stream.codec_context.reorder_depth if self._is_avi else 0
        self._unread: Iterator[av.VideoFrame] | None = itertools.chain([first], frames)
        # Without one clock for the whole file, frames are counted from its start.
        self._origin = None if self._is_joinable and self._clock_restarts() else self._stamp(first)

        aspect = float(stream.sample_aspect_ratio or 1)
        width = first.width if abs(aspect - 1) < 0.01 else max(1, round(first.width * aspect))
        self._check_size(first.height, width)
        self._stored_size = first.height, width
        # The display matrix sends (x, y) to (ax + cy, bx + dy).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._flips = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        self.size = self._stored_size[::-1] if self._transposed else self._stored_size

    def _check_size(self, height: int, width: int) -> None:
        if height * width > MAX_PIXELS:
            raise ValueError(
                f"{self._path} is too large: a frame may have {MAX_PIXELS:,} pixels. "
                f"Received: {width}×{height}"
            )

    def _clock_restarts(self) -> bool:
        """Reads the clock at evenly spread bytes, to see whether it ever goes back."""
        stamps: list[int] = []
        with self._container(packets_only=True) as container:
            stream = container.streams[self._stream.index]
            for byte in np.linspace(0, self._path.stat().st_size, _CLOCK_PROBES, endpoint=False):
                container.seek(int(byte), unsupported_byte_offset=True)
                known = (p.dts for p in container.demux(stream) if p.dts is not None)
                stamps.extend(itertools.islice(known, 1))
        return stamps != sorted(stamps)

    def _stamp(self, frame: av.VideoFrame) -> int | None:
        return frame.dts if self._is_avi else frame.best_effort_timestamp

    def _packets(self) -> Iterator[av.Packet]:
        decoder = self._stream.codec_context
        decoder.skip_frame = "DEFAULT"
        for packet in self._input.demux(self._stream):
            if not packet.size and self._is_stream and decoder.name == "h264":
                # The empty last packet brings out frames that a thread has yet to find broken.
                # One with no picture for each thread makes them all finish first.
                decoder.skip_frame = "NONREF"  # Or else a packet with no picture is an error.
                yield from (av.Packet(_H264_DELIMITER) for _ in range(decoder.thread_count))
            yield packet

    def _decode(self, from_key_frame: bool = False) -> Iterator[av.VideoFrame]:
        started, packets, were_key = False, self._packets(), []
        if from_key_frame:
            packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)
        for packet in packets:
            # A join also marks a packet as corrupt. If it truly is, its frame will say so.
            if packet.is_corrupt and not self._is_joinable:
                raise ValueError(f"{self._path} is truncated or damaged at byte {packet.pos}.")
            if not started:
                were_key.append(packet.is_keyframe)
            try:
                for frame in self._stream.decode(packet):
                    started = True
                    yield frame
            except av.InvalidDataError:
                # A broadcast recording, or a seek in one, may begin before a key frame.
                if started or were_key[-self._packets_in_flight() :][0]:
                    raise

    def _packets_in_flight(self) -> int:
        """With a thread for each packet, an error belongs to the oldest of this many."""
        decoder = self._stream.codec_context
        return decoder.thread_count if self._is_stream and decoder.name in ("h264", "hevc") else 1

    def _convert_to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Returns uint8 SDR pixels. Unconverted HDR has low contrast and saturation."""
        height, width = self._stored_size
        if frame.color_trc == ColorTrc.ARIB_STD_B67:
            # FFmpeg's own conversion clips highlights, and takes seconds to initialize per file.
            signal = self._reformatter.reformat(frame, width, height, "rgb48le").to_ndarray()
            return convert_hlg_to_srgb(signal, frame.color_primaries != ColorPrimaries.BT709)
        is_hdr10 = frame.color_trc == ColorTrc.SMPTE2084
        return self._reformatter.reformat(
            frame,
            width,
            height,
            "rgb24",
            dst_color_trc=ColorTrc.IEC61966_2_1 if is_hdr10 else None,
            dst_color_primaries=ColorPrimaries.BT709 if is_hdr10 else None,
        ).to_ndarray()

    def _pixels(self, frame: av.VideoFrame, time: float) -> np.ndarray:
        if frame.is_corrupt:
            raise ValueError(f"{self._path} is damaged at {time:.2f} s.")
        with self._errors():
            pixels = self._convert_to_rgb(frame)
        if self._transposed:
            pixels = cv2.transpose(pixels)
        if any(self._flips):
            pixels = cv2.flip(pixels, -1 if all(self._flips) else int(self._flips[0]))
        return pixels

    def _seek(self, start: float) -> Iterator[av.VideoFrame]:
        """Returns frames from `start` or before. Some formats overshoot: then it aims earlier."""
        unread, self._unread = self._unread, None
        if self._input.format.name == "mpeg":
            start -= _NEAR  # After a seek, times are guesses until the next one that is stored.
        margin = 0.0
        while self._origin is not None and start - margin > _NEAR:
            unread = None
            try:
                target = self._origin + int((start - margin) / self._unit)
                self._input.seek(target, stream=self._stream)
            except av.FFmpegError:
                break
            # With no index, a seek lands between key frames, where decoding gives nothing.
            frames = self._decode(from_key_frame=self._is_joinable)
            first = next(frames, None)
            stamp = None if first is None or first.is_corrupt else self._stamp(first)
            if first and stamp is not None and (stamp - self._origin) * self._unit <= start:
                return itertools.chain([first], frames)
            margin = 2 * margin + _NEAR
        if unread is None:
            self.close()
            self._open()
        return unread or self._decode()

    def timeline(self, start: float) -> Timeline:
        time, shift, step = None, 0.0, 1 / self.rate
        with self._errors():
            for frame in self._seek(start):
                stamp = self._stamp(frame)
                if stamp is None or self._origin is None:
                    time = 0.0 if time is None else time + step
                else:
                    stated = (stamp - self._origin) * self._unit
                    if time is not None and stated + shift < time - _NEAR:  # The clock was reset.
                        shift = time + step - stated
                    time = max(stated + shift, time or 0.0)
                yield time, functools.partial(self._pixels, frame, time)

    def last_time(self) -> float:
        """Finds the last frame's time from the last packets: headers are often wrong or absent."""
        with self._errors():
            for near_end in (True, False) if self._origin is not None else (False,):
                with self._container(packets_only=True) as container:
                    stream = container.streams[self._stream.index]
                    origin = self._origin or 0
                    if near_end and self.stated_duration > 10 * _NEAR:
                        with contextlib.suppress(av.FFmpegError):
                            target = origin + int((self.stated_duration - 10 * _NEAR) / self._unit)
                            container.seek(target, stream=stream)
                    packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
                    stamps, last_size = [], 0
                    for packet in packets:
                        uses_dts = self._is_avi or packet.pts is None
                        stamps.append(packet.dts if uses_dts else packet.pts)
                        last_size = packet.size
                known = [stamp for stamp in stamps if stamp is not None]
                if self._origin is None:
                    time = (len(stamps) - 1) / self.rate
                elif known:
                    time = (max(known) - origin) * self._unit + self._delayed_frames / self.rate
                else:
                    continue
                is_uncertain = self._is_avi and last_size <= _MAX_PLACEHOLDER_BYTES
                return self._decode_last_time(time - _NEAR) if is_uncertain else time
        return 0.0

    def _decode_last_time(self, start: float) -> float:
        """Decodes from `start` to the end, in a second reader so that this one does not move."""
        with contextlib.closing(VideoFile(self._path)) as reader:
            return max(time for time, _ in reader.timeline(start))

    def close(self) -> None:
        self._input.close()
