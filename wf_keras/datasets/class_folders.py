"""Examples from a folder for each class."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from wf_keras import discovery
from wf_keras.datasets.examples import Example, Examples
from wf_keras.datasets.split_names import is_explicit_split_name, is_split_name, parse_splits
from wf_keras.discovery import KIND_NAMES, Kind, composed, some
from wf_keras.video.photos import PHOTO_SUFFIXES

_Classes = dict[Path, tuple[str, list[Path]]]
"""Each class directory's split directory name, which may be empty, and files."""

_PICTURES: tuple[Kind, ...] = ("video", "photo")
_FOLDERS_TO_JUDGE = 15


def read_class_folders(root: Path, kind: Kind | None = None) -> Examples:
    """Reads `root/<class>/...` or `root/<split>/<class>/...`. See `read_examples`."""
    files = [*discovery.walk(root)]
    kinds = {f: k for f, k in discovery.kinds_of(files).items() if f.parent != root}
    if kind is None:
        # Videos and photos count as one until it is known which photos are frames.
        counts = Counter(kinds.values())
        fewer, more = sorted(_PICTURES, key=counts.__getitem__)
        counts[more] += counts.pop(fewer, 0)
        takes_events = bool(kinds) and _commonest(root, counts) == "events"
    else:
        takes_events = kind == "events"
    classes = _find_classes(root, [f for f in kinds if (kinds[f] == "events") == takes_events])
    clips = set() if takes_events or kind == "photo" else _frame_folders(classes, kind)
    kinds |= dict.fromkeys(clips, "video")
    sources = set(discovery.as_clips((f for _, inside in classes.values() for f in inside), clips))
    entries = {
        path: (composed(folder.name).strip(), split_name or _get_inner_name(folder, path))
        for folder, (split_name, inside) in classes.items()
        for file in inside
        if (path := file.parent if file.parent in clips else file) in sources
    }
    splits = parse_splits(split_name for _, split_name in entries.values())
    found = [Example(path, (label,), splits.get(name)) for path, (label, name) in entries.items()]
    if found and kind is None:
        kind = "events" if takes_events else _choose_picture_kind(found, kinds)

    def is_example(path: Path) -> bool:
        """A photo among videos is a still clip, unless its format, such as HEIC, is unreadable."""
        is_still = kind == "video" and path.suffix.lower() in {*PHOTO_SUFFIXES, ".gif"}
        return kinds[path] == kind or is_still

    examples = [example for example in found if is_example(example.path)]
    if not examples or kind is None:
        raise _nothing_found(root, files, kind)

    used = discovery.expand_clips((example.path for example in examples), kinds)
    beside = (p for parent in {f.parent for f in classes} for p in discovery.contents(parent))
    empty = sorted(p for p in beside if os.path.isdir(p) and not discovery.contents(p))
    discovery.warn_left_out(root, [*empty, *files], used)
    return Examples(examples, kind)


def _choose_picture_kind(examples: list[Example], kinds: Mapping[Path, Kind]) -> Kind:
    """Returns "photo" only if videos are a small minority, and some class has none."""
    videos = [example for example in examples if kinds[example.path] == "video"]
    is_in_every_class = {e.labels for e in videos} == {e.labels for e in examples}
    return "video" if is_in_every_class or 3 * len(videos) > len(examples) else "photo"


def _commonest(root: Path, counts: Mapping[Kind, int]) -> Kind:
    """A few files of another kind are strays. Many leave it open what the data is."""
    first, *others = sorted(counts, key=counts.__getitem__, reverse=True)
    if others and counts[others[0]] > counts[first] / 2:
        found = " and ".join(f"{count} {KIND_NAMES[kind]}" for kind, count in counts.items())
        raise ValueError(
            f"{root} holds more than one kind of file. Choose events, video or photo with kind or "
            f"--kind. Received: {found}"
        )
    return first


def _by_subfolder(folder: Path, files: list[Path]) -> dict[Path, list[Path]]:
    children = defaultdict(list)
    for file in files:
        if file.parent != folder:
            children[folder / file.parts[len(folder.parts)]].append(file)
    return children


def _get_inner_name(class_folder: Path, path: Path) -> str:
    """Returns the middle of `<class>/<name>/...`, which may be a split, or an empty string."""
    first, *rest = path.relative_to(class_folder).parts
    return first if rest else ""


def _find_split_directories(children: Mapping[Path, list[Path]]) -> list[Path]:
    """Returns the `children` that are splits. "train" beside "car" is a class, as "eval" can be."""
    named = [child for child in children if is_split_name(child.name)]
    explicit = [child for child in named if is_explicit_split_name(child.name)]
    if len(explicit) > 1 or (explicit and len(named) == len(children)):
        return named
    wrappers = [child for child in named if _only_wraps(child, children[child])]
    return named if len(wrappers) >= min(2, len(children)) else []


def _find_classes(folder: Path, files: list[Path]) -> _Classes:
    children = _by_subfolder(folder, files)
    if splits := _find_split_directories(children):
        return {
            child: (split.name, inside)
            for split in splits
            for child, inside in _classes_of_split(split, children[split]).items()
        }
    if len(children) == 1:
        [(only, inside)] = children.items()
        if _only_wraps(only, inside):
            return _find_classes(only, inside)
    doubtful = [c for c in children if _mentions_split(c) and _only_wraps(c, children[c])]
    if doubtful:
        warnings.warn(
            f"{doubtful[0]} is taken as a class, because these folders are not all named as "
            f"splits: {some(child.name for child in children)}. Splits are train, val and test.",
            stacklevel=2,
        )
    return {child: ("", inside) for child, inside in children.items()}


def _mentions_split(folder: Path) -> bool:
    words = re.findall("[a-z]+", folder.name.lower())
    return any(map(is_split_name, [folder.name, *words]))


def _classes_of_split(split: Path, files: list[Path]) -> dict[Path, list[Path]]:
    """Enters `train/train`, which unpacking `train.zip` leaves."""
    children, twin = _by_subfolder(split, files), split / split.name
    if [*children] == [twin] and _only_wraps(twin, children[twin]):
        return _by_subfolder(twin, children[twin])
    return children


def _only_wraps(folder: Path, files: list[Path]) -> bool:
    """Tells a folder of class folders, as unpacking an archive leaves one, from a class."""
    if any(file.parent == folder for file in files):
        return False
    photos = discovery.photos_by_folder(files)
    return not _mostly_frames([photos[child] for child in photos if child.parent == folder])


def _mostly_frames(folders: list[list[Path]]) -> bool:
    judged = folders[:: len(folders) // _FOLDERS_TO_JUDGE + 1]
    return sum(map(discovery.are_frames, judged)) > len(judged) / 2


def _frame_folders(classes: _Classes, kind: Kind | None) -> set[Path]:
    """A class folder is never a clip. Those below it are judged together, so that none is odd."""
    photos = discovery.photos_by_folder(f for _, inside in classes.values() for f in inside)
    below = {f: photos[f] for f in photos if f not in classes and not is_split_name(f.name)}
    return set(below) if kind == "video" or _mostly_frames([*below.values()]) else set()


def _nothing_found(root: Path, files: list[Path], kind: Kind | None) -> ValueError:
    wanted = KIND_NAMES[kind] if kind else "event recordings, videos or photos"
    tables = [file for file in files if file.parent == root and file.suffix.lower() == ".csv"]
    return ValueError(
        f"{root} has no class folders of {wanted}, such as {root / 'wave' / '1.mp4'}. "
        + (f"If {tables[0]} is a manifest, name that instead. " if tables else "")
        + f"Received: {some(file.relative_to(root) for file in files) or 'no files'}"
    )
