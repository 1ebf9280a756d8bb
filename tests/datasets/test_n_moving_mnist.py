import gzip

import numpy as np
import pytest

from wf_keras.datasets.n_moving_mnist import NMovingMnist, moving_digits, read_mnist
from wf_keras.datasets.preparation import prepare

DIGITS = np.zeros((2, 28, 28), np.uint8)
DIGITS[0, 10:18, 12:16] = DIGITS[1, 12:16, 10:18] = 255
LABELS = np.array([1, 7], np.uint8)


@pytest.fixture
def mnist(tmp_path):
    def idx(array):
        return (
            bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
        )

    folder = tmp_path / "mnist"
    folder.mkdir()
    (folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(DIGITS)))
    (folder / "t10k-labels-idx1-ubyte").write_bytes(idx(LABELS))
    return folder


def test_each_digit_moves_in_the_thirty_directions_that_it_states():
    examples = list(moving_digits(DIGITS, LABELS))
    assert [(e["id"], e["label"], e["direction"]) for e in examples] == [
        (index, label, 12 * step) for index, label in enumerate([1, 7]) for step in range(30)
    ]
    for example in examples:
        x, y, t, _ = example["events"].T
        drift = complex(np.polyfit(t, x, 1)[0], np.polyfit(t, y, 1)[0])
        assert abs(np.angle(drift / np.exp(1j * np.radians(example["direction"])), deg=True)) < 12


def test_the_builder_holds_what_the_generator_yields(mnist, tmp_path):
    built = prepare(NMovingMnist, mnist, tmp_path / "cache").as_dataset(split="test")
    found = {(e["id"], e["direction"]): e for e in built.as_numpy_iterator()}
    assert len(found) == 60
    for example in moving_digits(DIGITS, LABELS):
        np.testing.assert_equal(found[example["id"], example["direction"]], example)


def test_a_truncated_file_is_named(mnist):
    labels = mnist / "t10k-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"t10k-labels.*not a whole"):
        read_mnist(mnist, "test")
