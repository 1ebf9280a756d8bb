import errno
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import filelock
import numpy as np
import pytest

from wf_keras.datasets import Cache, cache_storage

VALUE_BYTES = 100_000


def is_hit(cache, key, byte_count=VALUE_BYTES):
    """Gets the entry for `key`, checks its value, and returns whether it was stored."""
    expected, calls = np.full(byte_count, key % 256, np.uint8), []
    arrays = cache.get(np.array(key), {}, lambda: calls.append(key) or {"value": expected})
    np.testing.assert_array_equal(arrays["value"], expected)
    return not calls


def get_entry_bytes(directory):
    return sum(path.stat().st_size for path in directory.rglob("*.arrays"))


def start_writer_process(code, directory):
    # Loaded by path, because importing the `datasets` package loads TensorFlow.
    setup = f"""
import pathlib, runpy, types
storage = types.SimpleNamespace(**runpy.run_path({cache_storage.__file__!r}))
directory = pathlib.Path({str(directory)!r})
"""
    return subprocess.Popen([sys.executable, "-c", setup + code])


def test_max_bytes_precedence(monkeypatch):
    monkeypatch.delenv("WF_KERAS_CACHE_MAX_BYTES", raising=False)
    assert Cache().max_bytes == 10_000_000_000
    monkeypatch.setenv("WF_KERAS_CACHE_MAX_BYTES", "5e6")
    assert Cache().max_bytes == 5_000_000
    assert Cache(max_bytes=0).max_bytes == 0


@pytest.mark.parametrize("value", [-1, math.nan, "10 GB"])
def test_invalid_max_bytes_raises(monkeypatch, value):
    with pytest.raises(ValueError, match="Received: max_bytes="):
        Cache(max_bytes=value)
    monkeypatch.setenv("WF_KERAS_CACHE_MAX_BYTES", str(value))
    with pytest.raises(ValueError, match=f"WF_KERAS_CACHE_MAX_BYTES.*{value}"):
        Cache()


def test_least_recently_used_entry_is_evicted(tmp_path):
    cache = Cache(tmp_path, max_bytes=3.5 * VALUE_BYTES)
    assert [is_hit(cache, key) for key in (0, 1, 2, 0)] == [False, False, False, True]
    for path in tmp_path.rglob("*.arrays"):  # Access times in the opposite order have no effect.
        modified_ns = path.stat().st_mtime_ns
        os.utime(path, ns=(2 * time.time_ns() - modified_ns, modified_ns))
    assert [is_hit(cache, key) for key in (3, 0, 2, 3, 1)] == [False, True, True, True, False]


def test_total_size_never_exceeds_max_bytes(tmp_path):
    for key, byte_count in enumerate(np.random.default_rng(0).integers(1, 49_000, 100)):
        cache = Cache(tmp_path, max_bytes=50_000)
        assert [is_hit(cache, key, byte_count) for _ in range(2)] == [False, True]
        assert get_entry_bytes(tmp_path) <= 50_000


def test_oversized_entry_is_returned_but_not_stored(tmp_path):
    cache = Cache(tmp_path, max_bytes=VALUE_BYTES)
    is_hit(cache, 0, 10)
    assert [is_hit(cache, 1), is_hit(cache, 1), is_hit(cache, 0, 10)] == [False, False, True]


def test_listed_entry_count_is_linear_in_write_count(tmp_path, monkeypatch):
    listed_counts, list_directory = [], os.listdir

    def count_entries(function):
        def wrapper(path):
            listed_counts.append(sum(name.endswith(".arrays") for name in list_directory(path)))
            return function(path)

        return wrapper

    monkeypatch.setattr(os, "listdir", count_entries(os.listdir))
    monkeypatch.setattr(os, "scandir", count_entries(os.scandir))
    for key in range(1000):
        path = cache_storage.get_entry_path(tmp_path, f"{key:064x}")  # All in one shard.
        cache_storage.write_entry(path, b"x", max_bytes=500)
    assert 0 < sum(listed_counts) < 15 * 1000


def test_unrelated_files_are_neither_counted_nor_deleted(tmp_path):
    names = ["a.arrays", "ab/b.arrays", f"ab/{'c' * 62}", f"data/{'c' * 62}.arrays", "cd", "usage"]
    names.append("ab/.unfinished-12345678/notes.txt")
    for path in map(tmp_path.joinpath, names):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(VALUE_BYTES))
        os.utime(path, (0, 0))
    cache = Cache(tmp_path, max_bytes=2.5 * VALUE_BYTES)
    assert [is_hit(cache, key) for key in (0, 1, 2, 1, 0)] == [False, False, False, True, False]
    assert all((tmp_path / name).stat().st_size == VALUE_BYTES for name in names)


@pytest.mark.parametrize("usage", [None, b"", b"\xff" * 16])
def test_missing_or_damaged_total_is_recomputed(tmp_path, usage):
    for key in range(5):
        is_hit(Cache(tmp_path), key)
    if usage is None:
        shutil.rmtree(tmp_path / ".wf-keras-cache")
    else:
        (tmp_path / ".wf-keras-cache/usage").write_bytes(usage)
    cache = Cache(tmp_path, max_bytes=2.5 * VALUE_BYTES)
    assert [is_hit(cache, key) for key in (5, 4, 3)] == [False, True, False]


def test_manually_deleted_entries_cause_no_eviction(tmp_path):
    cache = Cache(tmp_path, max_bytes=3.1 * VALUE_BYTES)
    for key in range(3):
        is_hit(cache, key)
    max(tmp_path.rglob("*.arrays"), key=lambda path: path.stat().st_mtime_ns).unlink()
    assert [is_hit(cache, key) for key in (3, 0, 1)] == [False, True, True]


def test_read_only_cache_serves_hits_and_warns_on_misses(tmp_path, monkeypatch):
    def raise_read_only(*arguments, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    is_hit(Cache(tmp_path), 0)
    # File modes do not restrict root, so the system calls are mocked.
    for name in ("utime", "mkdir", "open", "unlink", "replace"):
        monkeypatch.setattr(os, name, raise_read_only)
    assert is_hit(Cache(tmp_path, max_bytes=1), 0)
    with pytest.warns(UserWarning, match="Read-only file system"):
        assert not is_hit(Cache(tmp_path), 1)


def test_lock_timeout_warns_and_does_not_block_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_storage, "_LOCK_TIMEOUT_SECONDS", 0.01)
    is_hit(Cache(tmp_path), 0)
    with filelock.FileLock(tmp_path / ".wf-keras-cache/lock"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_hit, Cache(tmp_path), 0).result()
        with pytest.warns(UserWarning, match="could not be acquired"):
            assert not pool.submit(is_hit, Cache(tmp_path), 1).result()


def test_threads_and_processes_share_the_limit(tmp_path):
    code = """
import random
from concurrent.futures import ThreadPoolExecutor

def check_entry(key):
    path, expected = storage.get_entry_path(directory, f"{key:02x}" * 32), bytes([key]) * 4000
    try:
        assert storage.read_entry(path) == expected
    except FileNotFoundError:
        storage.write_entry(path, expected, max_bytes=100_000)

with ThreadPoolExecutor(4) as pool:
    list(pool.map(check_entry, random.Random(seed).choices(range(80), k=200)))
"""
    processes = [start_writer_process(f"seed = {seed}{code}", tmp_path) for seed in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert 80_000 < get_entry_bytes(tmp_path) <= 100_000


def test_next_write_deletes_temporary_file_of_killed_writer(tmp_path):
    code = """
import os, signal

os.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL)
storage.write_entry(storage.get_entry_path(directory, "0" * 64), b"content", max_bytes=100)
"""
    assert start_writer_process(code, tmp_path).wait() == -signal.SIGKILL
    (temporary_path,) = tmp_path.rglob("*.arrays")
    is_hit(Cache(tmp_path), 1)
    assert not temporary_path.exists()


def test_daily_scan_deletes_temporary_directories_of_earlier_releases(tmp_path, monkeypatch):
    is_hit(Cache(tmp_path), 0)
    stale_directory = tmp_path / "ab/.unfinished-12345678"
    stale_directory.mkdir(parents=True)
    (stale_directory / "unfinished.arrays").write_bytes(b"partial")
    next_day = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: next_day)
    is_hit(Cache(tmp_path), 1)
    assert not stale_directory.exists()
