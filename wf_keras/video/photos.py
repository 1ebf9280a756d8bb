"""Photos and animations, through Pillow."""

import contextlib
import functools
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

PHOTO_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "PPM", "WEBP", "AVIF")
# The further pictures of a JPEG or TIFF are previews and pages, not moments.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
# What undoes each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Timeline = Iterator[tuple[float, Callable[[], np.ndarray]]]
"""Each frame's time, with a function that makes its pixels, so that skipped frames cost little."""


class NotAPhoto(ValueError):
    """The file is in no photo format."""


class PhotoTooLarge(ValueError):
    """The photo is past Pillow's limit, which is 179 million pixels by default."""


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            yield Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            raise NotAPhoto(f"{path} is not a photo in a known format.") from None
        except Image.DecompressionBombError as error:
            raise PhotoTooLarge(f"{path} is too large: {error}") from error
        except (OSError, SyntaxError, EOFError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error


def _upright(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, this survives metadata that cannot be read or rewritten."""
    image.load()  # This turns a TIFF, and clears its orientation.
    try:
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, struct.error:
        return image
    return image if turn is None else image.transpose(turn)


def _to_rgb(image: Image.Image) -> np.ndarray:
    image = _upright(image)
    if image.mode[0] in "IF":  # Pillow would clip deep greys at 255.
        grey = np.asarray(image) * (255 if image.mode == "F" else 1 / 257)
        image = Image.fromarray(np.rint(grey).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def read_photo(path: Path) -> np.ndarray:
    """Returns a photo as upright uint8 RGB."""
    with _opened(path) as image:
        return _to_rgb(image)


def read_photo_size(path: Path) -> list[int] | None:
    """Returns the header's side lengths, sorted to ignore orientation, or None if unreadable."""
    with contextlib.suppress(ValueError, OSError), _opened(path) as image:
        return sorted(image.size)
    return None


class PhotoFile:
    """A photo as one frame, or an animation as many."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _opened(path) as image:
            self._times = [0.0]
            if image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False):
                self._first = _to_rgb(image)
                for frame in ImageSequence.Iterator(image):
                    frame.load()
                    # Browsers show a frame that has no duration for 100 ms.
                    self._times.append(self._times[-1] + (frame.info.get("duration") or 100) / 1000)
                self._times.pop()
            else:
                self._first = _to_rgb(image)
        self.size = self._first.shape[:2]
        self.stated_duration = self._times[-1]
        self.rate = (len(self._times) - 1) / (self._times[-1] or 1)

    def last_time(self) -> float:
        return self._times[-1]

    def timeline(self, start: float) -> Timeline:
        yield 0.0, lambda: self._first
        with _opened(self._path) as image:
            for index, time in enumerate(self._times[1:], 1):
                image.seek(index)
                yield time, functools.partial(_to_rgb, image.copy())

    def close(self) -> None:
        """Nothing stays open between reads."""
