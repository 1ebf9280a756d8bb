"""Scoring a classifier on labelled files."""

import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from wf_keras import layers, metrics
from wf_keras.datasets.examples import Examples
from wf_keras.datasets.examples_reading import describe_failure, read_examples, unreadable
from wf_keras.datasets.split_names import SPLIT_NAMES
from wf_keras.discovery import KIND_NAMES
from wf_keras.layers.metadata import is_multi_label, labels_of, settings_of
from wf_keras.prediction import THRESHOLD, predict_each
from wf_keras.training.held_out import find_held_out


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's scores on labelled examples, and the figures that follow from them.

    Attributes:
        split: `"train"`, `"validation"`, `"test"`, `"all"` or `"cross-validation"`.
        examples: Those that were scored.
        labels: The model's, in its order, which every array here follows.
        scores: Probabilities, `(examples, classes)`.
        multi_label: Whether the model or the data has any number of labels an example.
        unreadable: Why each example that is missing from `examples` could not be read.
        excluded_count: How many examples were not scored because they or their groups trained it.
        trained_count: How many were scored although they trained the model.
    """

    split: str
    examples: Examples
    labels: tuple[str, ...]
    scores: np.ndarray
    multi_label: bool = False
    unreadable: tuple[str, ...] = ()
    excluded_count: int = 0
    trained_count: int = 0

    @property
    def targets(self) -> np.ndarray:
        """Boolean `(examples, classes)`: the true labels."""
        return self.examples.indicators(self.labels)

    @property
    def predicted(self) -> np.ndarray:
        """Boolean `(examples, classes)`: the best label, or if multi-label all from `THRESHOLD`."""
        if self.multi_label:
            return self.scores >= THRESHOLD
        return self.scores.argmax(1)[:, None] == np.arange(len(self.labels))

    @property
    def accuracy(self) -> float | None:
        """The share of examples whose best label is right. `None` for multi-label data."""
        if self.examples.multi_label:
            return None
        return float(np.mean(self.scores.argmax(1) == self.targets.argmax(1)))

    @property
    def mean_average_precision(self) -> float:
        """mAP, over the classes that have an example."""
        return metrics.mean_average_precision(self.targets, self.scores)

    @property
    def confusion(self) -> np.ndarray:
        """`[i, j]` counts the examples that have label i and were given label j."""
        return (self.targets.T.astype(float) @ self.predicted).astype(int)

    @property
    def per_class(self) -> dict[str, dict[str, float | None]]:
        """The figures of each class that occurs or was predicted. `None` is zero out of zero."""
        targets, predicted = self.targets, self.predicted
        hits, actual, given = (a.sum(0).tolist() for a in (targets & predicted, targets, predicted))
        precisions = metrics.average_precision(targets, self.scores).tolist()
        return {
            label: {
                "examples": actual[i],
                "precision": hits[i] / given[i] if given[i] else None,
                "recall": hits[i] / actual[i] if actual[i] else None,
                "f1": 2 * hits[i] / (actual[i] + given[i]),
                "average_precision": precisions[i] if actual[i] else None,
            }
            for i, label in enumerate(self.labels)
            if actual[i] or given[i]
        }

    def summary(self) -> dict[str, Any]:
        """Returns every figure in plain types, for JSON. `confusion` follows `classes`."""
        classes = self.per_class
        shown = [index for index, label in enumerate(self.labels) if label in classes]
        return {
            "split": self.split,
            "examples": len(self.examples),
            "multi_label": self.multi_label,
            "accuracy": self.accuracy,
            "mean_average_precision": self.mean_average_precision,
            "classes": classes,
            "confusion": self.confusion[np.ix_(shown, shown)].tolist(),
            "unreadable": list(self.unreadable),
            "excluded_count": self.excluded_count,
            "trained_count": self.trained_count,
        }


def evaluate(
    model: keras.Model,
    data: Examples | str | os.PathLike[str],
    split: str | None = None,
    *,
    skip_unreadable: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Evaluation:
    """Classifies labelled files as `predict` does, and compares labels by name.

    A model from a training directory is not scored on the files that trained it, unless `split`
    is `"train"` or `"all"`. If there are no others, the result is the run's cross-validation.

    Args:
        model: A classifier with an `EventSettings` or `ClipSettings` layer.
        data: `Examples`, or the class folders or manifest to read them from.
        split: `"train"`, `"validation"`, `"test"` or `"all"`. Defaults to the test split, else
            the validation split, else all.
        skip_unreadable: Whether to score the rest, and list unreadable files in the result.
            Otherwise one error lists them.
        progress: Called with the examples done and their total.
        **options: `gaze`, and the options of `predict`.
    """
    labels = labels_of(model)
    all_examples = data if isinstance(data, Examples) else read_examples(data)
    includes_training = split is not None and SPLIT_NAMES.get(split.lower(), "train") == "train"
    split, examples = choose_split(all_examples, split)
    _check_fit(model, examples)
    multi_label = examples.multi_label or is_multi_label(model)
    held_out, candidate_count = find_held_out(model, examples, all_examples), len(examples)
    if not includes_training:
        examples = held_out.examples
        if not examples:
            raise ValueError(
                f"All {candidate_count} examples trained '{model.name}', so their score would say "
                "nothing about new data. Give other files, or to score these anyway, "
                "split='all' or --split all."
            )
        if held_out.scores is not None:
            if overrides := {name: options[name] for name in ("gaze", "clips") if name in options}:
                raise ValueError(
                    f"All the examples trained '{model.name}', and its cross-validation scores are "
                    f"for its own settings. Give other files. Received: {overrides}"
                )
            return Evaluation(
                "cross-validation",
                examples,
                labels,
                held_out.scores,
                multi_label,
                excluded_count=candidate_count - len(examples),
            )
        if split == "all" and held_out.is_run_validation:
            split = "validation"
    spans = [(example.start, example.end) for example in examples]
    results = predict_each(model, [example.path for example in examples], spans=spans, **options)
    done, scores, problems = [], [], []
    for count, (example, result) in enumerate(zip(examples, results, strict=True), 1):
        if isinstance(result, Exception):
            problems.append(describe_failure(example, result))
        else:
            done.append(example)
            scores.append(np.fromiter(result.scores.values(), float))
        if progress:
            progress(count, len(examples))
    if problems and not (skip_unreadable and done):
        raise unreadable(problems, len(examples))
    return Evaluation(
        split,
        examples.subset(done),
        labels,
        np.stack(scores),
        multi_label,
        tuple(problems),
        excluded_count=candidate_count - len(examples),
        trained_count=held_out.trained_count if includes_training else 0,
    )


def choose_split(examples: Examples, split: str | None) -> tuple[str, Examples]:
    """Returns the name and the examples of the split that `evaluate` scores."""
    if split is None:
        split = next((name for name in ("test", "validation") if examples.split(name)), "all")
    if split != "all" and split.lower() not in SPLIT_NAMES:
        raise ValueError(f"`split` must be train, validation, test or all. Received: {split=}")
    chosen = examples if split == "all" else examples.split(split)
    if not chosen:
        raise ValueError(f"The data has no examples to evaluate. Received: {split=}")
    return SPLIT_NAMES.get(split.lower(), "all"), chosen


def _check_fit(model: keras.Model, examples: Examples) -> None:
    takes_events = isinstance(settings_of(model), layers.EventSettings)
    if takes_events != (examples.kind == "events"):
        raise ValueError(
            f"'{model.name}' takes {'events' if takes_events else 'videos or photos'}. "
            f"Received: {KIND_NAMES[examples.kind]}"
        )
    if not examples.indicators(labels_of(model)).any():
        raise ValueError(f"None of the {len(examples)} examples to evaluate has a label.")
    if examples.multi_label and not is_multi_label(model):
        warnings.warn(
            f"The data has several labels an example, but '{model.name}' does not end in a "
            "sigmoid, so its labels compete.",
            stacklevel=3,
        )
