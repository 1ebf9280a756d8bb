"""Selection and normalization of a manifest's group column."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from wf_keras.datasets.examples import Example
from wf_keras.datasets.manifest_labels import normalize_numbers, normalize_text
from wf_keras.datasets.manifest_tables import PERSON_COLUMNS, Row

# Case-sensitive, because "Nan" and "Na" are also names of people.
_MISSING = {"", "-", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>", "None", "null", "NULL"}
# These may also hold a category, such as "youtube" or "indoor".
_CATEGORY_COLUMNS = ("source", "scene")

type Groups = list[str | None]


def read_groups(rows: Sequence[Row], examples: Sequence[Example]) -> Groups:
    """Returns each row's group, from the group column or else from the best substitute.

    Args:
        rows: The manifest's rows.
        examples: The example of each row.
    """
    if not rows or rows[0].cells["group"]:
        return _normalize_groups([row.cell("group") for row in rows])
    fallback: Groups = [None] * len(rows)
    for column in rows[0].group_candidates:
        groups = _normalize_groups([row.group_candidates[column] for row in rows])
        grouped = [pair for pair in zip(groups, examples, strict=True) if pair[0] is not None]
        # With one group in each class, no group could be held out.
        if max(_count_values((n, g) for g, e in grouped for n in e.labels), default=0) < 2:
            continue
        split_counts = _count_values((g, e.split or "train") for g, e in grouped)
        if column in _CATEGORY_COLUMNS and min(split_counts) > 1:
            continue
        if max(_count_values((g, e.path) for g, e in grouped)) > 1:
            return groups
        # A distinct ID for each file says nothing, unless it is a person's.
        if not any(fallback) and PERSON_COLUMNS.match(column):
            fallback = groups
    return fallback


def _normalize_groups(cells: list[str]) -> Groups:
    """Gives groups that differ only in case or formatting their first spelling."""
    texts = [*map(normalize_text, cells)]
    names = normalize_numbers(texts)
    spellings: dict[str, str] = {}
    return [
        None if text in _MISSING else spellings.setdefault(names[text].casefold(), names[text])
        for text in texts
    ]


def _count_values(pairs: Iterable[tuple[Hashable, Hashable]]) -> list[int]:
    """Returns the number of distinct values for each key of (key, value) `pairs`."""
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return [*map(len, values.values())]
