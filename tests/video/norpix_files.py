"""Writes Norpix sequences, field by field as Piotr Dollár's toolbox describes them."""

import io

import numpy as np
from PIL import Image

FORMATS = {"raw": (100, 200), "JPEG": (102, 201), "PNG": (1, 2)}


def sequence(frames, codec="JPEG", rate=25.0, trailer=16, times=None, count=None, version=3):
    """Returns a file's bytes. `frames` are RGB, or grey with no channel axis."""
    frames = np.asarray(frames)
    colour, size = frames.ndim == 4, frames[0].size
    fields = [*frames.shape[2:0:-1], 24 if colour else 8, 8, size, FORMATS[codec][colour]]
    fields += [len(frames) if count is None else count, 0, size + trailer]
    data = np.array([0xFEED], "<u4").tobytes() + "Norpix seq\n\0".encode("utf-16-le")
    data += np.array([version, 1024], "<u4").tobytes() + bytes(512)
    data += np.array(fields, "<u4").tobytes() + np.array(rate, "<f8").tobytes() + bytes(432)
    for index, frame in enumerate(frames):
        if codec == "raw":
            data += (frame[..., ::-1] if colour else frame).tobytes()
        else:
            Image.fromarray(frame).save(picture := io.BytesIO(), codec, quality=95)
            data += (picture.tell() + 4).to_bytes(4, "little") + picture.getvalue()
        seconds, rest = divmod(
            round(1000 * (index / rate if times is None else times[index])), 1000
        )
        data += seconds.to_bytes(4, "little") + rest.to_bytes(trailer - 4, "little")
    return data
