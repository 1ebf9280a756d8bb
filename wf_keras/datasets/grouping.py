"""Groups of related examples, which must stay on one side of a split."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.sparse import coo_array, csgraph

from wf_keras.datasets import name_groups
from wf_keras.datasets.cache import Cache
from wf_keras.datasets.examples import Examples
from wf_keras.datasets.scenes import cluster_scenes, describe_scenes
from wf_keras.discovery import composed

type Keys = Sequence[Hashable | None]
"""One key for each example. Equal keys join examples, and `None` joins none."""

MAX_CLASS_FRACTION = 0.9
"""Holding out a larger fraction of a class leaves too little of it to train on."""

# Chosen on the JHMDB clips that are in no test set: one shot, and then other shots of a scene.
_SAME_SHOT_SIMILARITY = 0.85
_SAME_SCENE_SIMILARITIES = (0.7, 0.6, 0.5)


@dataclasses.dataclass(frozen=True)
class Grouping:
    """The group of each example, and the evidence for it.

    Attributes:
        ids: Integers from 0, in order of first occurrence.
        evidence: For each kind of evidence that joined examples, the indices of one such pair.
        single_source_labels: The classes that seem to have one source, and were left divisible.
    """

    ids: np.ndarray
    evidence: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    single_source_labels: frozenset[str] = frozenset()

    @classmethod
    def create_singletons(cls, example_count: int) -> Grouping:
        return cls(np.arange(example_count))

    @property
    def group_count(self) -> int:
        return int(self.ids.max(initial=-1)) + 1

    def merge_by_keys(self, evidence_name: str, keys: Keys) -> Grouping:
        """Joins the groups of examples that have the same key."""
        first_indices: dict[Hashable, int] = {}
        pairs = [
            (first, index)
            for index, key in enumerate(keys)
            if key is not None
            and self.ids[first := first_indices.setdefault(key, index)] != self.ids[index]
        ]
        if not pairs:
            return self
        edges = np.ones(len(pairs)), tuple(self.ids[np.transpose(pairs)])
        graph = coo_array(edges, shape=(self.group_count,) * 2)
        _, components = csgraph.connected_components(graph, directed=False)
        evidence = self.evidence | {evidence_name: self.evidence.get(evidence_name, pairs[0])}
        return dataclasses.replace(self, ids=components[self.ids], evidence=evidence)


def find_groups(examples: Examples, cache: Cache | None = None) -> Grouping:
    """Groups examples by file content and `group`, and infers the groups that are not given.

    Args:
        examples: From `read_examples`.
        cache: Stores the files' digests and scene descriptors. By default, `Cache()`.
    """
    cache = cache or Cache()
    grouping = Grouping.create_singletons(len(examples))
    grouping = grouping.merge_by_keys("given groups", get_group_keys(examples))
    grouping = grouping.merge_by_keys("identical files", get_content_keys(examples, cache))
    if all(example.group is not None for example in examples):
        return grouping

    descriptors, labels = describe_scenes(examples, cache), [e.labels for e in examples]
    index_keys = name_groups.get_index_keys(examples)
    numbered_keys = [key if re.search(r"\d", key or "") else None for key in index_keys]
    # Each item is a name, keys, and whether a key that covers a class means that it has one source.
    # Scenes come first, so that they win over names whose last index is the scene, not the take.
    evidence: list[tuple[str, Keys, bool]] = [
        ("similar scenes", cluster_scenes(descriptors, _SAME_SHOT_SIMILARITY), True),
        ("subjects in names", name_groups.get_subject_keys(examples), True),
        ("numbered names", numbered_keys, True),
        ("numbered names", index_keys, False),
        ("time ranges in names", name_groups.get_range_keys(examples), False),
        ("name prefixes", name_groups.get_prefix_keys(examples), False),
        ("directories", name_groups.get_directory_keys(examples), False),
    ]
    for evidence_name, keys, is_conclusive in evidence:
        grouping = _merge_inferred(examples, grouping, evidence_name, keys, is_conclusive)
    # A looser resemblance also joins some distinct scenes, so it is used only if names do not tell.
    by_name = Grouping.create_singletons(len(examples)).merge_by_keys("names", numbered_keys)
    has_groups = by_name.group_count <= len(examples) / 2
    is_named = has_groups and len(_find_splittable_classes(examples, by_name.ids)) == len(
        examples.labels
    )
    for similarity in () if is_named else _SAME_SCENE_SIMILARITIES:
        keys = cluster_scenes(descriptors, similarity, labels)
        grouping = _merge_inferred(examples, grouping, "similar scenes", keys, False)
    return grouping


def _merge_inferred(
    examples: Examples, grouping: Grouping, evidence_name: str, keys: Keys, is_conclusive: bool
) -> Grouping:
    """Merges by `keys`, except in the classes that would be left with nothing to hold out.

    Conclusive keys merge those too, if they divide at least half of the classes into groups.
    """
    keys = [key if e.group is None else None for e, key in zip(examples, keys, strict=True)]
    merged = grouping.merge_by_keys(evidence_name, keys)
    if merged is grouping:
        return grouping
    before, after = (_find_splittable_classes(examples, each.ids) for each in (grouping, merged))
    lost_labels, key_counts = before - after, Counter(keys)
    pairs = [*zip(examples, keys, strict=True)]
    linked_labels = {
        x for e, key in pairs if key is not None and key_counts[key] > 1 for x in e.labels
    }
    if not lost_labels or (is_conclusive and len(after & linked_labels) >= len(before) / 2):
        return merged
    merged = grouping.merge_by_keys(
        evidence_name, [k if lost_labels.isdisjoint(e.labels) else None for e, k in pairs]
    )
    single_source_labels = merged.single_source_labels | (lost_labels if is_conclusive else set())
    return dataclasses.replace(merged, single_source_labels=single_source_labels)


def get_group_keys(examples: Examples) -> Keys:
    return [None if e.group is None else composed(str(e.group)).casefold() for e in examples]


def get_content_keys(examples: Examples, cache: Cache | None = None) -> Keys:
    """Returns keys that are equal for identical files. Only files of equal size are hashed."""
    cache = cache or Cache()
    paths = [os.path.realpath(example.path) for example in examples]
    sizes = {path: _get_size(path) for path in paths}
    size_counts = Counter(sizes.values())

    def get_key(path: str) -> str:
        try:
            return cache.digest(path) if sizes[path] and size_counts[sizes[path]] > 1 else path
        except OSError:  # `check_readable` reports it.
            return path

    keys = {path: get_key(path) for path in sizes}
    return [keys[path] for path in paths]


def _get_size(path: str) -> int:
    """Returns 0 for a missing file, and 1 for every directory, so that directories are hashed."""
    return os.path.getsize(path) if os.path.isfile(path) else int(os.path.isdir(path))


def _find_splittable_classes(examples: Examples, group_ids: np.ndarray) -> set[str]:
    """Returns the labels of which no group holds more than `MAX_CLASS_FRACTION`."""
    totals = Counter(label for example in examples for label in example.labels)
    counts = Counter(
        (label, group_id)
        for example, group_id in zip(examples, group_ids.tolist(), strict=True)
        for label in example.labels
    )
    dominated = {
        label for (label, _), n in counts.items() if n > MAX_CLASS_FRACTION * totals[label]
    }
    return totals.keys() - dominated
