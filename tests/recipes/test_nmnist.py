import shutil

import numpy as np
import pytest

import zoo
from recipes import nmnist, nmnist_data, table1, tnt_diagnosis

NUMBERS = [1, 200, *range(201, 209)]


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(header + array.astype("uint8").tobytes())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ten recordings, and an MNIST whose labels are its digits' numbers in N-MNIST."""
    folder = tmp_path_factory.mktemp("digits")
    for digit, number in enumerate(NUMBERS):
        (folder / f"nmnist/Train/{digit}").mkdir(parents=True)
        shutil.copy(zoo.sample(f"digit_{digit}.bin"), folder / f"nmnist/Train/{digit}/{number}.bin")
    squares = np.pad(np.full((210, 8, 8), 255), [(0, 0), (10, 10), (10, 10)])
    for prefix in ("train", "t10k"):
        write_idx(folder / f"{prefix}-images-idx3-ubyte", squares)
        write_idx(folder / f"{prefix}-labels-idx1-ubyte", np.arange(1, 211))
    return folder


@pytest.fixture(scope="module")
def digits(folder):
    return nmnist_data.Digits(folder / "nmnist", folder, folder / "out", test_digits=2)


def labels(windows, count):
    return sorted(window["label"] for window in windows.take(count).as_numpy_iterator())


def test_a_fold_holds_out_whole_recordings(digits):
    # Fold 1 is recordings 201 and 206, which show the digits 2 and 7.
    seen = [0, 1, 3, 4, 5, 6, 8, 9]
    assert labels(digits.train("tnt", 1, one_motion=False), 24) == sorted(seen * 3)
    assert labels(digits.train("tnt", 1, one_motion=True), 8) == seen
    assert labels(digits.real("tnt").filter(lambda w: w["fold"] == 1), 99) == [2, 2, 2, 7, 7, 7]


def test_no_held_out_digit_is_simulated(digits):
    assert labels(digits.simulated("tnt"), 202) == [*range(1, 201), 209, 210]


def test_the_official_test_set_is_the_only_fold(folder, digits, tmp_path):
    shutil.copytree(folder / "nmnist", tmp_path / "nmnist")
    shutil.copytree(folder / "nmnist/Train/4", tmp_path / "nmnist/Test/4")
    whole = nmnist_data.Digits(tmp_path / "nmnist", None, folder / "out")
    assert whole.folder != digits.folder
    assert (whole.is_whole, list(whole.folds)) == (True, [0])
    assert labels(whole.train("tnt", 0, one_motion=True), 10) == list(range(10))
    assert labels(whole.real("tnt").filter(lambda w: w["fold"] == 0), 99) == [4, 4, 4]


@pytest.mark.parametrize("method", ["baseline", "invariant"])
def test_a_run_learns_and_is_not_repeated(digits, method, monkeypatch):
    fit, calls = nmnist.fit, []

    def short(model, windows, steps, seed):
        calls.append(steps)
        return fit(model, windows, 100, seed)

    monkeypatch.setattr(nmnist, "fit", short)
    monkeypatch.setattr(nmnist, "BATCH_SIZE", 8)
    run = nmnist.Run(method)
    scores = table1.score(run, digits, 1)
    assert scores["train"] > 0.7
    assert scores["test"] < 0.2  # It never saw a 2 or a 7.
    assert len(scores["directions"]) == 30
    assert table1.score(run, digits, 1) == scores
    assert len(calls) == 1


def test_the_table_puts_each_score_in_its_column():
    def folds(base):
        return [
            {"test": t, "train": base + 0.1, "directions": [base - 0.1] * 30}
            for t in (base - 0.01, base + 0.01)
        ]

    scores = {nmnist.Run("tnt"): folds(0.8), nmnist.Run("tnt", one_motion=True): folds(0.4)}
    cells = "0.800 ± 0.014 | 0.400 ± 0.014 | 0.500 ± 0.000 | 0.700 ± 0.000 | 0.300 ± 0.000"
    assert f"| TNT | {cells} |" in table1.table(scores)
    assert table1.plot(scores).axes[1].lines[0].get_ydata() == pytest.approx([0.3] * 30)


def test_the_diagnosis_finds_the_true_landmark_of_an_accelerating_dot():
    distance = np.linspace(0, 1, 50)
    dot = np.stack([3 + 8 * distance, 9 - distance, 1e5 * distance**0.5, np.ones(50)], -1)
    mended = tnt_diagnosis.centred(tnt_diagnosis.steady(dot.astype("float32")))
    np.testing.assert_allclose(mended[0, :2], [16.5, 16.5], atol=1e-3)
