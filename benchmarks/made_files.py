"""Videos and recordings of any length, for timing."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

import zoo
from wf_keras import events

RATE = 30


def panning(count: int, height: int, width: int, seed: int = 0) -> np.ndarray:
    """Returns frames of a camera that pans over a texture, while a square stays in the middle."""
    noise = np.random.default_rng(seed).integers(0, 256, (18, 32, 3), np.uint8)
    scene = cv2.resize(noise, (width + 4 * RATE, height), interpolation=cv2.INTER_CUBIC)
    frames = np.stack([scene[:, 4 * (index % RATE) :][:, :width] for index in range(count)])
    square = np.s_[height // 3 : height // 2, width // 3 : width // 2]
    frames[:, *square] = 255 - scene[square]
    return frames


def write_video(path: Path, seconds: int, height: int, width: int, seed: int = 0) -> Path:
    """Encodes one second of H.264, and repeats its packets."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "35"})
        stream.codec_context.height, stream.codec_context.width = height, width
        packets = []
        for index, pixels in enumerate(panning(RATE, height, width, seed)):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = index
            packets += stream.encode(frame)
        packets += stream.encode()
        for second in range(seconds):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.is_keyframe = stream, packet.is_keyframe
                copy.time_base, copy.duration = Fraction(1, RATE), 1
                copy.pts, copy.dts = ((t or 0) + second * RATE for t in (packet.pts, packet.dts))
                container.mux(copy)
    return path


def write_videos(folder: Path, count: int) -> list[Path]:
    """Writes two class folders of one-second videos, each of another size."""
    paths = [folder / "ab"[n % 2] / f"{n}.mp4" for n in range(count)]
    return [write_video(path, 1, 240, 320 + 2 * n, seed=n) for n, path in enumerate(paths)]


def write_digits(folder: Path, count: int) -> list[Path]:
    """Writes N-MNIST's layout. Each file is a sample recording, less some of its last events."""
    paths = [folder / "Train" / str(n % 10) / f"{n}.bin" for n in range(count)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        content = zoo.sample(f"digit_{number % 10}.bin").read_bytes()
        path.write_bytes(content[: len(content) - 5 * (number // 10)])
    return paths


def write_recording(path: Path, seconds: float) -> Path:
    """Repeats one sample recording."""
    digit = events.read(zoo.sample("digit_3.bin"), end=0.3).events
    whole = np.tile(digit, round(seconds / 0.3))
    whole["t"] += np.arange(len(whole)) // len(digit) * 300_000
    np.save(path, whole)
    return path
