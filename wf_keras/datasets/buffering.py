"""The end of every tf.data pipeline here."""

import tensorflow as tf


def buffered(dataset: tf.data.Dataset, count: int) -> tf.data.Dataset:
    """Makes `count` elements ahead, and turns tf.data's tuner off unless the caller turned it on.

    The tuner's thread sleeps ever longer, and the end of an epoch waits for it to wake.
    """
    options = tf.data.Options()
    options.autotune.enabled = bool(dataset.options().autotune.enabled)
    return dataset.prefetch(count).with_options(options)
