"""Batch normalisation for training (Ioffe and Szegedy, 2015), with its gradient in closed form."""

from typing import Any

from keras import ops

from wf_keras.ops.compilation import Tensor


def normalize_batch(
    inputs: Tensor, gamma: Tensor, beta: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns inputs normalised for each channel of the last axis, their mean and their variance.

    The gradient needs one tensor of the inputs' size kept, where the automatic one needs two. None
    flows through the mean and variance that are returned.
    """

    @ops.custom_gradient
    def normalize(rows: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Any, Any]:
        mean = ops.mean(rows, axis=0)
        centred = rows - mean
        variance = ops.mean(ops.square(centred), axis=0)
        inverse = ops.rsqrt(variance + epsilon)

        def gradients(upstream: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            count = ops.cast(ops.shape(upstream)[0], upstream.dtype)
            for_beta = ops.sum(upstream, axis=0)
            for_gamma = ops.sum(upstream * centred, axis=0) * inverse
            explained = centred * (for_gamma * inverse / count) + for_beta / count
            return (upstream - explained) * (gamma * inverse), for_gamma, for_beta

        return (centred * (gamma * inverse) + beta, mean, variance), gradients

    outputs, mean, variance = normalize(ops.reshape(inputs, (-1, inputs.shape[-1])), gamma, beta)
    return ops.reshape(outputs, ops.shape(inputs)), mean, variance
