"""Examples from a table, as people and spreadsheets write it."""

import dataclasses
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path

from wf_keras import discovery
from wf_keras.datasets.examples import Example, Examples
from wf_keras.datasets.manifest_groups import read_groups
from wf_keras.datasets.manifest_labels import parse_labels
from wf_keras.datasets.manifest_tables import Row, read_table
from wf_keras.datasets.split_names import Split, parse_splits
from wf_keras.discovery import KIND_NAMES, Kind, composed, some

_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+) *(?:s|secs?|seconds?)?"
)
# How R, pandas and people write an empty cell.
_EMPTY = ("", "-", "na", "n/a", "nan", "none", "null")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum):?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Below this fraction of examples, rows that disagree on a label are errors, not multi-label data.
_MIN_MULTI_LABEL_FRACTION = 0.2


def read_manifest(path: Path, kind: Kind | None, columns: Mapping[str, str | None]) -> Examples:
    """Reads a manifest. `columns` names the column of any role. See `read_examples`."""
    rows, separator = read_table(path, columns)
    locate = _locator(path.parent, [row.cell("path") for row in rows])
    rows = [row for row in rows if not _is_annotation_row(row, locate)] or rows
    labels = parse_labels(path, (cell for row in rows for cell in row.cells["label"]), separator)
    splits = parse_splits(row.cell("split") for row in rows)
    seconds = _time_parser([row.cell(r) for row in rows for r in ("start", "end")], separator)
    valid_rows, examples, problems = [], [], {}
    for row in rows:
        try:
            examples.append(_parse_row(row, locate, labels, splits, seconds))
            valid_rows.append(row)
        except ValueError as error:
            problems[row.number] = str(error)

    # Rows that describe one span are one example, with all their labels.
    spans: dict[object, tuple[Row, Example]] = {}
    conflicts = {}
    groups = read_groups(valid_rows, examples)
    for row, ungrouped, group in zip(valid_rows, examples, groups, strict=True):
        example = dataclasses.replace(ungrouped, group=group)
        span = os.path.abspath(example.path), example.start or 0, example.end
        first_row, first = spans.setdefault(span, (row, example))
        if first is example:
            continue
        try:
            spans[span] = _merged(first_row, first, example)
        except ValueError as error:
            problems[row.number] = str(error)
        if first.labels and not {*example.labels} <= {*first.labels}:
            conflicts[row.number] = (
                f"It repeats the file and span of row {first_row.number}, with another label. "
                "Remove one row, or for multi-label data write the labels in one cell, as "
                f"{';'.join(first.labels + example.labels)!r}. Received: {row.cell('path')!r}"
            )
    if not _is_multi_label(examples, [example for _, example in spans.values()]):
        problems = conflicts | problems
        for row in (row for row, example in spans.values() if not example.labels):
            problems[row.number] = f"It has no label. Received: {row.cell('path')!r}"
    if problems:
        lines = [f"Row {number}: {problems[number]}" for number in sorted(problems)]
        more = [f"And {len(problems) - 20} more rows."] if lines[20:] else []
        raise ValueError("\n  ".join([f"Cannot use {path}.", *lines[:20], *more]))
    return Examples([example for _, example in spans.values()], _kind(path, spans, kind))


def _is_annotation_row(row: Row, locate: Callable[[str], Path]) -> bool:
    """Detects a spreadsheet's row of totals or units, which names no file."""
    if path := row.cell("path"):
        return bool(_TOTAL.fullmatch(path)) and not os.path.exists(locate(path))
    return row.cell("label") in ("", "-")


def _is_multi_label(row_examples: list[Example], merged: list[Example]) -> bool:
    """True if a row lists several labels, or if it is common for repeated rows to add labels."""
    if any(len(example.labels) > 1 for example in row_examples):
        return True
    repeated_count = sum(len(example.labels) > 1 for example in merged)
    has_unlabeled = any(not example.labels for example in merged)
    is_common = repeated_count >= _MIN_MULTI_LABEL_FRACTION * len(merged)
    return is_common and repeated_count + has_unlabeled >= 2


def _parse_row(
    row: Row,
    locate: Callable[[str], Path],
    labels: Mapping[str, list[str]],
    splits: Mapping[str, Split],
    seconds: Callable[[str], float | None],
) -> Example:
    """Returns the example without its group. `labels` and `splits` map cells to their values."""
    if not row.cell("path"):
        raise ValueError("It has no path.")
    first, *others = row.cells["label"]
    cells = [first, *(cell for cell in others if cell.lower() not in _EMPTY)]
    names = (*dict.fromkeys(name for cell in cells for name in labels[cell]),)
    split = row.cell("split")
    if split not in splits and split.lower() not in _EMPTY:
        raise ValueError(f"The split must be train, validation, test or empty. Received: {split!r}")
    start, end = seconds(row.cell("start")), seconds(row.cell("end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"The end must come after the start. Received: {start=}, {end=}")
    return Example(locate(row.cell("path")), names, splits.get(split), None, start, end)


def _merged(row: Row, first: Example, second: Example) -> tuple[Row, Example]:
    for field in ("split", "group"):
        if (earlier := getattr(first, field)) != (later := getattr(second, field)):
            raise ValueError(
                f"It repeats the file and span of row {row.number}, with another {field}. "
                f"Received: {earlier!r}, then {later!r}"
            )
    return row, dataclasses.replace(first, labels=(*dict.fromkeys(first.labels + second.labels),))


def _kind(path: Path, spans: Mapping[object, tuple[Row, Example]], asked: Kind | None) -> Kind:
    """A photo among videos is a still clip, but nothing mixes with events."""
    first_rows: dict[Kind, Row] = {}
    for row, example in spans.values():
        if kind := "video" if os.path.isdir(example.path) else discovery.kind_of(example.path):
            first_rows.setdefault(kind, row)
    kinds = {*first_rows, *filter(None, [asked])}
    if "events" in kinds and len(kinds) > 1:
        found = (f"row {row.number} has {KIND_NAMES[kind]}" for kind, row in first_rows.items())
        raise ValueError(
            f"{path} must list either event recordings or pictures. Received: {some(found)}"
            + (f", with kind={asked!r}" if asked else "")
        )
    return asked or (kinds.pop() if len(kinds) == 1 else "video")


def _time_parser(cells: list[str], separator: str) -> Callable[[str], float | None]:
    """Reads seconds, m:ss and h:mm:ss. The other cells tell whether 1,234 is more than one."""
    sure = {
        mark for c in cells if not _THOUSANDS.fullmatch(c) for mark in re.findall("[.,]", c)[-1:]
    }
    decimal_marks = sure or {"," if separator == ";" else "."}

    def seconds(cell: str) -> float | None:
        if cell.lower() in _EMPTY:
            return None
        if _THOUSANDS.fullmatch(cell) and cell[-4] not in decimal_marks:
            raise ValueError(
                f"{cell[-4]!r} may be a decimal mark or separate thousands. Write "
                f"{cell.replace(cell[-4], '')}, or add a fourth decimal digit. Received: {cell!r}"
            )
        plain = unicodedata.normalize("NFKC", cell).lower()
        plain = re.sub(r"(?<=\d)[.,'’\s](?=\d{3}[.,])", "", plain).replace(",", ".")
        if not (match := _TIME.fullmatch(plain)) or (match[2] and float(match[3]) >= 60):
            raise ValueError(f"A time is in seconds, or m:ss, or h:mm:ss. Received: {cell!r}")
        hours, minutes, rest = map(float, match.groups("0"))
        return 3600 * hours + 60 * minutes + rest

    return seconds


def _locator(folder: Path, cells: list[str]) -> Callable[[str], Path]:
    """Finds files whose paths were written on another system. A missing one is kept as written."""

    @functools.cache
    def names_in(parent: Path) -> list[str]:
        return os.listdir(parent) if os.path.isdir(parent) else []

    @functools.cache
    def locate(base: Path, cell: str) -> Path:
        if os.path.exists(base / cell):
            return base / cell
        path = base
        for part in Path(os.path.expanduser(cell.replace("\\", "/"))).parts:
            if not os.path.exists(path / part):
                alike = [n for n in names_in(path) if composed(n) == composed(part)] or [
                    n for n in names_in(path) if composed(n).casefold() == composed(part).casefold()
                ]
                part = alike[0] if len(alike) == 1 else part
            path /= part
        return path

    def holds_any(base: Path) -> bool:
        return any(os.path.exists(locate(base, cell)) for cell in cells if cell)

    return functools.partial(locate, next(filter(holds_any, (folder, Path())), folder))
