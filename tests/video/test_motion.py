import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cv2
import keras
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.moving_scenes import corner_errors, film
from wf_keras import layers, video
from wf_keras.ops.compilation import uncompiled

IDENTITY = np.eye(3)
TO_PIXELS = np.array([[160, 0, 159.5], [0, 120, 119.5], [0, 0, 1]])


def photo(seed, contrast=40):
    """Detail at every scale, as in a natural picture."""
    rng = np.random.default_rng(seed)
    octaves = [rng.normal(size=(3 * 2**n, 4 * 2**n, 3)) for n in range(1, 7)]
    total = sum(cv2.resize(o, (512, 384), interpolation=cv2.INTER_CUBIC) for o in octaves)
    return np.clip(128 + contrast * total / total.std(), 0, 255)


def scene(seed=0, **options):
    """A faint background behind a vivid object, which a plain direct fit would follow."""
    options = {"texture": photo(seed + 100, contrast=80), "time": 5, **options}
    return film(photo(seed, contrast=20), rng=np.random.default_rng(seed), **options)


def pixel_steps(transforms):
    poses = transforms @ np.linalg.inv(TO_PIXELS)
    return np.linalg.inv(poses[:-1]) @ poses[1:]


def errors(frames, truth, model="affine"):
    motion = video.estimate_motion(frames, model)
    assert motion.valid.all()
    return corner_errors(pixel_steps(motion.transforms), truth)


def assert_unknown(motion, frames):
    assert np.flatnonzero(~motion.valid).tolist() == list(frames)
    for frame in frames:
        np.testing.assert_allclose(
            motion.transforms[frame], motion.transforms[frame - 1], atol=1e-6
        )


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"texture": None, "noise": 0}, 0.015),
        ({}, 0.06),
        ({"step": 20}, 0.1),
        ({"skew": 4}, 0.1),
        ({"noise": 10}, 0.2),
        ({"bars": 31}, 0.1),
    ],
    ids=str,
)
def test_finds_the_background(options, limit):
    for seed in range(2):
        assert errors(*scene(seed, **options)).max() < limit


def test_homography_fits_perspective_and_affine_does_not():
    frames, truth = scene(tilt=3)
    assert errors(frames, truth, "homography").max() < 0.15
    assert errors(frames, truth, "affine").max() > 1
    assert (video.estimate_motion(frames).transforms[:, 2] == [0, 0, 1]).all()


def test_transforms_take_frames_to_the_middle_frame():
    picture = photo(0).astype("uint8")
    frames = [picture[3 * t : 3 * t + 240, 8 * t : 8 * t + 320] for t in range(12)]
    motion = video.estimate_motion(frames)
    expected = [[[1, 0, 8 * t / 160], [0, 1, 3 * t / 120], [0, 0, 1]] for t in range(-5, 7)]
    assert motion.transforms.dtype == np.float32
    np.testing.assert_allclose(motion.transforms, expected, atol=5e-4)
    np.testing.assert_array_equal(motion.transforms[5], IDENTITY)


def test_size_and_orientation_do_not_matter():
    frames, truth = scene(time=3)
    large = np.stack([cv2.resize(frame, (1280, 960)) for frame in frames])
    assert errors(large, truth).max() < 0.1
    swap = IDENTITY[[1, 0, 2]]
    upright = swap @ video.estimate_motion(frames.swapaxes(1, 2)).transforms @ swap
    assert corner_errors(pixel_steps(upright), truth).max() < 0.1


def test_a_still_camera_gives_identity():
    frames, _ = scene(step=0, time=17)
    motion = video.estimate_motion(frames)
    assert motion.valid.all()
    assert np.abs(motion.transforms - IDENTITY).max() < 1e-3
    assert np.abs(video.estimate_motion(frames[[0, 0, 0]]).transforms - IDENTITY).max() < 1e-5


@pytest.mark.parametrize("bars", [0, 31])
def test_nothing_is_aligned_across_a_cut(bars):
    frames = np.concatenate([scene(seed, time=3, bars=bars).frames for seed in range(3)])
    for frame in frames:
        cv2.putText(frame, "NEWS", (20, 70), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    assert_unknown(video.estimate_motion(frames), [3, 6])


@pytest.mark.parametrize("value", [0, 255, np.nan, np.inf])
def test_a_blank_or_broken_frame_is_unknown(value):
    frames = scene().frames.astype("float32")
    frames[1] = value
    motion = video.estimate_motion(frames)
    assert np.isfinite(motion.transforms).all()
    assert_unknown(motion, [1, 2])


def test_a_frame_with_a_patch_of_nan_is_unknown():
    frames = scene().frames.astype("float32")
    frames[1, 100:130, 100:160] = np.nan
    assert_unknown(video.estimate_motion(frames), [1, 2])


@pytest.mark.parametrize("noise", [0, 2, 8])
def test_a_wall_that_cannot_fix_the_motion_is_unknown(noise):
    x = np.arange(320)[:, None]
    for wall in (128, 100 + x / 8, 128 + 50 * np.sin(x / 4)):
        frames = np.random.default_rng(0).normal(wall, noise, (4, 240, 320, 3))
        assert_unknown(video.estimate_motion(frames.astype("uint8")), [1, 2, 3])


@pytest.mark.parametrize("shape", [(1, 240, 320, 3), (1, 1, 1, 3), (3, 1, 1, 3), (2, 5, 7, 3)])
def test_one_frame_and_tiny_clips(shape):
    frames = np.random.default_rng(0).integers(0, 256, shape, "uint8")
    for transforms, valid in (
        video.estimate_motion(frames),
        (np.array(part)[0] for part in layers.CameraMotion()(frames[None])),
    ):
        np.testing.assert_array_equal(transforms, np.tile(IDENTITY, (shape[0], 1, 1)))
        assert valid.tolist() == [True] + [False] * (shape[0] - 1)


def test_a_long_clip_neither_drifts_nor_is_copied():
    frames = scene(texture=None, time=4).frames[np.arange(400) % 4]
    video.estimate_motion(frames[:2])
    video.from_opencv([IDENTITY] * len(frames), 240, 320)  # compiles the chain for this length
    tracemalloc.start()
    motion = video.estimate_motion(frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.nbytes / 10
    assert np.abs(motion.transforms[3::4] - IDENTITY).max() < 0.01


@pytest.mark.parametrize(
    ("frames", "model", "message"),
    [
        (np.zeros((2, 8, 8, 3)), "rigid", "model='rigid'"),
        (np.zeros((8, 8, 3)), "affine", r"frames.shape=\(8, 8, 3\)"),
        (np.zeros((0, 8, 8, 3)), "affine", "must not be empty"),
        (np.zeros((2, 8, 8, 3), bool), "affine", "dtype=bool"),
        (np.full((2, 8, 8, 3), 0.5), "affine", "from 0 to 255"),
    ],
)
def test_bad_input_is_named(frames, model, message):
    with pytest.raises(ValueError, match=message):
        video.estimate_motion(frames, model)


@pytest.fixture(scope="module")
def clips():
    return np.stack([scene(seed, time=6).frames for seed in range(2)])


def assert_like_estimate_motion(clips, transforms, valid):
    for clip, *found in zip(clips, np.array(transforms), np.array(valid), strict=True):
        expected = video.estimate_motion(clip)
        np.testing.assert_allclose(found[0], expected.transforms, atol=1e-4)
        np.testing.assert_array_equal(found[1], expected.valid)


def test_the_layer_keeps_clips_apart_and_stays_float32(clips):
    layer = layers.CameraMotion(dtype="mixed_float16")
    transforms, valid = layer(clips.astype("float32"))
    assert transforms.dtype == "float32"
    assert_like_estimate_motion(clips, transforms, valid)


def test_a_large_float_clip_gives_what_the_layer_does():
    frames = np.stack([cv2.resize(frame, (901, 517)) for frame in scene(time=11).frames])
    clips = frames[None, ..., ::-1].astype("float64")
    assert_like_estimate_motion(clips, *layers.CameraMotion()(clips))


@pytest.mark.parametrize("compiled", [True, False])
def test_the_layer_traces_with_unknown_sizes(clips, compiled):
    function = tf.function(layers.CameraMotion(), autograph=False)
    spec = tf.TensorSpec((None, None, None, None, 3), "uint8")
    if compiled:
        traced = function.get_concrete_function(spec)
    else:
        with uncompiled():
            traced = function.get_concrete_function(spec)
    assert (b"_XlaMustCompile" in traced.graph.as_graph_def().SerializeToString()) == compiled
    for batch in (clips, clips[:1, :1]):
        assert_like_estimate_motion(batch, *traced(tf.constant(batch)))


def test_the_layer_saves_its_model(tmp_path):
    frames = keras.Input((None, None, None, 3))
    keras.Model(frames, layers.CameraMotion("homography")(frames)).save(tmp_path / "motion.keras")
    loaded = keras.saving.load_model(tmp_path / "motion.keras")
    assert loaded.layers[-1].model == "homography"
    assert [output.shape for output in loaded.outputs] == [(None, None, 3, 3), (None, None)]


def test_jax_agrees(clips, tmp_path):
    pytest.importorskip("jax")
    np.save(tmp_path / "clips.npy", clips)
    script = (
        "import jax, numpy as np; from wf_keras import layers;"
        "np.savez('found', *jax.jit(layers.CameraMotion())(np.load('clips.npy')))"
    )
    environment = {"KERAS_BACKEND": "jax", "PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | environment, check=True
    )
    with np.load(tmp_path / "found.npz") as found:
        assert_like_estimate_motion(clips, *found.values())


@pytest.mark.parametrize(
    ("name", "unknown"),
    [
        ("upright.mp4", []),
        ("scene_cut.mp4", [20]),
        ("black_frames.mp4", range(15, 21)),
        ("three_frames.mp4", []),
    ],
)
def test_real_files(real_data, name, unknown):
    frames = video.read(real_data / "video_files" / name).frames
    assert_unknown(video.estimate_motion(frames), unknown)
