"""Validation splits and cross-validation folds that share no group with the training data."""

import warnings
from collections import defaultdict
from collections.abc import Hashable
from itertools import compress

import numpy as np

from wf_keras.datasets import grouping
from wf_keras.datasets.examples import Example, Examples
from wf_keras.discovery import some

NO_FOLD = -1
"""The fold of an example that is never held out."""

_MIN_GROUPS_FOR_OVERLAP = 20


def hold_out(
    examples: Examples, share: float = 0.2, seed: int | None = 0
) -> tuple[Examples, Examples]:
    """Returns training and validation examples. The test split is in neither.

    A validation split that the data has is used as it is. Otherwise about `share` of each class is
    held out. Identical files and examples of one group stay together. Groups that are not given
    are inferred from names, such as `wave_3_1` and `wave_3_2`. Every class keeps a training
    example, so a class with one group has none for validation, which may even be empty.

    Args:
        examples: From `read_examples`.
        share: From 0 to below 1.
        seed: Makes the choice repeatable.

    Raises:
        ValueError: If the data's own splits share a file or a group.
    """
    if not 0 <= share < 1:
        raise ValueError(f"`share` must be a fraction, 0 <= share < 1. Received: {share=}")
    pool, validation = examples.split("train"), examples.split("validation")
    if not pool:
        raise ValueError(
            f"All {len(examples)} examples are for validation or test: none is for training."
        )
    if len(pool) < len(examples):
        _check_splits_disjoint(examples)
    trained_labels = {label for example in pool for label in example.labels}
    if unseen := [label for label in pool.labels if label not in trained_labels]:
        warnings.warn(f"These classes have no training example: {some(unseen)}.", stacklevel=2)
    if validation or not share:
        return pool, validation
    return partition_examples(
        pool, select_validation(pool, grouping.find_groups(pool).ids, share, seed)
    )


def partition_examples(examples: Examples, mask: np.ndarray) -> tuple[Examples, Examples]:
    """Returns the examples where `mask` is false, and those where it is true."""
    return examples.subset(compress(examples, ~mask)), examples.subset(compress(examples, mask))


def select_validation(
    examples: Examples, group_ids: np.ndarray, fraction: float, seed: int | None
) -> np.ndarray:
    """Returns a mask of whole groups that hold about `fraction` of each class."""
    counts = _count_classes_by_group(examples, group_ids)
    return np.isin(group_ids, _select_groups(counts, fraction, np.random.default_rng(seed)))


def assign_folds(
    examples: Examples, group_ids: np.ndarray, fold_count: int, seed: int | None
) -> np.ndarray:
    """Returns each example's fold, for stratified cross-validation by group.

    A group that holds nearly all of a class gets `NO_FOLD`, because no model that is trained
    without it knows that class.
    """
    counts = _count_classes_by_group(examples, group_ids)
    fractions = counts / np.maximum(counts.sum(axis=0), 1)
    fold_fractions = np.zeros((fold_count, counts.shape[1]))
    group_folds = np.full(len(counts), NO_FOLD)
    order = np.random.default_rng(seed).permutation(len(counts))
    for group in order[np.argsort(-counts.sum(axis=1)[order], kind="stable")]:
        is_allowed = (fold_fractions + fractions[group] <= grouping.MAX_CLASS_FRACTION + 1e-9).all(
            1
        )
        # Balances this group's classes, and then the folds' sizes.
        costs = fold_fractions @ fractions[group] + 1e-9 * fold_fractions.sum(axis=1)
        if is_allowed.any():
            group_folds[group] = fold = np.where(is_allowed, costs, np.inf).argmin()
            fold_fractions[fold] += fractions[group]
    return group_folds[group_ids]


def _check_splits_disjoint(examples: Examples) -> None:
    problems = [
        f"{first.path} is in {_get_split(first)} and in {_get_split(other)}."
        if first.path == other.path
        else f"{first.path} ({_get_split(first)}) is a copy of {other.path} ({_get_split(other)})."
        for first, other in _find_shared_keys(examples, grouping.get_content_keys(examples))
    ]
    group_keys = grouping.get_group_keys(examples)
    shared_groups = _find_shared_keys(examples, group_keys)
    if shared_groups and _is_overlap_harmless(examples, group_keys, len(shared_groups)):
        names = some(repr(first.group) for first, _ in shared_groups)
        warnings.warn(
            f"These groups are in two splits, with different labels: {names}.", stacklevel=3
        )
    else:
        problems += [
            f"Group {first.group!r} is in {_get_split(first)} and in {_get_split(other)}."
            for first, other in shared_groups
        ]
    if problems:
        heading = "The splits overlap, which would inflate scores. Keep each of these in one split:"
        more = [f"And {len(problems) - 20} more."] if problems[20:] else []
        raise ValueError("\n  ".join([heading, *problems[:20], *more]))


def _is_overlap_harmless(examples: Examples, group_keys: grouping.Keys, shared_count: int) -> bool:
    """Accepts splits that were made class by class, as JHMDB's official ones were.

    There, a few of many source videos show one action for training and another for testing.
    """
    group_count = len(set(group_keys) - {None})
    if group_count < _MIN_GROUPS_FOR_OVERLAP or shared_count > 0.1 * group_count:
        return False
    splits_by_key = defaultdict(set)
    for example, key in zip(examples, group_keys, strict=True):
        for label in example.labels if key is not None else ():
            splits_by_key[key, label].add(_get_split(example))
    return all(len(splits) == 1 for splits in splits_by_key.values())


def _find_shared_keys(examples: Examples, keys: grouping.Keys) -> list[tuple[Example, Example]]:
    """Returns one pair of examples for each key that occurs in two splits."""
    first_examples: dict[Hashable, Example] = {}
    pairs: dict[Hashable, tuple[Example, Example]] = {}
    for example, key in zip(examples, keys, strict=True):
        first = first_examples.setdefault(key, example)
        if key is not None and _get_split(first) != _get_split(example):
            pairs.setdefault(key, (first, example))
    return list(pairs.values())


def _get_split(example: Example) -> str:
    return example.split or "train"


def _count_classes_by_group(examples: Examples, group_ids: np.ndarray) -> np.ndarray:
    """Returns `(groups, classes + 1)`. The last column counts the examples with no label."""
    indicators = examples.indicators()
    counts = np.zeros((group_ids.max() + 1, indicators.shape[1] + 1), int)
    np.add.at(counts, group_ids, np.column_stack([indicators, ~indicators.any(axis=1)]))
    return counts


def _select_groups(counts: np.ndarray, fraction: float, random: np.random.Generator) -> list[int]:
    """Adds groups in random order, while each brings the classes' fractions nearer `fraction`."""
    totals = counts.sum(0)
    held_out = np.zeros_like(totals)

    def compute_error(added: np.ndarray | int) -> float:
        leaves_training = (held_out + added < np.maximum(totals, 1)).all()
        error = np.square(held_out + added - fraction * totals).sum()
        return float(error) if leaves_training else np.inf

    order, selected = random.permutation(len(counts)).tolist(), []
    for group in order:
        if compute_error(counts[group]) < compute_error(0):
            selected.append(group)
            held_out += counts[group]
    if selected:
        return selected
    # Every group is too large, but some validation is better than none.
    nearest = min(order, key=lambda group: compute_error(counts[group]))
    return [nearest] if compute_error(counts[nearest]) < np.inf else []
