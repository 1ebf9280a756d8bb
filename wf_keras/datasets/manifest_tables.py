"""A manifest's rows and columns, whatever its encoding, separator and header."""

import csv
import io
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from wf_keras import discovery
from wf_keras.discovery import composed, some
from wf_keras.utils.text_decoding import decode_text

_LABELS = r"labels?\d*"
# For each role, the names of its column, the surest first. Case, spaces and `_` do not count.
_NAMES = {
    "path": (
        "(file|video|image|clip)?path",
        "(video|image)?file(name)?",
        "video|image|photo|clip|recording",
    ),
    "label": (_LABELS, "(class|label)name", "class(es)?", "category|action|tags?"),
    "split": ("split", "subset|set|partition"),
    "group": ("group(id)?",),
    "start": ("(time)?(start|begin)(time)?(s|secs?|seconds)?",),
    "end": ("(time)?(end|stop)(time)?(s|secs?|seconds)?",),
}
_MOST_TITLE_ROWS = 20

PERSON_COLUMNS = re.compile(
    "subj(ect)?|person|participant|actor|patient|user|signer|speaker|performer|volunteer"
)
# Substitutes for a group column. The coarsest comes first, since it usually contains the others.
_GROUP_SUBSTITUTES = [
    rf"({names})(id|name|no|nr|num|number|code)?"
    for names in (
        PERSON_COLUMNS.pattern,
        "(source|video)group",
        "scene",
        "session",
        "source(video|file)?|(original|parent)video|video|youtube|recording",
    )
]


class Row(NamedTuple):
    """A row's number, as a spreadsheet shows it, and the cells of each role.

    `group_candidates` has the cell of each column that could be the group, by normalized column
    name and in order of preference.
    """

    number: int
    cells: dict[str, list[str]]
    group_candidates: dict[str, str]

    def cell(self, role: str) -> str:
        return "".join(self.cells[role])


def read_table(path: Path, named: Mapping[str, str | None]) -> tuple[list[Row], str]:
    """Returns the rows that are not blank, and the separator. `named` picks any role's column."""
    text = read_text(path)
    separator, position, header = _find_header(path, text, named)
    columns = {role: _columns(header, role, named.get(role)) for role in _NAMES}
    used = {index for found in columns.values() for index in found}
    candidates = {
        _plain(name): index
        for pattern in (_GROUP_SUBSTITUTES if named.get("group") is None else ())
        for index, name in enumerate(header)
        if index not in used and re.fullmatch(pattern, _plain(name))
    }
    _check_columns(path, header, columns, named, used | {*candidates.values()})
    rows = []
    for number, cells in _rows(path, text, separator):
        if number <= position or not any(cells) or cells == header or cells[0] == "```":
            continue
        if any(cells[len(header) :]):
            raise ValueError(
                f"Row {number} of {path} has more cells than its header. Put quotes around a value "
                f"that holds {separator!r}. Received: {separator.join(cells)!r}"
            )
        # A quote that is never closed swallows the rows below, with their files.
        lines_below = (
            line for cell in cells for line in cell.splitlines()[1:] if separator in line
        )
        if any(discovery.kind_of(Path(c)) for line in lines_below for c in line.split(separator)):
            raise ValueError(f"Row {number} of {path} opens a quote that it does not close.")
        cells += [""] * len(header)
        cells_by_role = {role: [cells[i] for i in columns[role]] for role in columns}
        rows.append(Row(number, cells_by_role, {n: cells[i] for n, i in candidates.items()}))
    if not rows:
        raise ValueError(f"{path} has a header but no rows.")
    return rows, separator


def read_text(path: Path) -> str:
    """Returns the decoded content of a text file."""
    try:
        return decode_text(path.read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{path} is neither a directory nor a CSV file. Save a workbook as CSV UTF-8."
        ) from error


def _rows(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            rows.append((number, [cell.strip().strip("\ufeff\u200b\x1a\0") for cell in cells]))
    except csv.Error as error:
        raise ValueError(f"Row {len(rows) + 1} of {path} is not valid CSV: {error}.") from error
    return rows


def _find_header(
    path: Path, text: str, named: Mapping[str, str | None]
) -> tuple[str, int, list[str]]:
    """Returns the separator, the header's row number, which is 0 if it has none, and its names."""
    top = "".join(text.splitlines(keepends=True)[:_MOST_TITLE_ROWS])
    filled = [(n, mark, c) for mark in ",;\t|" for n, c in _rows(path, top, mark) if any(c)]
    filled.sort(key=lambda row: (row[0], -len(row[2])))
    for number, separator, cells in filled:
        if all(_columns(cells, role, named.get(role)) for role in ("path", "label")):
            return separator, number, cells
    if not filled:
        raise ValueError(f"{path} is empty.")
    _, separator, cells = filled[0]
    if len(cells) == 2 and discovery.kind_of(Path(cells[0])):
        return separator, 0, ["path", "label"]
    cells = max((cells for _, _, cells in filled), key=len)
    role = "label" if _columns(cells, "path", named.get("path")) else "path"
    raise ValueError(
        f"{path} needs a header with a column {named.get(role) or role!r}. To use another column, "
        f"give {role}_column or --{role}-column. Received: {some(cells, 12)}"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", composed(name).casefold())


def _columns(header: list[str], role: str, name: str | None) -> list[int]:
    if name == "" and role in ("split", "group"):
        return []
    for pattern in _NAMES[role] if name is None else [re.escape(_plain(name))]:
        if found := [i for i, cell in enumerate(header) if re.fullmatch(pattern, _plain(cell))]:
            return found
    return []


def _check_columns(
    path: Path,
    header: list[str],
    columns: dict[str, list[int]],
    named: Mapping[str, str | None],
    used: set[int],
) -> None:
    for role, found in columns.items():
        option = f"{role}_column or --{role}-column"
        is_time = role in ("start", "end")
        if named.get(role) and not found:
            raise ValueError(f"{path} has no column {named[role]!r}. Received: {some(header, 12)}")
        if len(found) > 1 and not all(re.fullmatch(_LABELS, _plain(header[i])) for i in found):
            raise ValueError(
                f"{path} has several columns for the {role}. Keep one"
                + ("" if is_time else f", or name it with {option}")
                + f". Received: {some(header[index] for index in found)}"
            )
        words = {i: re.findall("[A-Z]?[a-z]+|[A-Z]+", name) for i, name in enumerate(header)}
        # Beside a start, a duration is meant as the span's end.
        hints = {role, "duration", "length"} if role == "end" and columns["start"] else {role}
        alike = [header[i] for i in words if i not in used and hints & {*map(str.lower, words[i])}]
        if alike and not found and named.get(role) is None:
            advice = (
                f"For a span, give a column {role!r} in seconds"
                if is_time
                else f"To use one as the {role}, name it with {option}"
            )
            warnings.warn(
                f"{path} has columns that are not used: {some(alike)}. {advice}.", stacklevel=2
            )
