"""One process, which cannot import Keras or this package, answers every request."""

import json
import subprocess
import sys

import numpy as np
import pytest

import zoo
from wf_keras import events

SERVER = """
import json, sys
sys.modules.update(keras=None, wf_keras=None, zoo=None)
import numpy as np, tensorflow as tf
models = {name: tf.saved_model.load(name) for name in ("events", "frames")}
def answer(request):
    model, signature, _ = request.split(".")
    try:
        outputs = models[model].signatures[signature](**np.load(request + ".npz"))
    except tf.errors.InvalidArgumentError as error:
        return error.message
    return {name: np.asarray(value).tolist() for name, value in outputs.items()}
print(json.dumps({request: answer(request) for request in sys.argv[1:]}, default=bytes.decode))
"""


def first_window(digit, height=34, width=34):
    """Returns a saccade of a digit, as a sensor of some size would see it."""
    rows = events.read(zoo.sample(f"digit_{digit}.bin"), end=0.1).events.copy()
    rows["x"], rows["y"] = rows["x"] * (width / 34), rows["y"] * (height / 34)
    return events.Recording(rows, height, width)


@pytest.fixture(scope="module")
def models(video_model):
    return {"events": zoo.load("invariant_nmnist"), "frames": video_model("stabilization")}


@pytest.fixture(scope="module")
def clips(stairs):
    """Batches of clips, and their frame rates."""
    return {
        "long": (stairs[None, :7], 10),
        "short_pair": (np.stack([stairs[:3, :201, :255], stairs[9:12, 30:231, 5:260]]), 10),
        "one_frame": (stairs[None, :1], 10),
        "60_fps": (stairs[None, :37], 60),
        "ntsc": (stairs[None, :17], 30000 / 1001),
        "long_pair": (np.stack([stairs[:14, :99, :99], stairs[20:34, 99:198, 99:198]]), 10),
        "slow_and_long": (stairs[None, :21, ::3, ::3], 4),
        "slow": (stairs[None, :2], 4),
    }


@pytest.fixture(scope="module")
def answers(models, clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name, model in models.items():
        zoo.export(model, folder / name)
    large = events.to_batch([first_window(7, 180, 240).events])
    requests = {
        "events.settings.": {},
        "frames.settings.": {},
        "events.serving_default.pair": {
            "events": events.to_batch([first_window(digit).events for digit in (0, 7)])
        },
        "events.serving_default.empty": {"events": np.zeros((1, 0, 4), "float32")},
        "events.from_camera.large": dict(events=large, height=np.int32(180), width=np.int32(240)),
        "events.from_camera.bad": dict(events=large, height=np.int32(0), width=np.int32(240)),
        "frames.from_camera.bad": dict(frames=clips["long"][0], frame_rate=np.float32(-1)),
    }
    for name, (frames, rate) in clips.items():
        if rate == 10:
            requests[f"frames.serving_default.{name}"] = {"frames": frames}
        else:
            requests[f"frames.from_camera.{name}"] = dict(
                frames=frames, frame_rate=np.float32(rate)
            )
    for name, request in requests.items():
        np.savez(folder / f"{name}.npz", **request)
    command = [sys.executable, "-c", SERVER, *requests]
    served = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(served.stdout)


def test_settings(answers):
    assert answers["events.settings."] == dict(
        height=34, width=34, duration=105_000, labels=list("0123456789"), multi_label=False
    )
    assert answers["frames.settings."] == dict(
        length=4,
        height=28,
        width=48,
        frame_rate=10,
        gaze="stabilization",
        labels=["a", "b", "c"],
        multi_label=False,
    )


@pytest.mark.parametrize(
    ("request_name", "windows"),
    [("serving_default.pair", [(0,), (7,)]), ("from_camera.large", [(7, 180, 240)])],
)
def test_a_window_gets_the_answer_of_predict(answers, models, request_name, windows):
    answer = answers[f"events.{request_name}"]
    expected = [zoo.predict(models["events"], first_window(*window)) for window in windows]
    assert answer["label"] == [each.label for each in expected] == [str(w[0]) for w in windows]
    np.testing.assert_allclose(
        answer["probabilities"], [[*each.scores.values()] for each in expected], rtol=1e-2
    )


def test_no_events_give_probabilities(answers):
    assert np.sum(answers["events.serving_default.empty"]["probabilities"]) == pytest.approx(1)


@pytest.mark.parametrize(
    "name",
    ["long", "long_pair", "short_pair", "one_frame", "60_fps", "ntsc", "slow", "slow_and_long"],
)
def test_a_clip_gets_the_answer_of_predict(answers, models, clips, predicted, name):
    frames, rate = clips[name]
    answer = answers[f"frames.{'serving_default' if rate == 10 else 'from_camera'}.{name}"]
    expected = [predicted(models["frames"], clip, rate) for clip in frames]
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-3)
    assert answer["label"] == ["abc"[np.argmax(row)] for row in expected]


def test_the_frame_rate_matters(models, clips, predicted):
    (frames,), _ = clips["60_fps"]
    right, wrong = (predicted(models["frames"], frames, rate) for rate in (60, 10))
    assert np.abs(np.subtract(right, wrong)).max() > 0.01


@pytest.mark.parametrize("model", ["events", "frames"])
def test_an_impossible_camera_is_refused(answers, model):
    assert "must be positive" in answers[f"{model}.from_camera.bad"]
