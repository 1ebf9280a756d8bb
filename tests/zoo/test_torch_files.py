import contextlib
import os
import pickle
import tracemalloc

import numpy as np
import pytest

from tests.zoo.record_torch_files import FIXTURE_DIRECTORY
from tests.zoo.torch_writer import StridedTensor, write_checkpoint
from zoo.torch_files import read_torch

EXPECTED = dict(np.load(FIXTURE_DIRECTORY / "expected.npz"))
STORAGE = np.arange(24, dtype="float32")
each_format = pytest.mark.parametrize("filename", ["zip.pyth", "legacy.pyth"])


def write_legacy_checkpoint(path, pickled_content):
    header = [0x1950A86A20F9469CFC6C, 1001, {}]
    pickled_header = b"".join(pickle.dumps(value, 2) for value in header)
    path.write_bytes(pickled_header + pickled_content + pickle.dumps([], 2))
    return path


@each_format
def test_read_torch_returns_the_values_that_pytorch_saved(filename):
    tensors = read_torch(FIXTURE_DIRECTORY / filename)
    assert list(tensors) == list(EXPECTED)
    for key, expected in EXPECTED.items():
        np.testing.assert_array_equal(tensors[key], expected, err_msg=key, strict=True)
    assert np.shares_memory(tensors["shared"], tensors["sliced"])


def test_read_torch_accepts_a_bare_state_dictionary_without_checksums():
    tensors = read_torch(FIXTURE_DIRECTORY / "bare_without_crc.pt")
    np.testing.assert_equal(tensors, {"float32": EXPECTED["float32"]})


def test_read_torch_accepts_big_endian_storages(tmp_path):
    path = write_checkpoint(tmp_path / "net.pt", {"weight": STORAGE}, byte_order="big")
    np.testing.assert_array_equal(read_torch(path)["weight"], STORAGE)


def test_random_views_match_index_arithmetic_or_raise_when_out_of_bounds(tmp_path):
    generator, valid_count = np.random.default_rng(0), 0
    for _ in range(200):
        shape, strides = generator.integers([[1], [0]], [[5], [7]], (2, generator.integers(1, 4)))
        offset = int(generator.integers(20))
        indices = offset + np.tensordot(strides, np.indices(shape), 1)
        tensor = StridedTensor(STORAGE, offset, tuple(shape.tolist()), tuple(strides.tolist()))
        path = write_checkpoint(tmp_path / "net.pt", {"weight": tensor})
        if indices.max() < len(STORAGE):
            valid_count += 1
            np.testing.assert_array_equal(read_torch(path)["weight"], STORAGE[indices])
        else:
            with pytest.raises(ValueError, match=r"net\.pt is not a whole"):
                read_torch(path)
    assert 50 < valid_count < 150


@pytest.mark.parametrize(
    ("offset", "shape", "strides"),
    [
        (24, (), ()),
        (-1, (2,), (1,)),
        (0, (2,), (-1,)),
        (0, (-1,), (1,)),
        (0, (2, 2), (1,)),
        (0, (17,), (2**58,)),  # The extent in bytes overflows int64 to zero.
        (0, (2,), (0.5,)),
    ],
)
def test_invalid_views_raise(offset, shape, strides, tmp_path):
    content = {"weight": StridedTensor(STORAGE, offset, shape, strides)}
    with pytest.raises(ValueError, match=r"net\.pt is not a whole"):
        read_torch(write_checkpoint(tmp_path / "net.pt", content))


@each_format
def test_truncated_files_raise(filename, tmp_path):
    content, path = (FIXTURE_DIRECTORY / filename).read_bytes(), tmp_path / "net.pt"
    for byte_count in [*range(0, len(content), 29), len(content) - 1]:
        path.write_bytes(content[:byte_count])
        with pytest.raises(ValueError, match=r"net\.pt is not a whole"):
            read_torch(path)


def test_corrupted_zip_data_fails_its_checksum(tmp_path):
    path = write_checkpoint(tmp_path / "net.pt", {"weight": STORAGE})
    path.write_bytes(path.read_bytes().replace(STORAGE.tobytes(), STORAGE[::-1].tobytes()))
    with pytest.raises(ValueError, match=r"net\.pt is not a whole"):
        read_torch(path)


def test_a_corrupted_memo_index_allocates_no_memo(tmp_path):
    long_binput = pickle.LONG_BINPUT + (10**7).to_bytes(4, "little")
    path = write_legacy_checkpoint(tmp_path / "net.pt", pickle.EMPTY_DICT + long_binput + b".")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"net\.pt is not a whole"):
            read_torch(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pickle_with_code_raises_and_does_not_run(is_zip, tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "created"),)

    path, content = tmp_path / "net.pt", {"model_state": {}, "cfg": DirectoryCreator()}
    if is_zip:
        write_checkpoint(path, content)
    else:
        write_legacy_checkpoint(path, pickle.dumps(content, 2))
    with pytest.raises(ValueError, match=r"net\.pt is not a checkpoint of tensors.*'os\.makedirs'"):
        read_torch(path)
    assert not (tmp_path / "created").exists()


def test_a_pickle_cannot_modify_the_reader_for_later_files(tmp_path):
    attributes = pickle.dumps((None, {"__defaults__": (False, None, {"neg": True})}), 2)[2:-1]
    content = b"ctorch._utils\n_rebuild_tensor_v2\n" + attributes + pickle.BUILD + pickle.STOP
    with contextlib.suppress(ValueError):
        read_torch(write_legacy_checkpoint(tmp_path / "first.pt", content))
    path = write_checkpoint(tmp_path / "second.pt", {"weight": STORAGE})
    np.testing.assert_array_equal(read_torch(path)["weight"], STORAGE)


@pytest.mark.parametrize(
    ("filename", "message"),
    [
        ("module.pt", "is not a checkpoint of tensors.*'torch.nn.modules.activation.ReLU'"),
        ("float8.pt", "has a tensor of the unsupported dtype 'float8_e4m3fn'"),
        ("expected.npz", "is not a whole PyTorch checkpoint"),
    ],
)
def test_unsupported_files_raise_with_the_cause(filename, message):
    with pytest.raises(ValueError, match=f"{filename} {message}"):
        read_torch(FIXTURE_DIRECTORY / filename)


@pytest.mark.parametrize(
    "content", [[1], STORAGE, {"weight": STORAGE, "epoch": 1}, {"model_state": [STORAGE]}]
)
def test_content_without_a_state_dictionary_raises(content, tmp_path):
    with pytest.raises(ValueError, match=r"net\.pt has no dictionary of tensors"):
        read_torch(write_checkpoint(tmp_path / "net.pt", content))
