import csv
import shutil

import numpy as np
import pytest
import safetensors.numpy
from sklearn.linear_model import Ridge

import zoo
from recipes import jhmdb_actions, jhmdb_data, jhmdb_gazes, jhmdb_scoring, ridge
from wf_keras import video


def test_the_head_is_a_ridge_regression_that_fears_a_labels_groups():
    random = np.random.default_rng(0)
    groups = np.arange(90) // 3
    y = groups % 3
    x = random.normal(size=(30, 40))[groups] + random.normal(0, 0.1, (90, 40))
    confidence = []
    for signal in (0, 4):
        features = x + signal * np.eye(40)[y]
        kernel, bias = ridge.fit(features, y, groups)
        confidence.append(np.ptp(features @ kernel + bias, axis=1).mean())
    # Groups are easy to memorise, and without a signal that must not look like skill.
    assert confidence[0] < confidence[1] / 3
    references = [
        Ridge(strength * features.var(axis=0).sum()).fit(features, np.eye(3)[y]).coef_.T
        for strength in ridge.STRENGTHS
    ]
    assert max(np.corrcoef(kernel.ravel(), r.ravel())[0, 1] for r in references) > 1 - 1e-9


def test_a_head_sees_neither_its_splits_test_clips_nor_shaken_ones():
    entries = [
        jhmdb_data.Entry(n, None, "ab"[n % 2], str(n), False, frozenset({1 + n % 3}), None)
        for n in range(12)
    ]
    filmed = {n: {"row": x} for n, x in enumerate(np.random.default_rng(0).normal(size=(12, 4)))}
    for entry in entries[::3]:
        filmed[entry.number]["row"][:] = np.nan
    kernel, bias = jhmdb_scoring.Study(entries, filmed, {}).head("row", split=1)
    assert np.isfinite([*kernel, bias]).all()


@pytest.mark.parametrize("seed", range(3))
def test_boxes_follow_the_shake(seed):
    frames = np.zeros((6, 240, 320, 3), "uint8")
    frames[:, 100:130, 170:200] = 255
    clip = video.Clip(frames, np.arange(6) / 30)
    shaken, boxes = jhmdb_data.shake(clip, np.tile([170.0, 100, 30, 30], (6, 1)), seed)
    assert np.ptp(boxes[:, :2], axis=0).max() > 5
    for frame, box in zip(shaken.frames, boxes, strict=True):
        points = np.argwhere(frame[..., 0] > 127)[:, ::-1] + 0.5
        np.testing.assert_allclose(points.mean(axis=0), box[:2] + box[2:] / 2, atol=0.5)
        assert len(points) == pytest.approx(box[2] * box[3], rel=0.1)


def test_both_studies_run(tmp_path, capsys):
    clips = [["path", "label", "source_group", "camera", "split1", "split2", "split3"]]
    boxes = [["path", "frame", "x", "y", "width", "height"]]
    for label, camera in (("push", "static"), ("stairs", "moving")):
        path = shutil.copy(zoo.sample(f"{label}.mp4"), tmp_path)
        boxes += [[path, n, 100, 40, 80, 160] for n in range(len(video.read(path).frames))]
        for split in ("train", "train", "test"):
            clips.append([path, label, len(clips), camera, split, split, split])
    for name, rows in (("clips", clips), ("boxes", boxes)):
        with open(tmp_path / f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows(rows)

    jhmdb_actions.main(tmp_path, tmp_path / "out", small=True)
    jhmdb_gazes.main(tmp_path, tmp_path / "out", small=True)
    printed = capsys.readouterr().out
    for row in (*jhmdb_actions.ROWS, *jhmdb_gazes.GAZES):
        assert f"| {row} | 1.000" in printed  # The test clips are the training clips.
    saved = safetensors.numpy.load_file(tmp_path / "out/world_actions_jhmdb.safetensors")
    assert saved["predictions/1"].shape == (2,)
