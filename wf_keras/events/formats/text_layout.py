"""The encoding, header, separator and column names of an event text file."""

import collections
import re
from pathlib import Path
from typing import NamedTuple, TextIO

from wf_keras.events.formats import tables
from wf_keras.events.recording import LARGEST_SIDE
from wf_keras.utils.text_decoding import detect_encoding

TRUE_VALUES = ["1", "true", "True", "TRUE", "on", "On", "ON"]
FALSE_VALUES = ["0", "-1", "false", "False", "FALSE", "off", "Off", "OFF"]
_ENCODING_PREFIX_BYTES = 2**14
MAX_LINE_LENGTH = 2**16
_MAX_HEADER_LINE_COUNT = 10_000
_SAMPLED_ROW_COUNT = 7
_VALUE = re.compile(
    rf"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|{'|'.join(TRUE_VALUES + FALSE_VALUES)}"
)
_SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"
_MISSING_VALUE = re.compile(rf"{_SPREADSHEET_ERROR}|Err:\d+|(?i:nan|n/?a|null|none|-?inf)")
_COMMENT = re.compile(rf"(?:(?!{_SPREADSHEET_ERROR})#|%|//).*")
# E2VID's files start with the width and height.
_SIZE_LINE = re.compile(r'[\s"]*([1-9]\d*)"?(?:\s*[,;|]\s*| +|\t)"?([1-9]\d*)[\s,;|"]*')


class Layout(NamedTuple):
    """How a text file stores events.

    Attributes:
        encoding: The codec name.
        header: The lines before the first event.
        separator: The character between fields.
        numeric: Whether each field of an event is a number. Empty if the file has no event.
    """

    encoding: str
    header: list[str]
    separator: str = " "
    numeric: tuple[bool, ...] = ()

    def open_file(self, path: Path) -> TextIO:
        return path.open(encoding=self.encoding, errors="replace")

    def check_row(self, line: str, line_number: int) -> None:
        """Raises `ValueError` unless `line` is blank, a comment or an event."""
        fields = split_fields(line, self.separator)
        if fields and (
            len(fields) != len(self.numeric)
            or not all(_VALUE.fullmatch(f) for f, n in zip(fields, self.numeric, strict=True) if n)
        ):
            raise ValueError(
                f"Line {line_number} is truncated or damaged: it should have {len(self.numeric)} "
                f"values, like the other events. Received: {line.strip()[:80]!r}"
            )


def split_fields(line: str, separator: str) -> list[str]:
    """Splits a line, without its comment, padding, quotes or trailing empty fields."""
    line = _COMMENT.sub("", line).replace('"', "").rstrip(separator + " \t\n\x1a")
    return (
        line.split() if separator == " " or not line else [*map(str.strip, line.split(separator))]
    )


def detect_layout(path: Path) -> Layout:
    """Reads the start of a file. Raises `ValueError` if it is not event text."""
    with path.open("rb") as file:
        # An interrupted write can leave a tail of NUL, which is reported as a damaged line.
        prefix = file.read(_ENCODING_PREFIX_BYTES)
        encoding = detect_encoding(prefix.rstrip(b"\0") or prefix)
    # ASCII at the start says nothing about comments further on.
    layout = Layout("utf-8" if encoding == "ascii" else encoding, [])

    lines: list[str] = []
    row_formats: dict[int, tuple[str, tuple[bool, ...]]] = {}
    with layout.open_file(path) as file:
        while len(row_formats) < _SAMPLED_ROW_COUNT and len(lines) < _MAX_HEADER_LINE_COUNT:
            if not (line := file.readline(MAX_LINE_LENGTH)):
                break
            if len(line) == MAX_LINE_LENGTH:
                raise _make_no_events_error(line)
            if row_format := _detect_row_format(line):
                row_formats[len(lines)] = row_format
            lines.append(line.rstrip("\n"))
    if row_formats:
        # By majority, because the first row may be damaged.
        counts = collections.Counter(row_formats.values())
        row_format = max(counts, key=lambda found: (counts[found], found[1].count(True) == 4))
        first_index = next(index for index, found in row_formats.items() if found == row_format)
        return Layout(layout.encoding, lines[:first_index], *row_format)
    # A file of no events has nothing but comments, a size and the names of its columns.
    for line in lines:
        if len(lines) == _MAX_HEADER_LINE_COUNT or not (
            re.fullmatch(r"[\s,;]*", _COMMENT.sub("", line))
            or parse_size_line(line)
            or _parse_column_names(line, 0)
        ):
            raise _make_no_events_error(line)
    return layout._replace(header=lines)


def check_header(layout: Layout) -> None:
    """Raises `ValueError` for a line before the first event that is a damaged event, no title."""
    follows_names = False
    for line_number, line in enumerate(layout.header, 1):
        fields = split_fields(line, layout.separator)
        if not fields or _is_index_header(fields) or (parse_size_line(line) and not follows_names):
            continue
        is_number = [bool(_VALUE.fullmatch(field)) for field in fields]
        is_missing = [bool(_MISSING_VALUE.fullmatch(field)) for field in fields]
        value_count = sum(is_number) + sum(is_missing)
        if (
            (follows_names and value_count)
            or value_count >= max(3, len(fields) / 2)
            or (value_count >= 2 and (is_number[0] or is_missing[0]))
        ):
            layout.check_row(line, line_number)
        names = _parse_column_names(line, len(layout.numeric))
        follows_names = follows_names or tables.names_all_roles(names)


def find_column_names(layout: Layout) -> list[str]:
    """Returns the names in the last line of the header that has any, even if it is a comment."""
    parsed = (_parse_column_names(line, len(layout.numeric)) for line in reversed(layout.header))
    return next(filter(None, parsed), [])


def parse_size_line(line: str) -> tuple[int, int] | None:
    """Returns `(height, width)` from a line that holds only a width and a height."""
    match = _SIZE_LINE.fullmatch(_COMMENT.sub("", line))
    if match and max(map(int, match.groups())) <= LARGEST_SIDE:
        return int(match[2]), int(match[1])
    return None


def _detect_row_format(line: str) -> tuple[str, tuple[bool, ...]] | None:
    """Returns the separator and which fields are numbers, if the line resembles an event."""
    # The comma is last, because it may be the decimal mark.
    for separator in filter(line.__contains__, ";|\t ,"):
        fields = split_fields(line, separator)
        numeric = tuple(bool(_VALUE.fullmatch(field)) for field in fields)
        has_leftover_commas = any(field.endswith(",") for field in fields)
        if sum(numeric) >= max(3, len(fields) / 2) and not has_leftover_commas:
            return None if _is_index_header(fields) else (separator, numeric)
    return None


def _is_index_header(fields: list[str]) -> bool:
    """Returns whether these are the names that pandas gives four unnamed columns."""
    return fields in (["0", "1", "2", "3"], ["", "0", "1", "2", "3"])


def _parse_column_names(line: str, column_count: int) -> list[str]:
    line = re.sub(r"^ *(?:[#%/]+\s*)?(?:[\w ]+:)?", "", line.replace('"', ""))
    separator = next((mark for mark in ";|\t," if mark in line), None)
    if separator is None:
        line = re.sub(r"\s+(?=[\[(])", "", line)  # A unit belongs to the name before it.
    names = [name.strip() for name in line.rstrip(" \t;|,").split(separator)]
    known = [name for name in names if tables.role_of(name)]
    if len(names) == column_count and len(known) > 1:
        return names
    # Prose, such as "each line is x y t p", or the header of a file with no events.
    if tables.names_all_roles(known) and column_count in (0, len(known)):
        return known
    return []


def _make_no_events_error(line: str) -> ValueError:
    return ValueError(f"It has no line of x, y, t and p. Received: {line[:60]!r}")
