"""From a user's labelled files to a trained model: what `wf-keras train` runs."""

import dataclasses
import json
import math
import os
import warnings
from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np

from wf_keras import datasets, events, training
from wf_keras.datasets.grouping import get_group_keys
from wf_keras.discovery import KIND_NAMES, some
from wf_keras.evaluation import Evaluation
from wf_keras.layers import checks
from wf_keras.layers.metadata import settings_of
from wf_keras.preprocessing import reading_options
from wf_keras.run_directories import read_settings, register_run_directory
from wf_keras.training import data_record
from wf_keras.training.data_record import DataRecord
from wf_keras.training.folder import CHECKPOINT
from wf_keras.training.frozen_features import fingerprint
from wf_keras.training.progress import say
from zoo.backbones import backbone_for, get_reader_defaults
from zoo.schedules import create_schedule
from zoo.training_stages import TrainingStages, format_validation
from zoo.validation_plan import ValidationPlan, plan_validation

# How many rows the long files may give in all, which keeps two cores to minutes.
_ROWS = {"events": 4000, "video": 600, "photo": 1}


def train(
    data: datasets.Examples | str | os.PathLike[str],
    out: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    unfreeze: int | Literal["all"] = 0,
    validation: float = 0.2,
    clips: int | None = None,
    flip: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> keras.Model:
    """Trains a classifier into the folder `out`, or goes on with the same run there.

    Args:
        data: Class folders, a manifest, or what `datasets.read_examples` made of them.
        out: The training folder. Its `model.keras` is the best model so far.
        model: The pretrained model to start from. See `backbone_for`.
        epochs: By default 10, or 5 with `unfreeze`.
        batch_size: Over all devices. By default 64, or 8 with `unfreeze`.
        learning_rate: The peak of a cosine. By default 0.2 (SGD), or 3e-5 with `unfreeze` (AdamW).
        unfreeze: How many of the backbone's last layers to train too, or `"all"`. The top is
            first fitted alone, with its defaults.
        validation: The fraction to hold out, by group, if the data has no validation split. If that
            is under 200 groups, the top is cross-validated instead, and trained on everything.
        clips: The most clips or windows from one example. By default, 2 to 32: more if there are
            few examples.
        flip: Whether to train on mirror images too, which is wrong for labels such as "left".
        seed: Decides the validation examples, the batches and the augmentation.
        overwrite: Whether to replace a finished or different run in `out`, once this one is done.
        **options: Those of `backbone_for`, such as `window` and `gaze`.

    Returns:
        The model of the best epoch.
    """
    strategy = training.strategy()
    replica_count = strategy.num_replicas_in_sync
    schedule = create_schedule(unfreeze, replica_count, epochs, batch_size, learning_rate)
    if not 0 <= seed < 2**32:
        raise ValueError(f"`seed` must be from 0 to 2**32 - 1. Received: {seed=}")
    if not 0 <= validation < 1:
        raise ValueError(f"`validation` must be from 0 to below 1. Received: {validation=}")
    if clips is not None:
        checks.check_counts(clips=clips)
    examples = data if isinstance(data, datasets.Examples) else datasets.read_examples(data)
    if len(examples.labels) < 2:
        raise ValueError(f"Training needs two classes or more. Received: {list(examples.labels)}")
    parts = datasets.hold_out(examples, 0)
    reading, cache = reading_options(options), datasets.Cache()
    say(f"Checking {_summary(examples)}.")
    datasets.check_readable(
        examples, cache=cache, defaults=get_reader_defaults(examples, model), **reading
    )
    if examples.kind == "events" and reading:
        _warn_of_overridden_header(examples[0], reading)

    stored_parts = None if overwrite else _recover_stored_split(Path(out), examples, cache)
    pool, given_validation = stored_parts or parts
    data_settings = data_record.describe_data(pool, given_validation, cache)
    if not stored_parts:
        data_settings["groups_checksum"] = data_record.compute_checksum(get_group_keys(pool))
    clips = clips or _usual_clips(pool)
    keras.utils.set_random_seed(seed)
    with strategy.scope():
        backbone = backbone_for(pool, model, **options)
    settings = {
        "model": backbone.name,
        "input": settings_of(backbone).settings,
        "options": options,
        **dataclasses.asdict(schedule),
        **dict(unfreeze=unfreeze, clips=clips, flip=flip, validation=validation, seed=seed),
        "data": data_settings,
        "backbone_checksum": fingerprint(backbone, weights_only=True)[:16],
    }
    with training.Folder(out, settings, overwrite) as folder:
        say(f"{backbone.name}: {', '.join(f'{k} {v}' for k, v in settings['input'].items())}.")
        stored = DataRecord.from_json(folder.data_record) if folder.data_record else None
        inherited = (
            stored.inherited_digests if stored else _get_inherited_digests(model, examples, cache)
        )
        plan = plan_validation(
            pool,
            given_validation,
            0 if stored_parts else validation,
            seed,
            can_cross_validate=not unfreeze,
            record=stored,
            inherited_digests=set(inherited),
            cache=cache,
        )
        top_schedule = create_schedule(0, replica_count) if unfreeze else schedule
        stages = TrainingStages(backbone, plan, top_schedule, clips, flip, seed, cache, reading)
        # A resumed run keeps the features that its checkpoint was trained on.
        stages.compute_features(
            0.0 if stored_parts else stored.camera_motion_gain if stored else None
        )
        scores = stages.cross_validation.scores if stages.cross_validation else None
        record = stored or DataRecord(
            plan.create_entries(scores, cache), stages.camera_motion_gain, inherited
        )
        folder.data_record = record.to_json()
        if unfreeze:
            say("Fitting the top alone first.")
            stages.fine_tune(classifier := stages.fit_top(None), schedule, unfreeze, folder)
        else:
            classifier = stages.fit_top(folder)
        checksum = fingerprint(classifier, weights_only=True)
        folder.data_record = dataclasses.replace(record, weights_checksum=checksum).to_json()
        training.from_chief(folder.save_data_record)
        history, best_epoch = folder.checkpoint.history, folder.checkpoint.best_epoch
        say(f"Kept epoch {best_epoch}{format_validation(history[best_epoch - 1])}.")
    if scores is not None:
        _report_cross_validation(plan, scores)
    register_run_directory(classifier, folder.path)
    return classifier


def _recover_stored_split(
    directory: Path, examples: datasets.Examples, cache: datasets.Cache
) -> tuple[datasets.Examples, datasets.Examples] | None:
    """Returns the split of a run that release 0.2 or 0.3 began in `directory`."""

    def read_stored_settings() -> bytes:
        has_checkpoint = (directory / CHECKPOINT).exists()
        return json.dumps(read_settings(directory) if has_checkpoint else None).encode()

    settings = json.loads(training.from_chief(read_stored_settings)) or {}
    return data_record.recover_split(settings, examples, cache)


def _get_inherited_digests(
    model: str | os.PathLike[str] | None, examples: datasets.Examples, cache: datasets.Cache
) -> list[str]:
    def read_digests() -> bytes:
        digests = data_record.get_backbone_digests(Path(model), examples, cache) if model else []
        return json.dumps(digests).encode()

    return json.loads(training.from_chief(read_digests))


def _warn_of_overridden_header(example: datasets.Example, reading: dict[str, Any]) -> None:
    """Stored options do not override a header, so later files would be read differently."""
    streams = events.stream(example.path, **reading), events.stream(example.path, defaults=reading)
    with_options, with_defaults = (next(iter(stream)) for stream in streams)
    if not np.array_equal(with_options, with_defaults):
        warnings.warn(
            f"The options {reading} contradict the header of {example.path}. Give them to "
            "`predict` and `evaluate` too, which otherwise follow a file's header.",
            stacklevel=3,
        )


def _report_cross_validation(plan: ValidationPlan, scores: np.ndarray) -> None:
    scored, is_multi_label = plan.scored_examples, plan.train.multi_label
    result = Evaluation(
        "cross-validation", scored, scored.labels, scores[plan.has_fold], is_multi_label
    )
    name, value = (
        ("mAP", result.mean_average_precision) if is_multi_label else ("accuracy", result.accuracy)
    )
    say(f"Cross-validation {name} {value:.3f} on {len(scored)} examples of held-out groups.")


def _summary(examples: datasets.Examples) -> str:
    """Says how the data was understood, before any time is spent on a misreading."""
    counts = zip(examples.labels, examples.indicators().sum(axis=0), strict=True)
    classes = some((f"{label} ({count})" for label, count in counts), 12)
    several = ", multi-label" if examples.multi_label else ""
    return f"{len(examples)} examples of {KIND_NAMES[examples.kind]}{several}: {classes}"


def _usual_clips(examples: datasets.Examples) -> int:
    """Returns a power of two, so that a few more examples seldom void the cached features."""
    return 2 ** int(np.clip(math.log2(_ROWS[examples.kind] / len(examples)), 1, 5))
