"""Writes small video files with PyAV."""

from fractions import Fraction

import av
import numpy as np

_BITS = 16


def numbered(number, height=48, width=64):
    """A frame that spells its number in black and white stripes, which survive any codec."""
    bits = (number >> np.arange(_BITS) & 1).astype(np.uint8) * 255
    return np.tile(bits.repeat(width // _BITS)[None, :, None], (height, 1, 3))


def numbers(frames):
    """Reads back the numbers of `numbered` frames."""
    stripes = frames.reshape(*frames.shape[:2], _BITS, -1).mean(axis=(1, 3))
    return ((stripes > 127) @ (1 << np.arange(_BITS))).tolist()


def quadrants(height=48, width=64):
    """A picture that every turn and mirror changes."""
    colours = [[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 60)]]
    return np.array(colours, np.uint8).repeat(height // 2, 0).repeat(width // 2, 1)


def assert_shows(frame, expected, tolerance=4):
    assert frame.shape == expected.shape
    assert frame.dtype == np.uint8
    error = np.abs(frame.astype(int) - expected).mean()
    assert error < tolerance, error


def write(path, frames, codec="libx264", rate=25, times=None, prepare=None, muxer=None, **settings):
    """Encodes RGB frames or `av.VideoFrame`s. `settings` are attributes of the encoder."""
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, rate)
        for index, pixels in enumerate(frames):
            is_array = isinstance(pixels, np.ndarray)
            frame = av.VideoFrame.from_ndarray(pixels.copy(), "rgb24") if is_array else pixels
            if index == 0:
                defaults = {"pix_fmt": "yuv420p", "gop_size": 20, "thread_count": 1}
                defaults |= {"height": frame.height, "width": frame.width}
                if times is not None:
                    defaults["time_base"] = Fraction(1, 600)
                for name, value in (defaults | settings).items():
                    setattr(stream.codec_context, name, value)
                if prepare:
                    prepare(stream)
            frame.time_base = Fraction(1, rate) if times is None else Fraction(1, 600)
            frame.pts = index if times is None else round(times[index] * 600)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count, codec="libx264", **options):
    return write(path, map(numbered, range(count)), codec, **options)
