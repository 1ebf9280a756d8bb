"""The action model: a frozen image network, and aligned motion on top of it."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from wf_keras import layers
from wf_keras.layers import checks
from wf_keras.layers.fine_tuning import FineTunableModel
from zoo import building, checkpoints, dinov2, presets

_SHAPE = (20, 196, 252, 3)
_WINDOW = 5


def WorldActions(
    include_top: bool = True,
    weights: building.Weights = "dinov2",
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | Sequence[str] = 21,
    classifier_activation: Any = "softmax",
    name: str = "world_actions",
    *,
    motion: bool = True,
    frame_rate: float = 15,
    gaze: str = "stabilization",
) -> keras.Model:
    """Builds a World network for actions, which a few examples of each class can train.

    The clip is cut into windows of five frames. DINOv2-small looks at the middle frame of each,
    `WorldFlow` measures what moves once the other four are aligned to it, and `MotionPooling` joins
    the two. A new top gives motion no weight, so the model starts equal to its 2D parent.

    The model takes `{"frames": ..., "transforms": ...}`, as `WorldResNet` does.

    Args:
        include_top: Whether to end in a classifier. With neither a top nor `pooling`, the model
            returns the key frames' patch tokens, `(batch, keys, rows, columns, 384)`, and their
            transforms.
        weights: `"dinov2"` for the backbone alone, `"jhmdb"` for a top that knows JHMDB's 21
            actions as well, `None`, or the path of a weights file. A pretrained backbone starts
            frozen, and `model.trainable = True` unfreezes it.
        input_shape: `(time, height, width, 3)`. Height and width are multiples of 14. `None` is the
            default for that axis, `(20, 196, 252, 3)`. One frame makes a model for photos. Frames
            after the last whole window are unused.
        pooling: Without a top: `None`, or `"avg"` for the vector that the top would get.
        classes: The number of classes, or their names.
        classifier_activation: The top's activation. `None` gives logits.
        name: The model's name.
        motion: If false, builds the 2D parent, which sees the key frames one by one.
        frame_rate: Frames a second at which `zoo.preprocess` samples.
        gaze: The eye movement that `zoo.preprocess` applies.
    """
    building.check_weights(weights, "dinov2", "jhmdb")
    checks.check_choice("pooling", pooling, (None, "avg"))
    shape = _SHAPE if input_shape is None else tuple(input_shape)
    checks.check_shape("input", shape, ("time", "height", "width", 3))
    length, height, width, _ = (size or usual for size, usual in zip(shape, _SHAPE, strict=True))
    window, grid = min(length, _WINDOW), (height // dinov2.PATCH_SIZE, width // dinov2.PATCH_SIZE)
    if weights == "jhmdb" and include_top and not (motion and length // _WINDOW == 4):
        raise ValueError(
            "The pretrained top needs motion, and 20 to 24 frames. For other clips, train a top on "
            f"`weights='dinov2'`. Received: {motion=}, {input_shape=}"
        )

    inputs = {
        "frames": keras.Input((length, height, width, 3), dtype="float32", name="frames"),
        "transforms": keras.Input((length, 3, 3), dtype="float32", name="transforms"),
    }
    settings = layers.ClipSettings(length, height, width, frame_rate, gaze, name="settings")
    frames = settings(inputs["frames"])
    tokens = dinov2.tokens(frames, window)
    features = appearance = layers.AppearancePooling(name="appearance")(tokens)
    if motion and window > 1:
        flow = layers.WorldFlow(window, name="flow")([frames, inputs["transforms"]])
        moving = layers.MotionPooling(grid, name="motion")([tokens, flow])
        features = keras.layers.Concatenate(dtype="float32", name="features")([appearance, moving])

    if include_top:
        known = presets.JHMDB_ACTIONS if weights == "jhmdb" else None
        labels = building.class_labels(classes, known)
        outputs = building.head(features, labels, classifier_activation)
    elif pooling:
        outputs = features
    else:
        patches = keras.ops.reshape(tokens[:, :, 1:], (-1, tokens.shape[1], *grid, tokens.shape[3]))
        keys = slice((window - 1) // 2, length // window * window, window)
        outputs = [patches, inputs["transforms"][:, keys]]
    model = FineTunableModel(inputs, outputs, name=name)

    if include_top:
        kernel = model.get_layer("predictions").kernel
        is_appearance = np.arange(kernel.shape[0])[:, None] < appearance.shape[1]
        kernel.assign(kernel.numpy() * is_appearance)

    def load_pretrained(model: keras.Model) -> None:
        dinov2.load(model)
        for layer in model.layers:
            layer.trainable = layer.name == "predictions"
        if weights == "jhmdb" and include_top:
            top = keras.Model(features, outputs)
            checkpoints.assign(top, presets.PRESETS["world_actions_jhmdb"].weights.read())

    pretrained = "jhmdb" if weights == "jhmdb" else "dinov2"
    return building.load_weights(model, weights, pretrained, load_pretrained)
