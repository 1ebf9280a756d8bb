"""Finding recordings, videos and photos among the other things that folders hold."""

import contextlib
import os
import re
import struct
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, Image

from wf_keras import events, video
from wf_keras.events.formats import OPENERS, text
from wf_keras.video.cover_images import find_thumbnails, is_cover_name, select_frames
from wf_keras.video.photos import PHOTO_SUFFIXES

Kind = Literal["events", "video", "photo"]

KIND_NAMES: dict[Kind, str] = {"events": "event recordings", "video": "videos", "photo": "photos"}

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(events.SUFFIXES, "events"),
    **dict.fromkeys(video.SUFFIXES, "video"),
    # HEIC cannot be read, but its owner should hear why.
    **dict.fromkeys(PHOTO_SUFFIXES | {".heic", ".heif"}, "photo"),
}
_SYSTEM_NAMES = re.compile(
    r"(?i)\..*|~\$.*|__macosx|__pycache__|(eh)?thumbs\.db|desktop\.ini|icon\r|@eadir|#recycle"
    r"|\$recycle\.bin|system volume information|lost\+found"
)
_NOTE_NAMES = re.compile(
    r"(?i)((train|val|test)[-_ ])?(readme|notes?|labels?|classes|annotations?|manifest|metadata)"
)
# Grey levels between 8×8 thumbnails: neighbouring frames differ by less, unrelated photos by more.
_MOST_CHANGE = 25
# What a damaged picture raises. Reading it later says what is wrong.
_PILLOW_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, IndexError),
    *(struct.error, Image.DecompressionBombError),
)


def composed(name: str) -> str:
    """Returns text in one Unicode form. macOS writes "é" as two characters, and others as one."""
    return unicodedata.normalize("NFC", name)


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sorting key that ignores case and puts 2 before 10, the same on every system."""
    parts = re.split(r"([0-9]+)", composed(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def some(names: Iterable[object], most: int = 5) -> str:
    """Lists the first few names for a message."""
    texts = [*map(str, names)]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if texts[most:] else "")


def find_files(folder: Path, kind: Kind, all_frames: bool = False) -> list[Path]:
    """Returns what a model for `kind` takes in a folder, at any depth, and warns of the rest.

    Models of video and of photos take both. For the first, a folder of frames is one video, and
    with `all_frames` so is every folder of photos.
    """
    files = [*walk(folder)]
    found = [file for file, k in kinds_of(files).items() if (k == "events") == (kind == "events")]
    clips = set()
    if kind == "video":
        folders = photos_by_folder(found)
        clips = {parent for parent in folders if all_frames or are_frames(folders[parent])}
    if not found:
        wanted = KIND_NAMES[kind] if kind == "events" else "videos or photos"
        raise ValueError(f"{folder} has no {wanted} in it.")
    sources = as_clips(found, clips)
    warn_left_out(folder, files, expand_clips(sources, found))
    return sources


def walk(folder: Path, parents: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the files at any depth, in order, without hidden and system ones. Follows links."""
    if (real := folder.resolve()) in parents:
        return
    for path in contents(folder):
        yield from walk(path, parents | {real}) if os.path.isdir(path) else [path]


def contents(folder: Path) -> list[Path]:
    """Lists a folder in order, without hidden and system names."""
    names = (name for name in os.listdir(folder) if not _SYSTEM_NAMES.fullmatch(name))
    return [folder / name for name in sorted(names, key=natural_order)]


def kind_of(path: Path) -> Kind | None:
    """Tells a file's kind by its suffix. A GIF of one frame is a photo."""
    if path.suffix.lower() == ".gif":
        with contextlib.suppress(*_PILLOW_ERRORS), Image.open(path, formats=["GIF"]) as image:
            return "video" if getattr(image, "is_animated", False) else "photo"
    return _KINDS.get(path.suffix.lower())


def kinds_of(files: Iterable[Path]) -> dict[Path, Kind]:
    """Returns the kind of each file that is data, and not a note or a thumbnail."""
    kinds = {file: kind for file in files if (kind := kind_of(file))}
    texts = {file for file in kinds if OPENERS.get(file.suffix.lower()) is text.open_text}
    binary = {file.with_suffix(""): kinds[file] for file in kinds if file not in texts}
    recordings = _text_recordings(
        [f for f in texts if binary.get(f.with_suffix("")) in (None, "photo")]
    )
    kinds = {file: kind for file, kind in kinds.items() if file in recordings or file not in texts}
    files_by_kind = {kind: [file for file in kinds if kinds[file] == kind] for kind in KIND_NAMES}
    thumbnails = find_thumbnails(*(files_by_kind[kind] for kind in ("photo", "video", "events")))
    return {file: kind for file, kind in kinds.items() if file not in thumbnails}


def _text_recordings(texts: list[Path]) -> set[Path]:
    """Tells event files from notes. A damaged recording is no note: it must be reported."""
    texts = [file for file in texts if not _NOTE_NAMES.fullmatch(file.stem)]
    readable = [file for file in texts if os.path.isfile(file) and os.access(file, os.R_OK)]
    sound = {file for file in readable if text.has_event_line(file)}
    patterns, suffixes = {*map(_pattern, sound)}, {file.suffix.lower() for file in sound}
    prose = {file for file in readable if file not in sound and _is_prose(file)}
    return {
        file
        for file in texts
        if file.suffix.lower() in suffixes and (file not in prose or _pattern(file) in patterns)
    }


def _is_prose(file: Path) -> bool:
    with file.open("rb") as opened:
        opening = opened.read(1024)
    return bool(opening) and b"\0" not in opening


def _pattern(file: Path) -> str:
    return re.sub("[0-9]+", "0", file.name.lower())


def photos_by_folder(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Returns the photos of each directory that has no video or GIF, other than a preview."""
    photos, excluded = defaultdict(list), set()
    for file in files:
        if _has_photo_suffix(file):
            photos[file.parent].append(file)
        elif not is_cover_name(file):
            excluded.add(file.parent)
    return {directory: photos[directory] for directory in photos if directory not in excluded}


def are_frames(photos: Sequence[Path]) -> bool:
    """Tells one clip's frames from a collection of photos, by a few pairs of neighbours.

    Frames are named alike but for their numbers, have one size, name no camera in their EXIF, and
    either have "frame" in their names or resemble their neighbors.
    """
    frames = select_frames(photos)
    pattern, count = Counter(map(_pattern, frames)).most_common(1)[0]
    # A clip has a few covers at most, whatever their names are.
    candidate_count = sum(not is_cover_name(photo) for photo in {*photos} - {*frames}) + len(frames)
    if count < max(2, min(0.8 * candidate_count, candidate_count - 2), candidate_count / 2 + 0.5):
        return False
    numbered = [photo for photo in frames if _pattern(photo) == pattern]
    changes = []
    for first in range(0, count - 1, -(-count // 5)):
        try:
            with Image.open(numbered[first]) as one, Image.open(numbered[first + 1]) as other:
                if one.size != other.size or ExifTags.Base.Model in one.getexif():
                    return False
                changes.append(np.abs(_thumbnail(one) - _thumbnail(other)).mean())
        except _PILLOW_ERRORS:
            continue
    return "frame" in pattern or not changes or bool(np.median(changes) <= _MOST_CHANGE)


def _thumbnail(image: Image.Image) -> np.ndarray:
    image.draft("L", (8, 8))
    return np.asarray(image.convert("L").resize((8, 8), Image.Resampling.BOX), float)


def as_clips(files: Iterable[Path], frame_folders: set[Path]) -> list[Path]:
    """Replaces frames with their directory, and drops the thumbnails of those directories."""
    sources = [*dict.fromkeys(f.parent if f.parent in frame_folders else f for f in files)]
    photos = (p for p in sources if p not in frame_folders and _has_photo_suffix(p))
    thumbnails = find_thumbnails(photos, frame_folders)
    return [source for source in sources if source not in thumbnails]


def expand_clips(sources: Iterable[Path], files: Iterable[Path]) -> set[Path]:
    """Returns `sources`, and those of `files` that are the frames of a directory among them."""
    used = set(sources)
    directories = photos_by_folder(file for file in files if file.parent in used)
    return used.union(*map(select_frames, directories.values()))


def _has_photo_suffix(path: Path) -> bool:
    return _KINDS.get(path.suffix.lower()) == "photo"


def warn_left_out(folder: Path, paths: Iterable[Path], used: Iterable[Path]) -> None:
    """Names those of a folder's `paths` that are not `used`, so that none is dropped silently."""
    kept = set(used)
    if left := [path.relative_to(folder) for path in paths if path not in kept]:
        warnings.warn(f"Left out of {folder}: {some(left, 8)}.", stacklevel=2)
