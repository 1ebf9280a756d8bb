import keras
from keras import ops

from wf_keras.ops.compilation import Tensor, is_tensorflow_cpu
from wf_keras.ops.normalization import normalize_batch


# Weights files know a layer by its class's name, so this one keeps its parent's.
@keras.saving.register_keras_serializable(package="wf_keras")
class BatchNormalization(keras.layers.BatchNormalization):
    """`keras.layers.BatchNormalization`, which trains on a CPU in less time and memory.

    Its arguments, weights and results are those of Keras's layer.

    Example:

    >>> x = np.array([[1.0], [3.0]])
    >>> np.array(BatchNormalization(epsilon=0)(x, training=True)).tolist()
    [[-1.0], [1.0]]
    """

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        ordinary = (
            self.axis in (-1, len(inputs.shape) - 1)
            and self.center
            and self.scale
            and not (self.renorm or self.synchronized)
            and self.compute_dtype == ops.dtype(inputs) == "float32"
        )
        if not (training and self.trainable and mask is None and ordinary and is_tensorflow_cpu()):
            return super().call(inputs, training=training, mask=mask)
        gamma, beta = (ops.copy(weight) for weight in (self.gamma, self.beta))
        outputs, mean, variance = normalize_batch(inputs, gamma, beta, self.epsilon)
        for moving, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(moving * self.momentum + value * (1 - self.momentum))
        return outputs
