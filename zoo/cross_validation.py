"""Cross-validation of the linear top on frozen features, with all folds in one `model.fit`."""

import dataclasses
import json
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from wf_keras.datasets.buffering import buffered
from wf_keras.datasets.holding_out import NO_FOLD
from wf_keras.training.fitting import is_best_epoch
from wf_keras.training.frozen_features import labelled
from zoo import linear_top
from zoo.schedules import Schedule
from zoo.validation_plan import ValidationPlan


@dataclasses.dataclass(frozen=True)
class CrossValidation:
    """The scores of held-out examples, each from the top that did not train on its fold.

    Attributes:
        history: Each epoch's `val_loss` and metric, by row, as `training.fit` names them.
        scores: Probabilities at the best epoch, `(examples, classes)`. NaN for `NO_FOLD`.
    """

    history: dict[str, list[float]]
    scores: np.ndarray

    def to_bytes(self) -> bytes:
        return json.dumps([self.history, self.scores.tolist()]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> CrossValidation:
        history, scores = json.loads(data)
        return cls(history, np.array(scores))


def cross_validate(
    features: list[np.ndarray],
    plan: ValidationPlan,
    schedule: Schedule,
    seed: int,
    is_mirrored: bool,
) -> CrossValidation:
    """Fits one top for each fold, as `linear_classifier` would on the other folds' rows.

    Args:
        features: `(rows, channels)` for each of `plan.train`.
        plan: Has the examples' labels and folds.
        schedule: That of the top.
        seed: Shuffles the rows.
        is_mirrored: Whether every second row is a mirror image, which is not scored.
    """
    examples = plan.train
    x, y = labelled(features, examples)
    steps_per_epoch = schedule.count_top_steps(len(x))
    row_counts, row_step = [len(rows) for rows in features], 1 + is_mirrored
    folds, class_count = plan.folds.repeat(row_counts), len(examples.labels)
    fold_count = int(folds.max()) + 1
    is_held_out = (folds != NO_FOLD) & (np.arange(len(x)) % row_step == 0)
    objective = linear_top.objective(class_count, multi_label=y.ndim == 2)
    tops = _build_tops(x, y, fold_count, class_count, schedule.create_cosine_decay(steps_per_epoch))
    # An identity model computes the same figures as the top's own validation would.
    scorer = keras.Sequential([keras.Input((class_count,)), keras.layers.Identity()])
    scorer.compile(**objective, run_eagerly=True)

    history: list[dict[str, float]] = []
    best_probabilities = np.full((len(x), class_count), np.nan, "float32")
    tolerance = plan.loss_tolerance

    def record_epoch(*_: object) -> None:
        probabilities = tops.predict_on_batch(x)[np.arange(len(x)), folds][is_held_out]
        figures = scorer.test_on_batch(probabilities, y[is_held_out], return_dict=True)
        scorer.reset_metrics()
        history.append({f"val_{name}": float(value) for name, value in figures.items()})
        if is_best_epoch(history, "val_loss", tolerance):
            best_probabilities[is_held_out] = probabilities

    # A top's own fold has zero weight.
    sample_weights = (folds[:, None] != np.arange(fold_count)).astype("float32")
    arrays = [*map(tf.constant, (x, y[:, None].repeat(fold_count, axis=1), sample_weights))]
    indices = (
        tf.data.Dataset.range(len(x)).shuffle(len(x), seed).repeat().batch(schedule.batch_size)
    )
    gather = tf.autograph.experimental.do_not_convert(
        lambda rows: tuple(tf.gather(array, rows) for array in arrays)
    )
    tops.fit(
        buffered(indices.map(gather), 2),
        epochs=schedule.epochs,
        steps_per_epoch=steps_per_epoch,
        shuffle=False,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=record_epoch)],
    )
    columns = {name: [figures[name] for figures in history] for name in history[0]}
    # Rows are combined as `predict` combines clips.
    combine: Any = np.max if examples.multi_label else np.mean
    by_example = np.split(best_probabilities, np.cumsum(row_counts)[:-1])
    return CrossValidation(columns, np.stack([combine(p[::row_step], axis=0) for p in by_example]))


def _build_tops(
    x: np.ndarray, y: np.ndarray, fold_count: int, class_count: int, learning_rate: Any
) -> keras.Model:
    """Returns a compiled model from features to probabilities, `(batch, folds, classes)`."""
    centering = keras.layers.Normalization(dtype="float32")
    activation = "sigmoid" if y.ndim == 2 else "softmax"
    dense = keras.layers.Dense(
        fold_count * class_count, dtype="float32", kernel_initializer="zeros"
    )
    tops = keras.Sequential(
        [
            keras.Input(x.shape[1:]),
            centering,
            dense,
            keras.layers.Reshape((fold_count, class_count), dtype="float32"),
            keras.layers.Activation(activation, dtype="float32"),
        ]
    )
    linear_top.adapt_centering(centering, x)
    dense.bias.assign(np.tile(linear_top.compute_prior_logits(y, class_count), fold_count))
    objective = linear_top.objective(class_count, multi_label=y.ndim == 2)
    # Keras averages the loss over the folds. Their sum gives each top its full gradient.
    loss_weight = fold_count * objective.get("loss_weights", [1])[0]
    optimizer = linear_top.create_optimizer(learning_rate, len(x), dense)
    tops.compile(optimizer, objective["loss"], [loss_weight], jit_compile=False)
    return tops
