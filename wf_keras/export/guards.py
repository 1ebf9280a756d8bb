"""Input validation inside an exported graph."""

import tensorflow as tf


def require_condition(condition: tf.Tensor, value: tf.Tensor, name: str, message: str) -> tf.Tensor:
    """Returns `value`, or fails at run time if the scalar `condition` is false.

    TensorFlow reports `message`. The converters and Grappler may strip that assertion, so `value`
    also depends on a gather whose index is then out of range. ONNX Runtime reports the gather's
    `name`, and LiteRT only its operator. Use the result, or the check is pruned.
    """
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        index = 1 - tf.cast(condition, tf.int32)
    return tf.gather(value[None], index[None], name=name)[0]
