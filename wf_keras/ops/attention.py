"""A transformer's block: self-attention within each frame, then a perceptron."""

import functools
from collections.abc import Callable, Sequence

from keras import ops

from wf_keras.ops.compilation import Tensor, compiled

EPSILON = 1e-6

Maps = Sequence[Callable[[Tensor], Tensor]]
Pairs = Sequence[tuple[Tensor, Tensor]]


def block(tokens: Tensor, norms: Maps, denses: Maps, heads: int) -> Tensor:
    """Transforms `(batch, time, tokens, channels)`, by two norms and four dense maps in turn."""
    attention_norm, perceptron_norm = norms
    query_key_value, projection, expansion, reduction = denses
    count, channels = tokens.shape[2:]
    depth = channels // heads
    x = ops.reshape(tokens, (-1, channels))
    parts = ops.reshape(query_key_value(attention_norm(x)), (-1, count, 3 * heads, depth))
    query, key, value = ops.split(ops.swapaxes(parts, 1, 2), 3, axis=1)
    attention = ops.softmax(ops.matmul(query * depth**-0.5, ops.swapaxes(key, 2, 3)))
    attended = ops.swapaxes(ops.matmul(attention, value), 1, 2)
    x += projection(ops.reshape(attended, (-1, channels)))
    x += reduction(ops.gelu(expansion(perceptron_norm(x)), approximate=False))
    return ops.reshape(x, ops.shape(tokens))


@compiled
def compiled_block(tokens: Tensor, norms: Pairs, denses: Pairs, *, heads: int) -> Tensor:
    """Is `block` given weights and biases, so that a network's blocks share one compilation."""
    return block(
        tokens,
        [functools.partial(_normalize, *pair) for pair in norms],
        [functools.partial(_dense, *pair) for pair in denses],
        heads,
    )


def _normalize(gain: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    return ops.layer_normalization(x, gain, bias, epsilon=EPSILON)


def _dense(kernel: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    return ops.matmul(x, kernel) + bias
