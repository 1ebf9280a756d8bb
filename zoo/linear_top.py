"""A new top for a frozen backbone: regularised logistic regression, as a Keras model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from wf_keras.layers.fine_tuning import FineTunableModel
from zoo import building, camera_features

LEARNING_RATE = 0.2
_MOMENTUM = 0.9
_CENTERING = "centering"
# Centred features are scaled to this mean squared length, so that one learning rate and one
# penalty suit every backbone. One scale serves them all: standardising each overfits.
_SQUARED_LENGTH = 16.0
_INVERSE_PENALTY = 100 / _SQUARED_LENGTH  # scikit-learn's C.


def linear_classifier(
    backbone: keras.Model,
    x: np.ndarray,
    y: np.ndarray,
    labels: Sequence[str],
    learning_rate: float | keras.optimizers.schedules.LearningRateSchedule = LEARNING_RATE,
) -> tuple[keras.Model, keras.Model]:
    """Freezes a backbone, and gives it a top that is ready to `fit` on its features.

    Args:
        backbone: A model that returns one vector for each input.
        x: Its features of the training data, from `training.features`. They set the top's
            centring and its L2 penalty.
        y: Their class numbers. Or zeros and ones, `(rows, classes)`, for several labels at once.
        labels: The classes' names.
        learning_rate: For SGD with momentum, which converges in about 1,000 steps of 64 rows.

    Returns:
        The whole classifier, and its compiled top. They share their weights: fit the top on `x`
        and `y`, and save the whole.
    """
    if len(labels) < 2:
        raise ValueError(f"A classifier needs two labels or more. Received: {list(labels)}")
    multi_label = np.ndim(y) == 2
    backbone.trainable = False
    centering = keras.layers.Normalization(dtype="float32", name=_CENTERING)
    activation = "sigmoid" if multi_label else "softmax"
    scores = building.head(centering(backbone.outputs[0]), labels, activation)
    whole = FineTunableModel(backbone.input, scores, name=backbone.name)

    adapt_centering(centering, x)
    dense = whole.get_layer("predictions")
    dense.set_weights([np.zeros(dense.kernel.shape), compute_prior_logits(y, len(labels))])
    inputs = keras.Input(x.shape[1:], name="features")
    top = keras.Model(inputs, dense(centering(inputs)), name="top")
    optimizer = create_optimizer(learning_rate, len(x), dense)
    top.compile(optimizer, **objective(len(labels), multi_label))
    return whole, top


def adapt_centering(centering: keras.layers.Normalization, x: np.ndarray) -> None:
    """Sets a built layer to center the features `x`, and to scale them all by one factor."""
    mean = x.mean(axis=0, dtype="float64")
    spread = sum(np.square(row - mean).sum() for row in x) / len(x)
    # Where all the rows are alike, rounding errors are not to be magnified.
    variance = max(spread, 1e-6 * (mean @ mean), 1e-12) / _SQUARED_LENGTH
    centering.set_weights([mean, np.full_like(mean, variance), np.array(len(x))])
    centering.finalize_state()


def compute_prior_logits(y: np.ndarray, class_count: int) -> np.ndarray:
    """Returns the bias with which a top predicts each class's frequency in `y`."""
    if np.ndim(y) == 2:
        counts = y.sum(axis=0) + 0.5
        return np.log(counts / (len(y) + 1 - counts))
    class_counts = np.bincount(y, minlength=class_count) + 0.5
    return np.log(class_counts / class_counts.mean())


def create_optimizer(
    learning_rate: Any, row_count: int, dense: keras.layers.Dense
) -> keras.optimizers.Optimizer:
    """Returns SGD with the L2 penalty on `dense`'s kernel that suits `row_count` training rows."""
    # With momentum, this decay is the penalty |w|² / 2C on the summed loss. Unlike a regulariser,
    # it stays out of the validation loss.
    decay = 1 / (_INVERSE_PENALTY * row_count * (1 - _MOMENTUM))
    optimizer = keras.optimizers.SGD(learning_rate, _MOMENTUM, nesterov=True, weight_decay=decay)
    optimizer.exclude_from_weight_decay([dense.bias])
    return optimizer


def objective(classes: int, multi_label: bool) -> dict[str, Any]:
    """Returns the arguments of `compile` other than the optimizer."""
    if not multi_label:
        return dict(loss="sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=False)
    precision = keras.metrics.AUC(curve="PR", multi_label=True, num_labels=classes, name="pr_auc")
    # Keras averages over the labels. Their sum makes each its own logistic regression.
    return dict(
        loss="binary_crossentropy", loss_weights=[classes], metrics=[precision], jit_compile=False
    )


def without_top(model: keras.Model) -> keras.Model:
    """Returns the part of a classifier that makes its features."""
    features = building.with_new_head(model, 2).get_layer("predictions").input
    layers_by_name = {layer.name: layer for layer in model.layers}
    if _CENTERING in layers_by_name:
        features = layers_by_name[_CENTERING].input
    if camera_features.CONCATENATION_NAME in layers_by_name:
        features = layers_by_name[camera_features.CONCATENATION_NAME].input[0]
    return FineTunableModel(model.input, features, name=model.name)
