"""Rules that distinguish covers, thumbnails and contact sheets from frames and photos."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from wf_keras.video.photos import read_photo_size

_COVER_WORDS = re.compile(
    r"\b(?:cover(?: ?art)?|folder|poster|preview|thumb(?:nail)?|contact ?sheet|montage|story ?board"
    r"|sprite(?: ?sheet)?|fan ?art|album ?art|banner|(?:hq|mq|sd|maxres)default)s?\b"
)
_VARIANT_WORDS = re.compile(r"\b(?:\d+ x \d+|\d+|small|medium|large|image|img|video)\b")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def select_frames(photos: Iterable[Path]) -> list[Path]:
    """Returns those of one directory's `photos` that are frames, in numeric order.

    The largest set of names that differ only in their numbers is the main sequence. Another photo
    is a frame if it is not named as a cover and is numbered like a continuation of that sequence.
    """
    photos = sorted(photos, key=_get_sort_key)
    sequences = defaultdict(list)
    for photo in photos:
        sequences[_get_name_pattern(photo)].append(photo)
    main_pattern = max(
        sequences, key=lambda name: (len(sequences[name]), not _find_cover_words(name), "0" in name)
    )
    main_sequence = sequences[main_pattern]
    numbered_count = sum(len(sequences[pattern]) for pattern in sequences if "0" in pattern)
    is_numbered = len(main_sequence) > 1 or numbered_count > len(photos) / 2

    def is_frame_pattern(pattern: str) -> bool:
        if _find_cover_words(pattern) - _find_cover_words(main_pattern):
            return False
        if "0" not in pattern:
            return not is_numbered
        if pattern == main_pattern or len(main_sequence) <= len(photos) / 3:
            return True
        parts, main_parts = pattern.split("0"), main_pattern.split("0")
        is_numbered_alike = (parts[0], len(parts)) == (main_parts[0], len(main_parts))
        return (is_numbered_alike or len(sequences[pattern]) > 1) and (
            read_photo_size(sequences[pattern][0]) == read_photo_size(main_sequence[-1])
        )

    selected = {photo for name in sequences if is_frame_pattern(name) for photo in sequences[name]}
    frames = [photo for photo in photos if photo in selected]
    return frames[1:] if _starts_with_numbered_cover(frames) else frames


def find_thumbnails(
    photos: Iterable[Path], clips: Collection[Path], recordings: Iterable[Path] = ()
) -> set[Path]:
    """Returns the `photos` that illustrate other data and are not examples themselves.

    Args:
        photos: The candidates.
        clips: Videos and frame directories. `a.jpg`, `a.mp4.jpg`, `a_thumb.jpg` and `thumbs/a.jpg`
            are thumbnails of `a.mp4`.
        recordings: Event recordings. A directory that contains these or `clips` may have a cover.
    """
    names = {(c.parent, _normalize_name(name)) for c in clips for name in (c.stem, c.name)}
    names_anywhere = {name for _, name in names}
    directories = {path.parent for path in (*clips, *recordings)}
    directories |= {ancestor for directory in directories for ancestor in directory.parents}

    def is_thumbnail(photo: Path) -> bool:
        name, directory_name = _normalize_name(photo.stem), _normalize_name(photo.parent.name)
        subject = " ".join(_COVER_WORDS.sub("", name).split())
        if (photo.parent, name) in names:
            return True
        if photo.parent not in directories:
            return bool(clips and _COVER_WORDS.fullmatch(directory_name)) and (
                subject in names_anywhere or directory_name.startswith("thumbnail")
            )
        # In a class such as "thumbs_up", the cover word is part of the label.
        return bool(_find_cover_words(name) - _find_cover_words(directory_name)) and (
            is_cover_name(photo) or subject == directory_name or (photo.parent, subject) in names
        )

    return set(filter(is_thumbnail, photos)) if directories else set()


def is_cover_name(path: Path) -> bool:
    """Returns whether the name denotes only a cover, as `poster.png` and `thumb_2.jpg` do."""
    remainder, cover_word_count = _COVER_WORDS.subn("", _normalize_name(path.stem))
    return bool(cover_word_count) and not _VARIANT_WORDS.sub("", remainder).strip()


def _get_name_pattern(path: Path) -> str:
    """Returns the stem in lower case, with each number replaced by 0."""
    return _NUMBER.sub("0", path.stem.lower())


def _normalize_name(name: str) -> str:
    """Returns the words and numbers of `name` in lower case, separated by spaces."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _find_cover_words(name: str) -> set[str]:
    return set(_COVER_WORDS.findall(_normalize_name(name)))


def _get_sort_key(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", path.stem.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _starts_with_numbered_cover(frames: list[Path]) -> bool:
    """Detects a cover such as `0.jpg` by its size, which differs from that of the other frames."""
    if len(frames) < 4:
        return False
    first_size, second_size = map(read_photo_size, frames[:2])
    if first_size == second_size or None in (first_size, second_size):
        return False
    return all(read_photo_size(frame) == second_size for frame in frames[2:])
