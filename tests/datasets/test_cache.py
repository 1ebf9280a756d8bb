import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wf_keras.datasets import Cache
from wf_keras.datasets import cache as module


class Reader:
    """Computes a file's bytes, and counts how often."""

    def __init__(self, folder):
        self.folder, self.calls = folder, 0

    def __call__(self, path, **settings):
        def compute():
            self.calls += 1
            return {"file": np.frombuffer(path.read_bytes(), np.uint8)}

        return Cache(self.folder).get(path, settings, compute)["file"].tobytes()


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path / "cache")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"one")
    return tmp_path / "a.bin"


def test_content_and_settings_are_the_key(read, file):
    copy = shutil.copy(file, file.with_name("b.bin"))
    assert read(file, a=1, b=2) == read(copy, b=np.int64(2), a=1) == b"one"
    assert read.calls == 1
    read(file, a=1, b=3)
    assert read.calls == 2


@pytest.mark.parametrize("settling", [0, module._SETTLING_NS])
def test_a_change_that_keeps_size_and_date_is_seen(read, file, monkeypatch, settling):
    monkeypatch.setattr(module, "_SETTLING_NS", settling)
    before = file.stat()
    read(file)
    time.sleep(0 if settling else 0.02)
    file.write_bytes(b"two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(file) == b"two"


def test_a_settled_file_is_hashed_once(read, file, monkeypatch):
    hashed, digest = [], module._digest
    monkeypatch.setattr(module, "_SETTLING_NS", 0)
    monkeypatch.setattr(module, "_digest", lambda path: hashed.append(path) or digest(path))
    for start in range(3):
        read(file, start=start)
    assert hashed == [file]


def test_a_file_that_changes_meanwhile_leaves_no_entry(read, file):
    Cache(read.folder).get(file, {}, lambda: {"file": np.array(file.write_bytes(b"longer"))})
    file.write_bytes(b"one")
    assert read(file) == b"one"


def test_a_damaged_entry_is_computed_again(read, file):
    read(file)
    (entry,) = read.folder.rglob("*.arrays")
    sound = entry.read_bytes()
    for damaged in (b"", sound[:-1], sound[:-1] + b"x", b"x" + sound):
        entry.write_bytes(damaged)
        assert read(file) == b"one"
        assert entry.read_bytes() == sound


def test_folders_and_arrays_are_keys_too(tmp_path, file):
    cache, counter = Cache(tmp_path / "cache"), iter(range(9))

    def number(source):
        return int(cache.get(source, {}, lambda: {"n": np.array(next(counter))})["n"])

    assert [number(tmp_path), number(tmp_path)] == [0, 0]
    for name in (".DS_Store", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"viewed")
    assert number(tmp_path) == 0
    file.rename(tmp_path / "b.bin")
    assert number(tmp_path) == 1
    assert [number(np.zeros(shape)) for shape in ((2, 3), (3, 2), (2, 3))] == [2, 3, 2]


def test_threads_share_one_computation(read, file):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, [file] * 16)) == {b"one"}
    assert read.calls == 1


def test_a_folder_that_cannot_be_written_only_warns(file):
    with pytest.warns(UserWarning, match="cannot be kept"):
        assert Reader(file / "cache")(file) == b"one"


def test_errors(read, file):
    with pytest.raises(ValueError, match="JSON values only"):
        read(file, detector=print)
    with pytest.raises(ValueError, match="allow_pickle"):
        Cache(read.folder).get(file, {}, lambda: {"x": np.array([{}])})
    with pytest.raises(FileNotFoundError, match=r"absent\.mp4"):
        read(file.with_name("absent.mp4"))
