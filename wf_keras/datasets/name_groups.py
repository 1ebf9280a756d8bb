"""Group keys from file and directory names. Examples with the same key share a source."""

import itertools
import re

from wf_keras.datasets.examples import Example, Examples

# Names that cameras and people give to unrelated files.
_GENERIC_WORDS = {
    *("clip", "data", "dsc", "dscf", "dscn", "event", "events", "example", "file", "frame", "gopr"),
    *("image", "img", "mov", "mvi", "photo", "pic", "pxl", "rec", "recording", "sample", "take"),
    *("test", "train", "v", "val", "vid", "video"),
}
# A letter after a number, or else the last number and the words after it.
_LAST_INDEX = re.compile(r"(?<=\d) ?[a-z]$| ?\d+(?! ?[a-z]$)\D*$")
_TIME_RANGE = re.compile(r"(.+) (\d\d+) (\d\d+)")
_SUBJECT = re.compile(r"\b(actor|participant|patient|person|signer|subject|user) ?(\d+)")


def get_index_keys(examples: Examples) -> list[str | None]:
    """Returns each name without its last index: `wave_3_1` and `wave_3_2` give `wave 3`."""
    names = _get_names(examples)
    keys = [
        _filter_generic_key(_LAST_INDEX.sub("", name, count=1), example)
        for name, example in zip(names, examples, strict=True)
    ]
    # An original, such as `wave_3` beside `wave_3 (1)`, has no index to remove.
    stems = {key for key, name in zip(keys, names, strict=True) if key != name}
    return [name if name in stems else key for name, key in zip(names, keys, strict=True)]


def get_range_keys(examples: Examples) -> list[str | None]:
    """Returns each name without a final time range: `abc_000010_000020` gives `abc`."""
    matches = map(_TIME_RANGE.fullmatch, _get_names(examples))
    return [
        _filter_generic_key(match[1], example) if match and int(match[2]) < int(match[3]) else None
        for match, example in zip(matches, examples, strict=True)
    ]


def get_subject_keys(examples: Examples) -> list[str | None]:
    """Returns the numbered person in each name: `user01_led` gives `user 1`."""
    matches = (_SUBJECT.search(_get_name(example)) for example in examples)
    return [f"{match[1]} {int(match[2])}" if match else None for match in matches]


def get_prefix_keys(examples: Examples) -> list[str | None]:
    """Returns the text before the label in each name: `ana_wave_left_1` gives `ana`."""

    def get_key(example: Example) -> str | None:
        labels = (label for label in map(_normalize_name, example.labels) if not label.isdecimal())
        name = f" {_get_name(example)} "
        return _filter_generic_key(name.rpartition(f" {next(labels, '')} ")[0].strip(), example)

    return [get_key(example) for example in examples]


def get_directory_keys(examples: Examples) -> list[str | None]:
    """Returns each parent directory's name: `wave/ana/1.mp4` gives `ana`."""
    return [_filter_generic_key(_normalize_name(e.path.parent.name), e) for e in examples]


def _get_names(examples: Examples) -> list[str]:
    """Returns the names without a suffix that they all share, such as `720p` or `cam1`."""
    reversed_words = [_get_name(example).split()[::-1] for example in examples]
    columns = zip(*reversed_words, strict=False)
    suffix_length = sum(1 for _ in itertools.takewhile(lambda words: len({*words}) == 1, columns))
    return [" ".join(words[suffix_length:][::-1]) for words in reversed_words]


def _get_name(example: Example) -> str:
    return _normalize_name(example.path.name if example.path.is_dir() else example.path.stem)


def _normalize_name(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()


def _filter_generic_key(key: str, example: Example) -> str | None:
    """Returns `None` for a key of generic words and labels alone, which identifies no source."""
    words = key.split()
    for label in example.labels:
        for word in _normalize_name(label).split():
            if word in words:
                words.remove(word)
    return key if set(words) - _GENERIC_WORDS else None
