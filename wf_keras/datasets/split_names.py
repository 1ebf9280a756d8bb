"""The names that directories and manifests give to the train, validation and test splits."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Split = Literal["train", "validation", "test"]

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""The names that always denote the same split."""

# Each name denotes its first split, or its second if the data has only the first by another name.
_HELD_OUT_NAMES: dict[str, tuple[Split, Split]] = {
    **dict.fromkeys(("eval", "evals", "evaluate", "evaluation", "devel"), ("validation", "test")),
    **dict.fromkeys(("holdout", "holdouts", "heldout", "unseen", "tests"), ("test", "validation")),
}
_QUALIFIERS = re.compile(r"data|set|split|images|photos|videos|clips|recordings|files|[\W_]")


def parse_splits(names: Iterable[str]) -> dict[str, Split]:
    """Returns the split of each of one data set's `names` that denotes one.

    Case and qualifiers are ignored, as in `training_set` and `Test Data`.
    """
    keys = {name: _remove_qualifiers(name) for name in set(names)}
    splits = {name: SPLIT_NAMES[key] for name, key in keys.items() if key in SPLIT_NAMES}
    explicit = set(splits.values())
    for name, key in keys.items():
        if key in _HELD_OUT_NAMES:
            first, second = _HELD_OUT_NAMES[key]
            splits[name] = second if first in explicit and second not in explicit else first
    return splits


def is_split_name(name: str) -> bool:
    """Returns whether `name` can denote a split."""
    return bool(parse_splits([name]))


def is_explicit_split_name(name: str) -> bool:
    """Returns whether `name` is one of `SPLIT_NAMES`, apart from case and qualifiers."""
    return _remove_qualifiers(name) in SPLIT_NAMES


def _remove_qualifiers(name: str) -> str:
    return _QUALIFIERS.sub("", unicodedata.normalize("NFKC", name).lower())
