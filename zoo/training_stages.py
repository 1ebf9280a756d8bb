"""The stages of `zoo.train`: frozen features, the linear top, and optional fine-tuning."""

import dataclasses
import functools
from typing import Any, Literal

import keras
import numpy as np

from wf_keras import datasets, training
from wf_keras.training import frozen_features
from wf_keras.training.batches import Batches, from_files
from wf_keras.training.progress import say
from zoo import camera_features, linear_top
from zoo.cross_validation import CrossValidation, cross_validate
from zoo.schedules import Schedule
from zoo.validation_plan import ValidationPlan


@dataclasses.dataclass
class TrainingStages:
    """Call `compute_features`, then `fit_top`, and optionally `fine_tune`."""

    backbone: keras.Model
    plan: ValidationPlan
    top_schedule: Schedule
    clips: int
    flip: bool
    seed: int
    cache: datasets.Cache
    reading: dict[str, Any]
    camera_motion_gain: float = 0.0
    cross_validation: CrossValidation | None = None

    def compute_features(self, camera_motion_gain: float | None) -> None:
        """Computes the features, and cross-validates the top if the plan says so.

        Args:
            camera_motion_gain: 0 leaves camera motion out. `None` lets cross-validation decide.
        """
        extractor, has_camera_motion = (
            self.backbone,
            camera_features.has_camera_motion(self.backbone),
        )
        if has_camera_motion:
            extractor = camera_features.append_camera_motion(self.backbone)
        options = dict(clips=self.clips, cache=self.cache, **self.reading)
        train, validation = (
            frozen_features.features_of_each(extractor, part, flip=flip, **options) if part else []
            for part, flip in ((self.plan.train, self.flip), (self.plan.validation, False))
        )

        def apply_gain(features: list[np.ndarray], gain: float) -> list[np.ndarray]:
            return [
                camera_features.apply_gain(x, gain) if has_camera_motion else x for x in features
            ]

        @functools.cache
        def cross_validate_gain(gain: float) -> CrossValidation:
            arguments = apply_gain(train, gain), self.plan, self.top_schedule, self.seed, self.flip
            # On one worker, so that rounding cannot lead the workers to different decisions.
            return CrossValidation.from_bytes(
                training.from_chief(lambda: cross_validate(*arguments).to_bytes())
            )

        gain, has_fold = camera_motion_gain or 0.0, self.plan.has_fold
        if camera_motion_gain is None and has_camera_motion and has_fold.any():
            gain = camera_features.select_gain(
                np.concatenate(train),
                self.plan.train.indicators()[has_fold],
                lambda candidate: cross_validate_gain(candidate).scores[has_fold],
            )
            say(
                f"The top {'uses' if gain else 'ignores'} camera motion, as cross-validation chose."
            )
        if self.plan.is_cross_validation:
            self.cross_validation = cross_validate_gain(gain)
        if gain:
            self.backbone = camera_features.append_camera_motion(self.backbone, gain)
        self.camera_motion_gain = gain
        self._train_features = apply_gain(train, gain)
        self._validation_features = apply_gain(validation, gain)

    def fit_top(self, folder: training.Folder | None) -> keras.Model:
        """Returns the backbone with a fitted top."""
        plan, schedule = self.plan, self.top_schedule
        x, y = frozen_features.labelled(self._train_features, plan.train)
        inputs, steps = keras.Input(x.shape[1:]), schedule.count_top_steps(len(x))
        batches = Batches(lambda rows, _: x[rows], inputs, y, schedule.batch_size, self.seed, steps)
        validation = None
        if plan.validation:
            val_x, val_y = frozen_features.labelled(self._validation_features, plan.validation)
            validation = Batches(lambda rows, _: val_x[rows], inputs, val_y, schedule.batch_size)
        rate = schedule.create_cosine_decay(steps)
        with training.strategy().scope():
            model, top = linear_top.linear_classifier(self.backbone, x, y, plan.train.labels, rate)
        history = training.fit(
            top,
            batches,
            validation,
            folder,
            epochs=schedule.epochs,
            tolerance=plan.loss_tolerance,
            whole=model,
            validation_history=self.cross_validation.history if self.cross_validation else None,
            verbose=bool(folder),
        )
        if folder is None and validation:
            say(f"The top alone{format_validation({k: v[-1] for k, v in history.items()})}.")
        return model

    def fine_tune(
        self,
        model: keras.Model,
        schedule: Schedule,
        unfreeze: int | Literal["all"],
        folder: training.Folder,
    ) -> None:
        """Trains `model`, from `fit_top`, end to end with its last layers unfrozen."""
        unfreeze_last(self.backbone, unfreeze)
        plan = self.plan

        def create_batches(part: datasets.Examples, counts: list[int], seed: int | None) -> Batches:
            flip = self.flip and seed is not None
            load = from_files(model, part, counts, seed, flip, self.cache, **self.reading)
            targets = part.targets().repeat(counts, axis=0)
            return Batches(load, model.input, targets, schedule.batch_size, seed)

        row_counts = [len(x) // (1 + self.flip) for x in self._train_features]
        batches, validation = create_batches(plan.train, row_counts, self.seed), None
        if plan.validation:
            validation = create_batches(
                plan.validation, [*map(len, self._validation_features)], None
            )
        with training.strategy().scope():
            optimizer = keras.optimizers.AdamW(schedule.create_cosine_decay(batches.steps, 0.1))
            objective = linear_top.objective(len(plan.train.labels), plan.train.multi_label)
            model.compile(optimizer, **objective)
        training.fit(
            model,
            batches,
            validation,
            folder,
            epochs=schedule.epochs,
            tolerance=plan.loss_tolerance,
        )


def unfreeze_last(model: keras.Model, count: int | Literal["all"]) -> None:
    """Makes the last `count` layers that have weights trainable, and freezes the others.

    Batch normalization is not counted and stays frozen: small batches would spoil its statistics.
    """
    model.trainable = True
    layers = list(frozen_features.leaves(model))
    batch_norm = keras.layers.BatchNormalization
    candidates = [x for x in layers if x.trainable_weights and not isinstance(x, batch_norm)]
    unfrozen = candidates if count == "all" else candidates[max(len(candidates) - count, 0) :]
    for layer in layers:
        layer.trainable = layer in unfrozen


def format_validation(figures: dict[str, float]) -> str:
    return "".join(f", {name} {v:.4f}" for name, v in figures.items() if name.startswith("val_"))
