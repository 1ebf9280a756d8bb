import os
import subprocess
import sys
from pathlib import Path

import cv2
import keras
import numpy as np
import pytest

from wf_keras import layers, video
from wf_keras.ops.compilation import uncompiled

HEIGHT, WIDTH = 96, 128
pooling = layers.MotionPooling((2, 3))


def texture(seed, size):
    """Has detail at several scales, as a photo does."""
    random = np.random.default_rng(seed)
    octaves = [
        random.normal(0, 5 * cell, (size[0] // cell, size[1] // cell, 3)) for cell in (5, 13)
    ]
    total = sum(cv2.resize(each, size[::-1], interpolation=cv2.INTER_CUBIC) for each in octaves)
    return (128 + total).clip(0, 255)


def filmed(step, seed):
    """A square that moves by `step` pixels over a still scene, under a wandering camera."""
    frames = np.stack([texture(seed, (HEIGHT, WIDTH))] * 5).astype("uint8")
    for time, frame in enumerate(frames):
        x, y = np.array([44, 28]) + (time - 2) * np.array(step)
        frame[y : y + 40, x : x + 40] = texture(seed + 1, (40, 40))
    crops = np.tile(np.eye(3), (5, 1, 1))
    crops[[0, 1, 3, 4], :2] += np.random.default_rng(seed).uniform(-0.04, 0.04, (4, 2, 3))
    return video.View.of(frames).through(crops)


def flow_in_pixels(frames, transforms):
    flow = np.array(layers.WorldFlow()([frames[None], transforms[None]]))
    return flow.reshape(112, 112, 4, 2) * [WIDTH / 2, HEIGHT / 2]


@pytest.mark.parametrize(("seed", "step"), [*enumerate([(1, 0), (-3, 1), (0, -2), (4, 3)])])
def test_flow_is_the_objects_and_not_the_cameras(seed, step):
    view = filmed(step, seed)
    flow = flow_in_pixels(view.frames, view.transforms)
    ratios = np.median(flow[50:62, 50:62], (0, 1)) @ [1, 1j] / complex(*step)
    assert np.abs(np.angle(ratios, deg=True)).max() < 10
    assert 0.55 < np.abs(ratios).min() <= np.abs(ratios).max() < 1.05  # Faint texture shrinks it.
    assert np.median(np.abs(flow[10:100, 8:20])) < 0.05
    unaligned = flow_in_pixels(view.frames, video.View.of(view.frames).transforms)
    assert np.median(np.abs(unaligned[10:100, 8:20])) > 0.5


def test_a_batch_window_by_window_equals_all_at_once():
    views = [filmed((2, -1), seed) for seed in range(4)]
    frames = np.reshape([view.frames for view in views], (2, 10, HEIGHT, WIDTH, 3))
    transforms = np.reshape([view.transforms for view in views], (2, 10, 3, 3))
    with uncompiled():
        expected = layers.WorldFlow()([frames, transforms])
    np.testing.assert_allclose(layers.WorldFlow()([frames, transforms]), expected, atol=1e-4)


def test_a_block_gives_the_same_compiled_as_through_its_inner_layers():
    random, block = np.random.default_rng(0), layers.TransformerBlock(heads=2)
    tokens = random.normal(size=(2, 3, 7, 8)).astype("float32")
    block.build(tokens.shape)
    block.set_weights([random.normal(0, 0.5, weight.shape) for weight in block.weights])
    np.testing.assert_allclose(block(tokens), block(tokens, training=True), atol=1e-4)


def test_an_empty_batch_has_no_flow():
    flow = layers.WorldFlow()([np.zeros((0, 5, HEIGHT, WIDTH, 3)), np.zeros((0, 5, 3, 3))])
    assert flow.shape == (0, 1, 112, 112, 8)


def test_black_frames_have_no_flow():
    view = video.View.of(np.zeros((5, HEIGHT, WIDTH, 3), "uint8"))
    assert not flow_in_pixels(view.frames, view.transforms).any()


def test_a_still_clip_has_no_flow_on_jax():
    """Its compiler rounds one position in two ways, where a sample lies on a pixel's centre."""
    pytest.importorskip("jax")
    script = (
        "import numpy as np; from wf_keras import layers;"
        "frames = np.random.default_rng(0).uniform(0, 255, (3, 1, 14, 28, 3)).repeat(2, 1);"
        "flow = layers.WorldFlow(2)([frames, np.tile(np.eye(3), (3, 2, 1, 1))]);"
        "np.testing.assert_allclose(flow, 0, atol=1e-4)"
    )
    environment = {"KERAS_BACKEND": "jax", "PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)


def pooled(tokens, flow):
    """Returns the parts, as `MotionPooling` lists them."""
    channels = tokens.shape[-1]
    vector = np.array(pooling([tokens[None].astype("float32"), flow[None].astype("float32")]))[0]
    return np.split(vector, [*np.array([4, 5, 6, 7]) * channels, -7, -1])


@pytest.mark.parametrize(("direction", "step"), [(0, (1, 0)), (2, (0, 1)), (3, (0, -1))])
def test_the_moving_patchs_token_is_filed_under_its_direction(direction, step):
    tokens = np.tile(50 * np.eye(7), (2, 1, 1))
    flow = np.zeros((2, 12, 12, 2))
    flow[:, 6:, 4:8] = np.multiply(step, 0.04)  # Patch 4, which is token 5.
    ways, _, strongest, change, shares, _, rightward = pooled(tokens, flow)
    expected = np.zeros((4, 7))
    expected[direction, 5] = 1
    np.testing.assert_allclose(ways / ways.max(), expected.ravel(), atol=1e-3)
    assert np.flatnonzero(strongest).tolist() == [5]
    assert np.flatnonzero(shares).tolist() == [direction, 4 + direction]
    np.testing.assert_allclose(change, 0, atol=1e-5)
    assert rightward == pytest.approx(1.1 * step[0], abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_mirror_only_swaps_the_shares_of_left_and_right(seed):
    random = np.random.default_rng(seed)
    tokens, flow = random.normal(size=(2, 7, 5)), random.normal(0.01, 0.03, (2, 12, 12, 4))
    parts = pooled(tokens, flow)
    mirrored = pooled(tokens[:, [0, 3, 2, 1, 6, 5, 4]], flow[:, :, ::-1] * [-1, 1, -1, 1])
    assert np.abs(parts[4] - mirrored[4]).max() > 0.01
    mirrored[4] = mirrored[4].reshape(2, 4)[:, [1, 0, 2, 3]].ravel()
    mirrored[6] = -mirrored[6]
    np.testing.assert_allclose(np.hstack(parts), np.hstack(mirrored), atol=1e-4)


def test_playing_backwards_negates_the_change_and_faster_motion_fills_a_later_bin():
    random = np.random.default_rng(0)
    tokens, flow = random.normal(size=(2, 7, 5)), random.normal(0, 0.01, (2, 12, 12, 2))
    parts = pooled(tokens, flow)
    assert np.abs(parts[3]).max() > 0.1
    np.testing.assert_allclose(pooled(tokens[::-1], -flow[::-1])[3], -parts[3], atol=1e-4)
    assert pooled(tokens, 5 * flow)[5].argmax() > parts[5].argmax()


def test_a_block_is_keras_attention_and_a_perceptron():
    x = np.random.default_rng(0).normal(size=(2, 3, 5, 8)).astype("float32")
    block, attention = layers.TransformerBlock(2), keras.layers.MultiHeadAttention(2, 4)
    result, frames = block(x), x.reshape(6, 5, 8)
    normed = block.attention_norm(frames.reshape(-1, 8)).numpy().reshape(6, 5, 8)
    attention(normed, normed)
    kernels = np.split(block.query_key_value.kernel.numpy().reshape(8, 6, 4), 3, axis=1)
    weights = [each for kernel in kernels for each in (kernel, np.zeros((2, 4)))]
    attention.set_weights([*weights, block.projection.kernel.numpy().reshape(2, 4, 8), np.zeros(8)])
    y = (frames + attention(normed, normed)).numpy().reshape(-1, 8)
    y = y + block.reduction(keras.ops.gelu(block.expansion(block.perceptron_norm(y)), False))
    np.testing.assert_allclose(result, np.reshape(y, x.shape), atol=1e-5)


@pytest.mark.parametrize(
    ("layer", "shapes", "message"),
    [
        (layers.WorldFlow(), [(4, 8, 8, 3), (4, 3, 3)], "shorter than a window"),
        (layers.WorldFlow(), [(5, 8, 8, 3), (6, 3, 3)], "`transforms` must have shape"),
        (layers.WorldFlow(), [(5, 8, 8, 3)], r"pair, \[frames, transforms\]"),
        (layers.KeyFrameTokens(4, 14), [(1, 28, 30, 3)], "multiples of 14.*width=30"),
        (layers.TransformerBlock(3), [(1, 5, 8)], "multiple of `heads`"),
        (pooling, [(2, 6, 4), (2, 8, 8, 2)], "`tokens` must have shape"),
    ],
)
def test_wrong_shapes_are_named(layer, shapes, message):
    inputs = [keras.Input(shape) for shape in shapes]
    with pytest.raises(ValueError, match=message):
        layer(inputs if len(inputs) > 1 else inputs[0])
