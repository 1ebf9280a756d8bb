import shutil

import numpy as np
import pytest

import zoo
from wf_keras import datasets


def write(path, rows):
    """N-MNIST's five bytes an event, from x, y, t and whether it is ON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(bytes([x, y]) + (on << 23 | t).to_bytes(3) for x, y, t, on in rows))


def examples(builder, split):
    return sorted(builder.as_dataset(split).as_numpy_iterator(), key=lambda each: each["id"])


def test_nmnist_is_split_into_saccades_that_keep_their_recording(tmp_path):
    times = [5, 104_999, 105_000, 210_000, 320_000]
    write(tmp_path / "data/Train/7/00012.bin", [(1, 2, t, t % 2) for t in times])
    write(tmp_path / "data/Test/3/00001.bin", [(33, 33, 9, 1)])
    builder = datasets.prepare(datasets.NMnist, tmp_path / "data", tmp_path / "cache")
    assert [each["label"] for each in examples(builder, "test")] == [3]
    saccades = list(datasets.split_saccades(builder.as_dataset("train")).as_numpy_iterator())
    assert [(s["id"], s["label"], s["saccade"]) for s in saccades] == [
        (12, 7, n) for n in (1, 2, 3)
    ]
    assert [s["events"].tolist() for s in saccades] == [
        [[1, 2, 5, 1], [1, 2, 104_999, 1]],
        [[1, 2, 0, -1]],
        [[1, 2, 0, -1], [1, 2, 110_000, -1]],
    ]
    brief = datasets.split_saccades(builder.as_dataset("test"))
    assert [tuple(s["events"].shape) for s in brief] == [(1, 4), (0, 4), (0, 4)]


def test_a_changed_folder_is_prepared_anew(tmp_path):
    for count in (1, 2):
        (tmp_path / "data/Train/0").mkdir(parents=True, exist_ok=True)
        shutil.copy(zoo.sample("digit_0.bin"), tmp_path / f"data/Train/0/{count}.bin")
        builder = datasets.prepare(datasets.NMnist, tmp_path / "data", tmp_path / "cache")
        assert len(examples(builder, "train")) == count


def test_ncaltech101_leaves_out_the_annotations(tmp_path):
    write(tmp_path / "data/Caltech101/yin_yang/image_0002.bin", [(200, 170, 4, 0)])
    write(tmp_path / "data/Caltech101/ant/image_0001.bin", [(0, 0, 1, 1)])
    write(tmp_path / "data/Caltech101_annotations/ant/annotation_0001.bin", [(9, 9, 9, 1)])
    builder = datasets.prepare(datasets.NCaltech101, tmp_path / "data", tmp_path / "cache")
    assert builder.info.features["label"].names == ["ant", "yin_yang"]
    ant, yin_yang = examples(builder, "train")
    assert (ant["label"], yin_yang["label"]) == (0, 1)
    np.testing.assert_array_equal(yin_yang["events"], [[200, 170, 4, -1]])


def test_a_folder_in_another_layout_is_refused(tmp_path):
    write(tmp_path / "data/0/1.bin", [(0, 0, 1, 1)])
    with pytest.raises(FileNotFoundError, match="no Train/<digit>"):
        datasets.prepare(datasets.NMnist, tmp_path / "data", tmp_path / "cache")
