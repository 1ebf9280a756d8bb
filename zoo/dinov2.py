"""DINOv2-small (Oquab et al., 2024) on a clip's key frames, and its weights without PyTorch."""

import math

import keras
import numpy as np

from wf_keras import layers
from wf_keras.ops.compilation import Tensor
from zoo import presets, timm_weights

PATCH_SIZE = 14
DEPTH = 12
_UNITS, _HEADS = 384, 6


def tokens(frames: Tensor, window: int) -> Tensor:
    """Returns the last tokens of each window's middle frame, from the layer `tokens`."""
    x = timm_weights.normalize(frames)
    x = layers.KeyFrameTokens(_UNITS, PATCH_SIZE, window, name="embedding")(x)
    for number in range(1, DEPTH + 1):
        x = layers.TransformerBlock(_HEADS, name=f"block{number}")(x)
    return keras.layers.LayerNormalization(epsilon=1e-6, name="tokens")(x)


def load(model: keras.Model) -> None:
    """Sets the weights of the layers that `tokens` made."""
    tensors = presets.DINOV2_SMALL.read()

    def pair(name: str, gain: float | np.ndarray = 1.0) -> list[np.ndarray]:
        return [tensors[f"{name}.weight"].T * gain, tensors[f"{name}.bias"] * gain]

    _load_embedding(model.get_layer("embedding"), tensors)
    for index in range(DEPTH):
        block, source = model.get_layer(f"block{index + 1}"), f"encoder.layer.{index}"
        parts = [pair(f"{source}.attention.attention.{name}") for name in ("query", "key", "value")]
        # Each branch ends in a gain for every channel, which is folded into its last layer.
        gains = [tensors[f"{source}.layer_scale{number}.lambda1"] for number in (1, 2)]
        block.attention_norm.set_weights(pair(f"{source}.norm1"))
        block.query_key_value.set_weights([np.hstack(each) for each in zip(*parts, strict=True)])
        block.projection.set_weights(pair(f"{source}.attention.output.dense", gains[0]))
        block.perceptron_norm.set_weights(pair(f"{source}.norm2"))
        block.expansion.set_weights(pair(f"{source}.mlp.fc1"))
        block.reduction.set_weights(pair(f"{source}.mlp.fc2", gains[1]))
    model.get_layer("tokens").set_weights(pair("layernorm"))


def _load_embedding(layer: layers.KeyFrameTokens, tensors: dict[str, np.ndarray]) -> None:
    import cv2

    projection = "embeddings.patch_embeddings.projection"
    first, grid = np.split(tensors["embeddings.position_embeddings"][0], [1])
    side = math.isqrt(len(grid))
    rows, columns = (size // PATCH_SIZE for size in layer.input.shape[2:4])
    # OpenCV's cubic is PyTorch's; that of Keras is another.
    planes = [
        cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC).ravel()
        for plane in grid.T.reshape(-1, side, side)
    ]
    positions = [
        first + tensors["embeddings.cls_token"][0],
        np.transpose(planes) + tensors[f"{projection}.bias"],
    ]
    layer.set_weights([tensors[f"{projection}.weight"].transpose(2, 3, 1, 0), np.vstack(positions)])
