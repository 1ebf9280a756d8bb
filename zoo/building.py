"""The arguments that every builder shares with `keras.applications`, and classifier heads."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from wf_keras import layers
from wf_keras.layers import checks
from wf_keras.layers.fine_tuning import FineTunableModel
from wf_keras.ops.compilation import Tensor

Weights = str | os.PathLike[str] | None


def check_weights(weights: Weights, *pretrained: str | None) -> None:
    """Requires `weights` to be `None`, a name of pretrained weights, or a file."""
    if weights is not None and weights not in pretrained and not os.path.isfile(weights):
        named = "".join(f"{name!r}, " for name in pretrained if name)
        raise ValueError(
            f"`weights` must be {named}None or the path of a weights file. "
            f"Received: weights={weights!r}"
        )


def load_weights(
    model: keras.Model,
    weights: Weights,
    pretrained: str | None,
    load_pretrained: Callable[[keras.Model], None],
) -> keras.Model:
    """Gives a model the weights that its builder was asked for."""
    if weights is not None and weights == pretrained:
        load_pretrained(model)
    elif weights is not None:
        model.load_weights(weights)
    return model


def class_labels(
    classes: int | Sequence[str], pretrained_labels: Sequence[str] | None
) -> Sequence[str]:
    """Names the classes of a top. `pretrained_labels` are given if the top is pretrained."""
    names = [str(name) for name in np.asarray(classes)] if np.ndim(classes) == 1 else None
    count: Any = classes if names is None else len(names)
    checks.check_counts(classes=count)
    if pretrained_labels is not None and count != len(pretrained_labels):
        raise ValueError(
            f"The pretrained top has {len(pretrained_labels)} classes. For others, use "
            f"`zoo.with_new_head` or `include_top=False`. Received: classes={classes}"
        )
    return names or pretrained_labels or [str(number) for number in range(count)]


def pool(features: Tensor, pooling: str | None) -> Tensor:
    """Applies global pooling, `"avg"` or `"max"`, to images or clips. `None` leaves them."""
    checks.check_choice("pooling", pooling, (None, "avg", "max"))
    if pooling is None:
        return features
    kinds = {
        ("avg", 4): keras.layers.GlobalAveragePooling2D,
        ("max", 4): keras.layers.GlobalMaxPooling2D,
        ("avg", 5): keras.layers.GlobalAveragePooling3D,
        ("max", 5): keras.layers.GlobalMaxPooling3D,
    }
    return kinds[pooling, len(features.shape)](name=f"{pooling}_pool")(features)


def head(features: Tensor, labels: Sequence[str], activation: Any) -> Tensor:
    """Scores each class, in float32 even under mixed precision, and records the labels."""
    names = layers.Labels(labels, name="labels")
    dense = keras.layers.Dense(len(labels), activation, dtype="float32", name="predictions")
    return names(dense(features))


def with_new_head(
    model: keras.Model, labels: int | Sequence[str], classifier_activation: Any = "softmax"
) -> keras.Model:
    """Returns a classifier for your own labels, ready to fine-tune with `model.fit`.

    The result shares the layers before `model`'s last dense one, so training it changes `model`
    too. To train only the new head, set `model.trainable = False` first.

    Args:
        model: A functional classifier, or a builder's model with `include_top=False` and `pooling`.
        labels: The number of classes, or their names, which the training data's numbers index.
        classifier_activation: `"softmax"`, `"sigmoid"` for several labels at once, or `None`.
    """
    if not isinstance(model, keras.Function):
        raise ValueError(f"`model` must be a functional `keras.Model`. Received: {model!r}")
    dense = [layer for layer in model.layers if isinstance(layer, keras.layers.Dense)]
    features = dense[-1].input if dense else model.outputs[0]
    checks.check_shape("features", features.shape, ("batch", "channels"))
    scores = head(features, class_labels(labels, None), classifier_activation)
    return FineTunableModel(model.input, scores, name=model.name)
