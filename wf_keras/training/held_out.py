"""Selects the examples on which a trained model can be scored honestly."""

import dataclasses
import itertools
import warnings

import keras
import numpy as np

from wf_keras.datasets import Cache, Example, Examples
from wf_keras.datasets.grouping import get_group_keys
from wf_keras.run_directories import get_run_directory, read_settings
from wf_keras.training.data_record import is_without_record, read_data_record
from wf_keras.training.frozen_features import fingerprint


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """The result of `find_held_out`.

    Attributes:
        examples: Those whose files and groups did not train the model, or else those with `scores`.
        trained_count: How many of the candidates trained the model.
        is_run_validation: Whether `examples` are all from the run's own validation split.
        scores: If all trained the model, the run's cross-validation probabilities.
    """

    examples: Examples
    trained_count: int = 0
    is_run_validation: bool = False
    scores: np.ndarray | None = None


def find_held_out(model: keras.Model, candidates: Examples, all_examples: Examples) -> HeldOut:
    """Removes from `candidates`, a split of `all_examples`, the files that trained `model`.

    Only a model from a training directory has a record of those.
    """
    directory, cache = get_run_directory(model), Cache()
    record = read_data_record(directory, all_examples, cache) if directory else None
    if record is None:
        if (
            directory
            and len(candidates) == len(all_examples)
            and is_without_record(read_settings(directory) or {})
        ):
            warnings.warn(
                f"{directory} does not list the files that trained it. If these include any, the "
                "score is too high.",
                stacklevel=3,
            )
        return HeldOut(candidates)

    def get_digest(example: Example) -> str:
        try:
            return cache.digest(example.path)
        except OSError:  # Prediction reports it.
            return ""

    digests = {example: get_digest(example) for example in candidates}
    trained_digests = record.trained_digests
    is_trained = [digests[example] in trained_digests for example in candidates]
    group_keys = get_group_keys(candidates)
    trained_groups = set(itertools.compress(group_keys, is_trained)) - {None}
    rows = zip(candidates, is_trained, group_keys, strict=True)
    if unseen := [example for example, seen, key in rows if not seen and key not in trained_groups]:
        known = {entry.sha256 for entry in record.entries}
        is_run_validation = all(digests[example] in known for example in unseen)
        return HeldOut(candidates.subset(unseen), sum(is_trained), is_run_validation)

    stored = {(e.sha256, e.start, e.end): e.scores for e in record.entries if e.scores}
    if stored and record.weights_checksum != fingerprint(model, weights_only=True):
        stored = {}
    keys = {example: (digests[example], example.start, example.end) for example in candidates}
    scored = candidates.subset(example for example in candidates if keys[example] in stored)
    scores = np.array([stored[keys[example]] for example in scored]) if scored else None
    return HeldOut(scored, sum(is_trained), scores=scores)
