"""One small model for each public layer. As a script, it runs saved models in a new process."""

import sys
from pathlib import Path

import keras
import numpy as np

from wf_keras import layers

# Each layer's arguments, none at its default where that is possible, and the inputs that it takes.
CASES = {
    "AppearancePooling": ({}, ["tokens"]),
    "BatchNormalization": (dict(momentum=0.5, epsilon=0.1), ["volume"]),
    "CameraMotion": ({"model": "homography"}, ["frames"]),
    "CameraMotionPooling": ({"gain": 2}, ["transforms"]),
    "ChannelNormalization": (dict(mean=(1, 2, 3), deviation=(4, 5, 6)), ["frames"]),
    "ClipSettings": (dict(length=3, height=8, width=9, frame_rate=5, gaze="none"), ["frames"]),
    "EventFlow": (dict(height=20, width=300, method="centroid", clock="time"), ["events"]),
    "EventSettings": (dict(height=20, width=300, duration=5), ["events"]),
    "EventVolume": (dict(height=20, width=300, bins=3, polarity="split", duration=2e5), ["events"]),
    "FlowCompensation": ({}, ["events", "points"]),
    "GlobalWindowAverage3D": ({"pool_size": (2, 7, 3)}, ["features"]),
    "ImageRecovery": (dict(height=20, width=300, steps=3, normalize=False), ["events", "points"]),
    "KeyFrameTokens": (dict(units=4, patch_size=8, window=2), ["clip"]),
    "Labels": ({"labels": ["left", "right"]}, ["points"]),
    "LandmarkRegressor": ({"filters": 3}, ["volume"]),
    "MotionEnergy": ({"cell": 8}, ["volume"]),
    "MotionPooling": ({"grid": (2, 3)}, ["tokens", "flow"]),
    "TemporalNormalization": (dict(height=20, width=300, time_scale=2), ["events", "points"]),
    "TransformerBlock": ({"heads": 2}, ["tokens"]),
    "WorldAveragePool3D": (dict(pool_size=(3, 2, 2), padding="same"), ["features", "transforms"]),
    "WorldConv3D": (
        dict(filters=4, kernel_size=3, strides=(1, 2, 2), groups=2, interpolation="bilinear"),
        ["features", "transforms"],
    ),
    "WorldFlow": ({"window": 2}, ["clip", "clip_transforms"]),
    "WorldMaxPool3D": (dict(pool_size=3, strides=2, padding=1), ["features", "transforms"]),
    "WorldWrapper": (dict(fill="middle", missing_channel=True), ["features", "transforms"]),
}
SHAPES = {
    "events": (None, 4),
    "points": (2,),
    "volume": (10, 12, 4),
    "frames": (None, 48, 64, 3),
    "features": (None, 6, 8, 4),
    "transforms": (None, 3, 3),
    "clip": (2, 48, 64, 3),
    "clip_transforms": (2, 3, 3),
    "tokens": (2, 7, 4),
    "flow": (2, 6, 6, 4),
}


def build(name, dtype="float32"):
    arguments, kinds = CASES[name]
    keras.utils.set_random_seed(0)
    inputs = [keras.Input(SHAPES[kind], name=kind) for kind in kinds]
    wrapped = [keras.layers.Conv3D(4, 3, padding="same", dtype=dtype)] * (name == "WorldWrapper")
    layer = getattr(layers, name)(*wrapped, **arguments, dtype=dtype, name="layer")
    return keras.Model(inputs, layer(inputs if len(inputs) > 1 else inputs[0]))


def inputs_of(name, batch=2, length=3):
    """Half precision can hold neither these events' columns past 256 nor their times."""
    rng = np.random.default_rng(0)
    shape = (batch, 50 * length)
    t = rng.integers(0, 150_000, shape)
    x, y = rng.integers(257, 280, shape) + t // 10_000, rng.integers(0, 20, shape)
    texture = keras.ops.image.resize(rng.uniform(0, 255, (batch, 12, 20, 3)), (48, 80), "bicubic")
    transforms = np.tile(np.eye(3), (batch, length, 1, 1))
    transforms[:, :, :2] += rng.normal(0, 0.1, (batch, length, 2, 3))
    values = {
        "events": np.stack([x, y, t, rng.choice([-1, 1], shape)], axis=-1),
        "points": rng.uniform(2, 8, (batch, 2)),
        "volume": rng.normal(size=(batch, *SHAPES["volume"])),
        "frames": np.stack([np.array(texture)[:, :, i : i + 64] for i in range(length)], axis=1),
        "features": rng.normal(size=(batch, length, 6, 8, 4)),
        "transforms": transforms,
        "tokens": rng.normal(size=(batch, *SHAPES["tokens"])),
        "flow": rng.normal(0, 0.02, (batch, *SHAPES["flow"])),
    }
    values |= {"clip": values["frames"][:, :2], "clip_transforms": transforms[:, :2]}
    return [values[kind].astype("float32") for kind in CASES[name][1]]


def flat(outputs):
    return [keras.ops.convert_to_numpy(each) for each in keras.tree.flatten(outputs)]


if __name__ == "__main__":
    folder, backend = Path(sys.argv[1]), keras.backend.backend()
    for name in CASES:
        model = keras.saving.load_model(folder / f"{name}.keras")
        np.savez(folder / f"{name}_{backend}.npz", *flat(model.predict_on_batch(inputs_of(name))))
