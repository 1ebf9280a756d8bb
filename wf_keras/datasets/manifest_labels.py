"""Parsing of a manifest's label cells. Text is kept as written unless it is clearly formatting."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from wf_keras.discovery import composed

_QUOTED_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_QUOTED_LIST = re.compile(rf"\[ ?(?:(?:{_QUOTED_ITEM.pattern}),? ?)*\]")
_UNQUOTED_LIST = re.compile(r"\[[^][]*\]")
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def normalize_text(cell: str) -> str:
    """Returns `cell` in NFC, with each run of whitespace or line breaks as one space."""
    return " ".join(composed(cell).split())


def normalize_numbers(names: Iterable[str]) -> dict[str, str]:
    """Maps each of a column's `names` to itself, or `3.0` to `3` if the zeros are formatting.

    They are formatting, as pandas and spreadsheets write integers, only if every decimal number in
    the column ends in `.0`, or every one in `.00`.
    """
    decimals = {name: _DECIMAL.fullmatch(name) for name in set(names)}
    fractions = {match[2] for match in decimals.values() if match}
    is_formatting = fractions in ({"0"}, {"00"})
    return {name: match[1] if match and is_formatting else name for name, match in decimals.items()}


def parse_labels(path: Path, cells: Iterable[str], separator: str) -> dict[str, list[str]]:
    """Returns the labels in each of `cells`, which are all the label cells of one manifest.

    Args:
        path: The manifest, for warnings.
        cells: The cells as written.
        separator: The manifest's column separator. Beside `;`, `1,5` is a decimal number.
    """
    texts = {cell: normalize_text(cell) for cell in set(cells)}
    lists = _parse_bracketed_lists({*texts.values()} - {""})
    parts = {text: _split_text(text, "[;|]") for text in texts.values() if text not in lists}
    comma_lists = _parse_comma_lists(path, {p for each in parts.values() for p in each}, separator)
    for text, each in parts.items():
        lists[text] = [name for part in each for name in comma_lists.get(part, [part])]
    names = normalize_numbers(name for each in lists.values() for name in each)
    return {cell: [names[name] for name in lists[text]] for cell, text in texts.items()}


def _split_text(text: str, pattern: str) -> list[str]:
    return [name for part in re.split(pattern, text) if (name := part.strip())]


def _parse_bracketed_lists(texts: set[str]) -> dict[str, list[str]]:
    """Parses `['a', 'b']`, and `[a, b]` in a column of such lists. `[unknown]` is no list."""
    lists = {}
    for text in filter(_QUOTED_LIST.fullmatch, texts):
        items = ("".join(groups).strip() for groups in _QUOTED_ITEM.findall(text))
        lists[text] = [re.sub(r"""\\(['"\\])""", r"\1", item) for item in items if item]
    others = texts - lists.keys()
    is_numeric = all(re.fullmatch(r"\[[-\d. ]+\]", text) for text in others)
    has_separator = any(re.search("[,;|]", text) for text in others)
    if all(map(_UNQUOTED_LIST.fullmatch, others)) and (is_numeric or has_separator):
        pattern = " " if is_numeric else "[,;|]"  # NumPy prints no commas.
        lists |= {text: _split_text(text[1:-1], pattern) for text in others}
    return lists


def _parse_comma_lists(path: Path, texts: set[str], separator: str) -> dict[str, list[str]]:
    """Splits the `texts` that have commas, if the items are labels elsewhere in the column."""
    lists = {text: _split_text(text, ",") for text in sorted(texts) if "," in text}
    if separator == ";" and all(map(_DECIMAL.fullmatch, lists)):
        return {}
    candidates = {
        text: items
        for text, items in lists.items()
        if "," in _THOUSANDS_COMMA.sub("", text) or texts.issuperset(items)
        if not re.fullmatch(r"-?\d+,0+", text) or texts.issuperset(items)
    }
    counts = Counter(name for text in texts for name in {*lists.get(text, [text])})
    reused_count = sum(any(counts[name] > 1 for name in items) for items in candidates.values())
    # In "walk, fast" and "walk, slow", the second item is a qualifier: it never comes first.
    first_items = {name for text in texts for name in lists.get(text, [text])[:1]}
    later_items = {name for items in candidates.values() for name in items[1:]}
    if reused_count > len(candidates) / 2 and first_items & later_items:
        return lists
    if candidates:
        warnings.warn(
            f"In {path}, {next(iter(candidates))!r} is read as one label. For several, put ';' "
            "between them.",
            stacklevel=2,
        )
    return {}
