"""Inference for DETR with a ResNet-50 backbone (Carion et al. 2020), in float32."""

import math
from collections.abc import Mapping

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor, traced
from wf_keras.ops.image_convolution import conv_images
from wf_keras.ops.windows import Window, pad_images

type Weights = Mapping[str, tuple[Tensor, Tensor]]
"""Each layer's kernel (or gain) and bias, by its name in the checkpoint."""

_BACKBONE = "model.backbone.conv_encoder.model"
_QUERIES = "model.query_position_embeddings"
_STAGE_DEPTHS = (3, 4, 6, 3)
_LAYER_COUNT, _HEAD_COUNT, _CHANNEL_COUNT = 6, 8, 256
_EPSILON = 1e-5


def convert_weights(tensors: Mapping[str, np.ndarray]) -> Weights:
    """Converts a checkpoint to Keras's layouts, and folds each batch norm into its convolution."""
    weights = {}
    for name in (key.removesuffix(".weight") for key in tensors if key.endswith(".weight")):
        kernel, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias")
        if f"{name}.running_var" in tensors:
            continue
        if name == _QUERIES:
            bias = np.zeros_like(kernel)
        else:
            kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
        if name.startswith(_BACKBONE):
            norm = name.replace("downsample.0", "downsample.1")
            norm = _BACKBONE + norm.removeprefix(_BACKBONE).replace("conv", "bn")
            gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _EPSILON)
            kernel = kernel * gain
            bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * gain
        weights[name] = ops.convert_to_tensor(kernel), ops.convert_to_tensor(bias)
    return weights


@traced
def detect_objects(image: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """Predicts an object for each of DETR's 100 queries.

    Args:
        image: Float32 `(height, width, 3)`, normalized by ImageNet's mean and standard deviation.
        weights: The result of `convert_weights`.

    Returns:
        Probabilities, `(100, 92)`: COCO's category ids, then "no object". Boxes, `(100, 4)`:
        center x, center y, width and height, as fractions of the image's size.
    """
    features = _apply_convolution(
        _run_backbone(image[None], weights), weights["model.input_projection"]
    )
    positions = _encode_positions(*ops.shape(features)[1:3])
    memory = _run_encoder(ops.reshape(features, (-1, _CHANNEL_COUNT)), positions, weights)
    objects = _run_decoder(memory, positions, weights)
    probabilities = ops.softmax(_apply_dense(objects, weights["class_labels_classifier"]))
    for index in range(2):
        objects = ops.relu(_apply_dense(objects, weights[f"bbox_predictor.layers.{index}"]))
    return probabilities, ops.sigmoid(_apply_dense(objects, weights["bbox_predictor.layers.2"]))


def _run_backbone(images: Tensor, weights: Weights) -> Tensor:
    x = ops.relu(_apply_convolution(images, weights[f"{_BACKBONE}.conv1"], stride=2))
    x = ops.max_pool(pad_images(x, _create_window(3, 2)), 3, 2, "valid", "channels_last")
    for stage, depth in enumerate(_STAGE_DEPTHS, start=1):
        for index in range(depth):
            block = f"{_BACKBONE}.layer{stage}.{index}"
            stride = 2 if stage > 1 and index == 0 else 1
            shortcut = (
                _apply_convolution(x, weights[f"{block}.downsample.0"], stride) if index == 0 else x
            )
            x = ops.relu(_apply_convolution(x, weights[f"{block}.conv1"]))
            x = ops.relu(_apply_convolution(x, weights[f"{block}.conv2"], stride))
            x = ops.relu(_apply_convolution(x, weights[f"{block}.conv3"]) + shortcut)
    return x


def _encode_positions(row_count: int | Tensor, column_count: int | Tensor) -> Tensor:
    """Returns the sine position encoding of a grid, `(row_count * column_count, channels)`."""
    frequency_count = _CHANNEL_COUNT // 4
    frequencies = 2 * math.pi * 1e-4 ** (np.arange(frequency_count) / frequency_count)
    indices = ops.arange(row_count * column_count, dtype="int32")
    coordinates = ops.stack([indices // column_count, indices % column_count], axis=1) + 1
    fractions = ops.cast(coordinates, "float32") / ops.cast(ops.max(coordinates, 0), "float32")
    angles = fractions[..., None] * frequencies.astype("float32")
    return ops.reshape(ops.stack([ops.sin(angles), ops.cos(angles)], -1), (-1, _CHANNEL_COUNT))


def _run_encoder(x: Tensor, positions: Tensor, weights: Weights) -> Tensor:
    for index in range(_LAYER_COUNT):
        layer = f"model.encoder.layers.{index}"
        x = _apply_attention(x, positions, x, positions, weights, f"{layer}.self_attn")
        x = _apply_feedforward(x, weights, layer)
    return x


def _run_decoder(memory: Tensor, positions: Tensor, weights: Weights) -> Tensor:
    queries, x = weights[_QUERIES]
    for index in range(_LAYER_COUNT):
        layer = f"model.decoder.layers.{index}"
        x = _apply_attention(x, queries, x, queries, weights, f"{layer}.self_attn")
        x = _apply_attention(x, queries, memory, positions, weights, f"{layer}.encoder_attn")
        x = _apply_feedforward(x, weights, layer)
    return _apply_layer_norm(x, weights["model.decoder.layernorm"])


def _apply_attention(
    x: Tensor,
    positions: Tensor,
    source: Tensor,
    source_positions: Tensor,
    weights: Weights,
    name: str,
) -> Tensor:
    """Attends from `x` to `source`. Positions are added to queries and keys, but not to values."""
    head_shape = (1, -1, _HEAD_COUNT, _CHANNEL_COUNT // _HEAD_COUNT)
    query, key, value = (
        ops.reshape(_apply_dense(tokens, weights[f"{name}.{prefix}_proj"]), head_shape)
        for prefix, tokens in (
            ("q", x + positions),
            ("k", source + source_positions),
            ("v", source),
        )
    )
    attended = ops.dot_product_attention(query, key, value, flash_attention=False)
    x += _apply_dense(ops.reshape(attended, (-1, _CHANNEL_COUNT)), weights[f"{name}.out_proj"])
    return _apply_layer_norm(x, weights[f"{name}_layer_norm"])


def _apply_feedforward(x: Tensor, weights: Weights, layer: str) -> Tensor:
    x += _apply_dense(ops.relu(_apply_dense(x, weights[f"{layer}.fc1"])), weights[f"{layer}.fc2"])
    return _apply_layer_norm(x, weights[f"{layer}.final_layer_norm"])


def _create_window(size: int, stride: int) -> Window:
    """Pads symmetrically, as PyTorch does: Keras's "same" differs at stride 2."""
    padding = (size // 2, size // 2)
    return Window.of((1, size, size), (1, stride, stride), ((0, 0), padding, padding))


def _apply_convolution(
    images: Tensor, parameters: tuple[Tensor, Tensor], stride: int = 1
) -> Tensor:
    kernel, bias = parameters
    return ops.add(conv_images(images, kernel, _create_window(kernel.shape[0], stride)), bias)


def _apply_dense(x: Tensor, parameters: tuple[Tensor, Tensor]) -> Tensor:
    kernel, bias = parameters
    return ops.add(ops.matmul(x, kernel), bias)


def _apply_layer_norm(x: Tensor, parameters: tuple[Tensor, Tensor]) -> Tensor:
    return ops.layer_normalization(x, *parameters, epsilon=_EPSILON)
