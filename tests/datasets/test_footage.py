import numpy as np
import pytest

from tests.datasets.test_clips import model_with
from tests.video.scenes import WIDTH, detector, paint, shaken, texture, walk
from tests.video.video_files import write
from wf_keras import datasets, video
from wf_keras.datasets import footage


@pytest.fixture
def estimated(monkeypatch):
    """The lengths of the runs of frames whose motion was estimated."""
    calls, estimate = [], footage.estimate_steps
    monkeypatch.setattr(footage, "estimate_steps", lambda x: calls.append(len(x)) or estimate(x))
    return calls


@pytest.mark.parametrize("in_memory", [False, True])
def test_cached_motion_is_the_clips_own(tmp_path, estimated, in_memory):
    frames = shaken(50)[0]
    frames[36] = 0
    path, cache = write(tmp_path / "a.mp4", frames), datasets.Cache(tmp_path / "cache")
    span = footage.Footage(video.read(path) if in_memory else path, 20, 0.1, 1.9)
    for length, position in [(6, 0), (9, 1), (1, 0.5), (5, 0.9), (99, 0)]:
        clip = span.clip(length, position)
        found, expected = span.motion(clip, cache), video.estimate_motion(clip.frames)
        np.testing.assert_allclose(found.transforms, expected.transforms, atol=1e-4)
        np.testing.assert_array_equal(found.valid, expected.valid)
    assert not found.valid.all()
    assert estimated == [33, 4]


def test_epochs_share_motion_until_the_file_or_a_setting_changes(tmp_path, estimated):
    path, cache = write(tmp_path / "a.mp4", shaken(9)[0]), datasets.Cache(tmp_path / "cache")

    def transforms(source=path, rate=25, **options):
        model = model_with(5, 8, 8, rate)
        clips = datasets.clip_dataset(model, [source], **{"cache": cache, **options})
        return [inputs["transforms"] for inputs in clips.as_numpy_iterator()]

    before = transforms()
    transforms(training=True, clips=4)
    assert estimated == [9]
    write(path, shaken(9, seed=1)[0])
    for changed in ({}, {"rate": 20}, {"source": datasets.Example(path, (), start=0.08)}):
        np.testing.assert_allclose(
            transforms(**changed), transforms(cache=False, **changed), atol=1e-4
        )
    assert not np.allclose(transforms(), before, atol=1e-3)
    # Nor does the file's motion serve for other pixels.
    still = transforms(before=lambda clip, _: video.Clip(clip.frames[[0] * 5], clip.times))
    np.testing.assert_allclose(still[0], [np.eye(3)] * 5, atol=1e-3)


def test_people_are_detected_once_for_all_epochs(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(video, "detect_people", lambda frame: seen.append(1) or detector(frame))
    path = write(tmp_path / "a.mp4", paint(shaken(22, 0)[0], walk(22, (20, 30, 20, 50), (1, 0))))
    model, cache = model_with(15, 16, 16, 25, "pursuit"), datasets.Cache(tmp_path / "cache")
    for inputs in datasets.clip_dataset(model, [path], None, True, seed=0, clips=12, cache=cache):
        assert (inputs["frames"][:, 8, 8, 0].numpy() > 150).all()  # The red person.
    assert len(seen) <= 4

    (first,) = datasets.clip_dataset(model, [path], cache=cache)
    seen.clear()
    (second,) = datasets.clip_dataset(model, [path], cache=cache)
    assert not seen
    middle = video.read(path, frame_rate=25, length=15, position=0.5)
    expected = video.gaze(middle, "pursuit", (16, 16), detector=detector).frames
    np.testing.assert_array_equal([first["frames"], second["frames"]], [expected] * 2)


def test_own_detectors_are_kept_apart_by_name():
    frame = np.zeros((4, 4, 3), np.uint8)
    for name, score, expected in [("a", 0.1, 0.1), ("b", 0.2, 0.2), ("a", 0.3, 0.1)]:
        find = datasets.cached_detector(lambda _, s=score: np.array([[0, 0, 1, 1, s]]), name)
        assert find(frame)[0, 4] == expected
    with pytest.raises(ValueError, match="needs a `name`"):
        datasets.cached_detector(detector)


def test_camera_speed(tmp_path):
    pan = write(tmp_path / "a.mp4", [texture(120, 200)[:, n : n + WIDTH] for n in range(11)])
    assert datasets.camera_speed(pan, 12.5) == pytest.approx(25 / WIDTH, rel=0.05)
    assert np.isnan(datasets.camera_speed(write(tmp_path / "b.mp4", np.zeros((9, 8, 8, 3), "u1"))))
