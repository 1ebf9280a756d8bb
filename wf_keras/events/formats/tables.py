"""Text and arrays follow no standard: this finds which column is which, and the unit of time."""

import functools
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from wf_keras.events import sensor_size
from wf_keras.events.formats import time_units
from wf_keras.events.formats.decoder import Hints
from wf_keras.events.recording import LARGEST_SIDE, MAX_CAMERA_SIDE, Columns

_UNITS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|milli(?:second)?s?",
    "us": r"[uµμ]s|usecs?|micro(?:second)?s?",
    "ns": r"ns|nsecs?|nano(?:second)?s?",
}
_ROLES = {
    "x": r"xs?|col|column",
    "y": r"ys?|row",
    "t": r"ts?|times?|timestamps?",
    "p": r"ps?|pol|polarity|polarities|on",
}
_FILLER = r"events?|pos|position|coord|coordinate|addr|pixels?|px|stamp|in|\d+"
_MAX_OUTLIER_VALUE_COUNT = 32
_MOST_COLUMNS = 8
_ENOUGH_TO_JUDGE = 100
_GIVE_COLUMNS = "Give their order, such as columns='t,x,y,p' or --columns t,x,y,p."


@functools.lru_cache
def role_of(name: str) -> str | None:
    """Which of x, y, t and p a name such as "Timestamp [us]" or "x_pos" stands for."""
    ignored = "|".join([_FILLER, *_UNITS.values()])
    word = "".join(word for word in _words(name) if not re.fullmatch(ignored, word))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)


def names_all_roles(names: Iterable[str]) -> bool:
    """Whether x, y, t and p are all among `names`."""
    return set(map(role_of, names)) >= set(_ROLES)


def common_length(shapes: dict[str, tuple[int, ...]]) -> int:
    """The length of columns that are stored apart, given their shapes by name."""
    shape = next(iter(shapes.values()))
    if len(set(shapes.values())) > 1 or not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"Its x, y, t and p must be equally long vectors. Received: {shapes}")
    return shape[0]


def table_shape(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int, bool]:
    """A plain array's number of events and of columns, and whether it is stored transposed."""
    if len(shape) == 2 and not dtype.names:
        if shape[0] == 4 and not 4 <= shape[1] <= _MOST_COLUMNS:
            return shape[1], 4, True
        if 4 <= shape[1] <= _MOST_COLUMNS:
            return shape[0], shape[1], False
    raise ValueError(
        "Events must be a structured array, or have the shape (n, 4). "
        f"Received: shape={shape}, dtype={dtype}"
    )


def decode_table(
    path: Path, names: Sequence[str], blocks: Iterable[Sequence[np.ndarray]], hints: Hints
) -> Iterator[Columns]:
    """Turns blocks of a table's columns into events. The first block settles how.

    Args:
        path: The file, for warnings.
        names: The columns' names, or none.
        blocks: Lists of equally long columns.
        hints: What the caller knows.
    """
    blocks = (block for block in blocks if len(block[0]))
    if (first := next(blocks, None)) is None:
        return
    order = _column_order(path, names, first, hints)
    unit = hints.time_unit or (named_unit(names[order[2]]) if names else None)
    first_columns = tuple(_numeric(first[index], index) for index in order)
    unit = time_units.resolve_unit(path, first_columns, unit, hints.default_time_unit)
    for block in itertools.chain([first], blocks):
        x, y, t, p = (_numeric(block[index], index) for index in order)
        if p.dtype.kind == "f" and (wrong := (p != 0) & (np.abs(p) != 1)).any():
            raise ValueError(f"Polarity must be bool, 0/1 or ±1. Received: p={p[wrong][0]}")
        yield Columns(x, y, time_units.convert_to_microseconds(t, unit), p)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _numeric(column: np.ndarray, index: int) -> np.ndarray:
    if column.dtype.kind not in "biuf" or column.ndim != 1:
        raise ValueError(f"Column {index + 1} must hold numbers. Received: {column[0]!r}")
    return column


def _column_order(
    path: Path, names: Sequence[str], block: Sequence[np.ndarray], hints: Hints
) -> Sequence[int]:
    """The indices of x, y, t and p."""
    if len(block) < 4:
        raise ValueError(f"Events need x, y, t and p. Received: {len(block)} columns with values")
    if hints.columns:
        if len(hints.columns) != len(block):
            raise ValueError(
                f"It has {len(block)} columns: name each, with _ for those to skip. "
                f"Received: columns={','.join(hints.columns)}"
            )
        return [hints.columns.index(role) for role in _ROLES]
    # An exact name wins: a column "row" beside "y" only numbers the rows.
    exact = [name.lower() for name in names]
    roles = [role_of(name) for name in names]
    roles = [None if r in exact and r != name else r for r, name in zip(roles, exact, strict=True)]
    if all(roles.count(role) == 1 for role in _ROLES):
        return [roles.index(role) for role in _ROLES]
    if hints.default_columns and (
        order := _match_default_order(block, roles, hints.default_columns)
    ):
        return order

    received = f"Received: {', '.join(names or [str(column[0]) for column in block[:8]])}"
    if len(block) != 4:
        raise ValueError(
            f"It has {len(block)} columns, and no names tell which are x, y, t and p. "
            f"{_GIVE_COLUMNS} Write _ for a column to skip. {received}"
        )
    orders = _possible_orders([_numeric(column, i) for i, column in enumerate(block)], roles)
    if len(orders) != 1:
        problem = "are ambiguous" if orders else "do not look like pixels, times and polarities"
        raise ValueError(f"Its columns {problem}. {_GIVE_COLUMNS} {received}")
    x, y, _, _ = orders[0]
    if not {"x", "y"} & set(roles) and _is_taller_than_wide(block[x], block[y]):
        warnings.warn(
            f"{path}: taking column {x + 1} as x and {y + 1} as y, which makes the picture taller "
            f"than wide. Are the columns the other way round? {_GIVE_COLUMNS}",
            stacklevel=1,
        )
    return orders[0]


def _match_default_order(
    block: Sequence[np.ndarray], roles: Sequence[str | None], default_columns: list[str]
) -> list[int] | None:
    """Returns the default indices of x, y, t and p, unless the block contradicts them."""
    if len(block) == 4:  # The same order, without the columns to skip.
        default_columns = [name for name in default_columns if name in _ROLES]
    if len(default_columns) != len(block):
        return None
    order = [default_columns.index(role) for role in _ROLES]
    selected = [block[index] for index in order]
    is_consistent = (
        all(not roles or roles[index] in (None, default_columns[index]) for index in order)
        and all(column.dtype.kind in "biuf" and column.ndim == 1 for column in selected)
        and _possible_orders(selected, list(_ROLES))
    )
    return order if is_consistent else None


def _is_taller_than_wide(x: np.ndarray, y: np.ndarray) -> bool:
    if len(x) < _ENOUGH_TO_JUDGE or y.max() <= 1.1 * x.max():
        return False
    events = np.rec.fromarrays([x.astype(np.int16), y.astype(np.int16)], names="x,y")
    height, width = sensor_size.compute_inlier_extent(*sensor_size.count_events_by_pixel([events]))
    return height - 1 > 1.1 * (width - 1)


def _fits_camera(values: np.ndarray, highest: float) -> bool:
    """Returns whether all values, except a few outliers, are within a real camera's size."""
    if not MAX_CAMERA_SIDE <= highest < LARGEST_SIDE:
        return highest < MAX_CAMERA_SIDE
    outliers = values[values >= MAX_CAMERA_SIDE]
    distinct_count = len(np.unique(outliers))
    return distinct_count <= min(_MAX_OUTLIER_VALUE_COUNT, (len(values) - len(outliers)) / 10)


def _possible_orders(
    block: Sequence[np.ndarray], roles: Sequence[str | None]
) -> list[tuple[int, ...]]:
    """The indices of x, y, t and p that the values allow. Unless named, x comes before y."""
    lowest, highest = [c.min().item() for c in block], [c.max().item() for c in block]
    whole = [c.dtype.kind != "f" or bool((c == np.rint(c)).all()) for c in block]
    pixel = [whole[i] and lowest[i] >= 0 and _fits_camera(block[i], highest[i]) for i in range(4)]
    polarity = [whole[i] and lowest[i] >= -1 and highest[i] <= 1 for i in range(4)]
    orders: list[tuple[int, ...]] = [
        (x, y, t, p)
        for x, y, t, p in itertools.permutations(range(4))
        if pixel[x] and pixel[y] and polarity[p] and (x < y or {"x", "y"} & set(roles))
        if all(role in (None, "xytp"[(x, y, t, p).index(i)]) for i, role in enumerate(roles))
    ]

    def is_clock(i: int) -> bool:
        # A few pixels can rise by chance, so then the clock must also have the largest values.
        rises = lowest[i] < highest[i] and bool((block[i][1:] >= block[i][:-1]).all())
        return rises and (len(block[i]) >= _ENOUGH_TO_JUDGE or highest[i] == max(highest))

    return orders if len(orders) < 2 else [o for o in orders if is_clock(o[2])] or orders


@functools.lru_cache
def named_unit(name: str) -> str | None:
    """The unit in a name such as "t [ms]" or "timestamp_us"."""
    words = _words(name)
    return next((u for u in _UNITS if any(re.fullmatch(_UNITS[u], word) for word in words)), None)
