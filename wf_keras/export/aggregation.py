"""Combining the scores of a row's windows or clips inside a graph, as `predict` does."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from wf_keras.layers.metadata import as_probabilities, is_multi_label, labels_of


def compute_probabilities(model: keras.Model, inputs: Any) -> tf.Tensor:
    """Scores one window or clip for each row."""
    return as_probabilities(model, model(inputs, training=False))


def aggregate_probabilities(
    model: keras.Model, get_inputs: Callable[[tf.Tensor], Any], weights: tf.Tensor
) -> tf.Tensor:
    """Returns the weighted mean of the probabilities, or their maximum for a multi-label model.

    The loop holds the activations of one window or clip for each row, at any input length.

    Args:
        model: A classifier.
        get_inputs: Returns the model's inputs for an index along the first axis of `weights`.
        weights: `(count, batch)` whole numbers in float32, with a positive sum for each row.
    """
    multi_label, class_count = is_multi_label(model), len(labels_of(model))
    if multi_label:
        # As in `predict`, a weight counts if its bit length is within 3 of the row's largest.
        powers = tf.constant([2.0**exponent for exponent in range(32)])
        reached = tf.cast(powers <= tf.reduce_max(weights, axis=0)[:, None], tf.float32)
        weights = tf.cast(8 * weights >= tf.reduce_max(reached * powers, axis=1), tf.float32)
    else:
        weights /= tf.reduce_sum(weights, axis=0)

    def add_probabilities(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        weight = tf.gather(weights, index)[:, None]
        # A model may give NaN for an empty window, whose weight is 0.
        scores = tf.where(weight > 0, weight * compute_probabilities(model, get_inputs(index)), 0.0)
        return index + 1, tf.maximum(total, scores) if multi_label else total + scores

    count = tf.shape(weights)[0]
    _, total = tf.while_loop(
        lambda index, _: index < count,
        add_probabilities,
        (tf.constant(0), tf.zeros((tf.shape(weights)[1], class_count))),
        shape_invariants=(tf.TensorShape(()), tf.TensorShape((weights.shape[1], class_count))),
        parallel_iterations=1,
    )
    return total
