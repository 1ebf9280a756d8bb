"""`training_data.json`: which examples a run trained on, and which it held out."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wf_keras.datasets import Cache, Example, Examples, grouping, holding_out
from wf_keras.run_directories import is_run_model, read_settings
from wf_keras.training.folder import DATA_RECORD

type Split = Literal["train", "validation"]


@dataclasses.dataclass(frozen=True)
class Entry:
    """One example of a run.

    Attributes:
        path: Where its file was. Examples are matched by `sha256`, so files may move.
        sha256: The digest of the file's content.
        start: As in `Example`.
        end: Likewise.
        split: Whether the model trained on it.
        group: Its group's number, if the run grouped the examples.
        scores: After cross-validation, its probabilities from the top that did not train on it.
    """

    path: str
    sha256: str
    start: float | None
    end: float | None
    split: Split
    group: int | None = None
    scores: list[float] | None = None

    @classmethod
    def from_example(cls, example: Example, cache: Cache, split: Split, **fields: Any) -> Entry:
        path = example.path
        return cls(str(path), cache.digest(path), example.start, example.end, split, **fields)


@dataclasses.dataclass(frozen=True)
class DataRecord:
    """What a run did with its data.

    Attributes:
        entries: The training and validation examples.
        camera_motion_gain: That of the model's `CameraMotionPooling`, or 0 if it has none.
        inherited_digests: The files that earlier runs fine-tuned this run's backbone on.
        weights_checksum: Of the finished model, to which the entries' `scores` apply.
    """

    entries: list[Entry]
    camera_motion_gain: float = 0.0
    inherited_digests: list[str] = dataclasses.field(default_factory=list)
    weights_checksum: str | None = None

    @property
    def trained_digests(self) -> set[str]:
        """The files that any of the model's weights were trained on."""
        return {e.sha256 for e in self.entries if e.split == "train"} | {*self.inherited_digests}

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), default=float) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> DataRecord:
        try:
            fields = json.loads(text)
            return cls(**{**fields, "entries": [Entry(**entry) for entry in fields["entries"]]})
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"The run's {DATA_RECORD} is damaged. Delete it, and run the same `wf-keras train` "
                f"command again, which rewrites it. Received: {error}"
            ) from error


def read_data_record(directory: Path, examples: Examples, cache: Cache) -> DataRecord | None:
    """Returns a run's record, or `None` if it has none and `examples` did not train it."""
    if (directory / DATA_RECORD).exists():
        return DataRecord.from_json((directory / DATA_RECORD).read_bytes())
    parts = recover_split(read_settings(directory) or {}, examples, cache)
    if parts is None:
        return None
    train, validation = parts
    return DataRecord(
        [Entry.from_example(example, cache, "train") for example in train]
        + [Entry.from_example(example, cache, "validation") for example in validation]
    )


def get_backbone_digests(model_path: Path, examples: Examples, cache: Cache) -> list[str]:
    """Returns the files that the backbone of a run, or of its model file, was fine-tuned on."""
    directory = model_path.parent if is_run_model(model_path) else model_path
    settings = read_settings(directory)
    if not (settings and (record := read_data_record(directory, examples, cache))):
        return []
    return sorted(record.trained_digests) if settings.get("unfreeze") else record.inherited_digests


def describe_data(train: Examples, validation: Examples, cache: Cache) -> dict[str, Any]:
    """Returns the data's part of `settings.json`, which identifies files by content."""
    rows = [
        [[cache.digest(e.path), e.labels, e.start, e.end] for e in part]
        for part in (train, validation)
    ]
    return {
        "kind": train.kind,
        "labels": list(train.labels),
        "multi_label": train.multi_label,
        "train_examples": len(train),
        "validation_examples": len(validation),
        "checksum": compute_checksum(rows),
    }


def compute_checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def is_without_record(settings: Mapping[str, Any]) -> bool:
    """Tells whether `settings` are those of `zoo.train` in release 0.2 or 0.3."""
    is_from_train = {"data", "validation", "seed"} <= settings.keys()
    return is_from_train and "groups_checksum" not in settings["data"]


def recover_split(
    settings: Mapping[str, Any], examples: Examples, cache: Cache
) -> tuple[Examples, Examples] | None:
    """Returns the split of `examples` that a run of release 0.2 or 0.3 used, if they trained it.

    Those releases stored only its checksum, and kept together only paths and given groups.
    """
    train, validation = examples.split("train"), examples.split("validation")
    if not (is_without_record(settings) and train):
        return None
    candidates = [(train, validation)]
    if settings["validation"] and not validation:
        by_path = grouping.Grouping.create_singletons(len(train))
        by_path = by_path.merge_by_keys("paths", [example.path.resolve() for example in train])
        # A `subject` column and its like were not read as groups.
        for groups in (
            by_path,
            by_path.merge_by_keys("groups", [example.group for example in train]),
        ):
            arguments = groups.ids, settings["validation"], settings["seed"]
            is_held_out: np.ndarray = holding_out.select_validation(train, *arguments)
            candidates.append(holding_out.partition_examples(train, is_held_out))
    try:
        return next((p for p in candidates if describe_data(*p, cache) == settings["data"]), None)
    except OSError:  # An unreadable file cannot have trained the model.
        return None
