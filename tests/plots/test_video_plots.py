import dataclasses

import numpy as np
import pytest
from PIL import Image

from tests.video.scenes import paint, shaken, texture, walk
from wf_keras import layers, video
from wf_keras.plots.animation import save_animation
from wf_keras.plots.gaze import plot_gaze
from wf_keras.plots.world import plot_features


def pan(count):
    """Frames a quarter of their width apart, their transforms, and the scene."""
    scene = texture(120, 160 + 40 * (count - 1), grain=4)
    transforms = np.tile(np.eye(3), (count, 1, 1))
    transforms[:, 0, 2] = np.arange(count) / 2
    return np.stack([scene[:, 40 * i : 40 * i + 160] for i in range(count)]), transforms, scene


def image_of(axes):
    return axes.images[0].get_array()


def test_the_picture_rebuilds_the_scene_and_shows_the_path_and_differences(tmp_path):
    frames, transforms, scene = pan(5)
    figure = plot_gaze(frames, video.gaze(frames, size=None, motion=transforms), tmp_path / "a.png")
    world, plain, aligned, _ = figure.axes
    expected = Image.fromarray(scene).resize((640, 240), Image.Resampling.BILINEAR)
    assert np.abs(image_of(world) - np.asarray(expected, float)).mean() < 1
    np.testing.assert_allclose(world.lines[0].get_xdata(), np.linspace(-0.5, 0.5, 5), atol=1e-6)
    assert image_of(plain).mean() > 20
    assert image_of(aligned).max() < 1
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (1100, 600)


def test_the_world_stops_at_a_cut():
    frames, transforms, _ = pan(5)
    view = dataclasses.replace(video.View.of(frames, transforms), valid=np.arange(5) != 2)
    world = plot_gaze(frames, view).axes[0]
    assert "frames 2–4" in world.get_title()
    assert image_of(world).shape == (320, 640, 3)


@pytest.mark.parametrize("kind", video.GAZES)
@pytest.mark.parametrize("count", [1, 4])
def test_every_gaze_is_drawn_for_a_clip_and_a_photo(tmp_path, kind, count):
    frames, camera = shaken(count)
    boxes = walk(count, (20, 30, 20, 50), (8, 0))
    options = {"boxes": boxes} if "pursuit" in kind else {}
    view = video.gaze(paint(frames, boxes), kind, (32, 32), motion=camera, count=count, **options)
    assert len(plot_gaze(frames, view).axes[0].lines[0].get_xdata()) == count
    save_animation(frames, view, tmp_path / "a.gif", side=48)
    assert len(video.read(tmp_path / "a.gif").frames) == count


def test_the_animation_shakes_on_the_left_and_stands_still_on_the_right(tmp_path):
    frames, camera = shaken(6)
    clip = video.Clip(frames, np.arange(6) / 10)
    save_animation(clip, video.gaze(clip, size=None, motion=camera), tmp_path / "a.png", side=160)
    animation = video.read(tmp_path / "a.png")
    np.testing.assert_allclose(animation.times, clip.times)
    change = animation.frames[:, 20:-20].std(axis=0)
    assert change[:, 20:140].mean() > 15
    assert change[:, 184:-20].mean() < 2


@pytest.mark.parametrize("draw", [plot_gaze, save_animation])
def test_an_unknown_suffix_writes_nothing(tmp_path, draw):
    frames, _ = shaken(2)
    with pytest.raises(ValueError, match="must end in"):
        draw(frames, video.View.of(frames), tmp_path / "a.txt")
    assert not list(tmp_path.iterdir())


def test_a_layers_features_are_composited_where_they_lie_in_the_world():
    _, transforms, _ = pan(5)
    features = np.zeros((1, 5, 24, 32, 2), np.float32)
    features[0, 0, 4:8, :4, 1] = features[0, 4, 16:20, -4:, 1] = 1
    features[0, 2, 12:, :, 0] = 1
    pooled = layers.WorldMaxPool3D((1, 2, 2))([features, transforms[None].astype(np.float32)])
    picture = image_of(plot_features(*pooled, channel=1).axes[0])
    assert picture.shape == (240, 640, 3)
    early, late = picture[60, 20], picture[180, 620]
    assert 0.3 < early.sum() < late.sum()
    assert not picture[:, 60:580].any()


def test_features_of_a_whole_batch_are_refused():
    with pytest.raises(ValueError, match="one clip's"):
        plot_features(np.zeros((2, 3, 4, 4, 1)), np.zeros((2, 3, 3, 3)))
