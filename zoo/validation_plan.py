"""Chooses between a validation split and cross-validation, and reports the choice."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Set

import numpy as np

from wf_keras.datasets import Cache, Example, Examples, holding_out
from wf_keras.datasets.grouping import Grouping, find_groups
from wf_keras.discovery import some
from wf_keras.training.data_record import DataRecord, Entry, Split
from wf_keras.training.progress import say

# With fewer held-out groups, the standard error of an accuracy can exceed 3.5 points.
_MIN_VALIDATION_GROUPS = 200
_FOLD_COUNT = 5


@dataclasses.dataclass(frozen=True)
class ValidationPlan:
    """How a run measures its accuracy on new groups.

    Attributes:
        train: The examples that the final model trains on.
        validation: The held-out examples. Empty for cross-validation.
        group_ids: The group of each of `train`, and then of any automatically held out.
        folds: The fold of each of `train`.
        is_cross_validation: Whether the reported figures come from `folds`.
    """

    train: Examples
    validation: Examples
    group_ids: list[int]
    folds: np.ndarray
    is_cross_validation: bool = False

    @property
    def has_fold(self) -> np.ndarray:
        """A mask of the examples of `train` that cross-validation holds out."""
        return self.folds != holding_out.NO_FOLD

    @property
    def scored_examples(self) -> Examples:
        """The examples behind the reported figures."""
        if self.is_cross_validation:
            return holding_out.partition_examples(self.train, self.has_fold)[1]
        return self.validation

    @property
    def loss_tolerance(self) -> float:
        """About one standard error of a mean loss, so that no one example picks the best epoch."""
        return 0.5 / math.sqrt(len(self.scored_examples) or 1)

    def create_entries(self, scores: np.ndarray | None, cache: Cache) -> list[Entry]:
        """Describes each example for a `DataRecord`, with any cross-validation `scores`."""
        entries, has_fold = [], self.has_fold
        pairs = itertools.zip_longest([*self.train, *self.validation], self.group_ids)
        for index, (example, group) in enumerate(pairs):
            split: Split = "train" if index < len(self.train) else "validation"
            row = scores[index].tolist() if scores is not None and has_fold[index] else None
            entries.append(Entry.from_example(example, cache, split, group=group, scores=row))
        return entries


def plan_validation(
    pool: Examples,
    given_validation: Examples,
    fraction: float,
    seed: int,
    *,
    can_cross_validate: bool,
    record: DataRecord | None,
    inherited_digests: Set[str],
    cache: Cache,
) -> ValidationPlan:
    """Splits `pool` by group, unless there is a `given_validation` split or `fraction` is 0.

    A resumed run takes its groups from its `record`, so that an upgrade cannot change its split.
    """

    def is_inherited_file(example: Example) -> bool:
        # Most runs inherit nothing, and then no digest is looked up.
        return bool(inherited_digests) and cache.digest(example.path) in inherited_digests

    if seen := [example.path for example in given_validation if is_inherited_file(example)]:
        raise ValueError(
            "The starting model was fine-tuned on these validation files, which would inflate "
            f"scores. Validate on others, or start from another model. Received: {some(seen)}"
        )
    is_automatic = bool(fraction) and not given_validation
    if record is not None:
        stored = {(e.sha256, e.start, e.end): e.group for e in record.entries}
        ids = np.array([stored[cache.digest(e.path), e.start, e.end] for e in pool])
    else:
        grouping = find_groups(pool, cache)
        ids = grouping.ids
        if is_automatic:
            _report_grouping(pool, grouping)

    # A backbone that was fine-tuned on a file has seen that file's group.
    is_inherited = np.isin(ids, ids[[*map(is_inherited_file, pool)]])
    is_held_out = np.zeros(len(pool), bool)
    has_few_groups = fraction * (ids.max() + 1) < _MIN_VALIDATION_GROUPS
    cross_validates = is_automatic and has_few_groups and can_cross_validate
    if is_automatic and not cross_validates:
        is_held_out = holding_out.select_validation(pool, ids, fraction, seed) & ~is_inherited
    train, validation = holding_out.partition_examples(pool, is_held_out)
    train_ids = np.unique(ids[~is_held_out], return_inverse=True)[1]
    folds = holding_out.assign_folds(train, train_ids, _FOLD_COUNT, seed)
    folds[is_inherited[~is_held_out]] = holding_out.NO_FOLD
    if is_automatic and is_inherited.any():
        say(f"{is_inherited.sum()} examples cannot validate: they trained the starting model.")
    plan = ValidationPlan(
        train,
        given_validation or validation,
        [*ids[~is_held_out].tolist(), *ids[is_held_out].tolist()],
        folds,
        cross_validates and folds.max() != holding_out.NO_FOLD,
    )
    _report_plan(plan, is_automatic)
    return plan


def _report_grouping(examples: Examples, grouping: Grouping) -> None:
    say(f"Found {grouping.group_count} groups among {len(examples)} examples.")
    for evidence_name, pair in grouping.evidence.items():
        first, second = ("/".join(examples[index].path.parts[-2:]) for index in pair)
        say(f"  Kept together: {evidence_name}, such as {first} and {second}.")
    if labels := sorted(grouping.single_source_labels):
        warnings.warn(
            f"These classes seem to have one scene each, which cannot be held out: {some(labels)}. "
            "They are validated on that scene, and new scenes may score much lower.",
            stacklevel=2,
        )


def _report_plan(plan: ValidationPlan, is_automatic: bool) -> None:
    scored = plan.scored_examples
    if plan.is_cross_validation:
        fold_count = len(set(plan.folds[plan.has_fold]))
        say(
            f"Cross-validating by group in {fold_count} folds, and then training on all "
            f"{len(plan.train)} examples."
        )
    else:
        say(f"{len(plan.train)} examples to train on, and {len(scored)} to validate.")
    scored_labels = {label for example in scored for label in example.labels}
    if is_automatic and (missing := [x for x in plan.train.labels if x not in scored_labels]):
        say(f"Too few groups to validate these classes: {some(missing)}.")
