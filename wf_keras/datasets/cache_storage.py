"""The cache's entry files, with a size limit and least-recently-used eviction.

An entry's modification time is its last use. Writers share a lock and a running total of the
entries' sizes, so that a write rarely has to scan the directory. Readers take no lock.
"""

import contextlib
import os
import re
import struct
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from wf_keras.files import remove_stale_directories

_SHARD_NAME = re.compile(r"[0-9a-f]{2}")
_ENTRY_NAME = re.compile(r"[0-9a-f]{62}\.arrays")
_STATE_DIRECTORY_NAME = ".wf-keras-cache"
_USAGE = struct.Struct("<Qd")  # The entries' total bytes, and the time of the last scan.
_LOCK_TIMEOUT_SECONDS = 60
# The total misses entries that were copied in or written by an earlier release.
_SCAN_INTERVAL_SECONDS = 24 * 3600
# Eviction frees more than one entry needs, so that its scan is amortized over many writes.
_FRACTION_AFTER_EVICTION = 0.9


def get_entry_path(directory: Path, key_digest: str) -> Path:
    """Returns the path of the entry whose key has the hexadecimal SHA-256 `key_digest`."""
    return directory / key_digest[:2] / f"{key_digest[2:]}.arrays"


def read_entry(path: Path) -> bytes:
    """Returns an entry's content, and marks it as used."""
    content = path.read_bytes()
    _mark_used(path)
    return content


def write_entry(path: Path, content: bytes, max_bytes: float) -> None:
    """Writes an entry atomically, and evicts others so that all fit in `max_bytes`.

    Writes nothing if `content` alone is larger than `max_bytes`.
    """
    if len(content) > max_bytes:
        return
    directory = path.parents[1]
    state_directory = directory / _STATE_DIRECTORY_NAME
    state_directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(state_directory / "lock", _LOCK_TIMEOUT_SECONDS)
    with lock.acquire(poll_interval=0.002):
        # Not `atomic_path`, which would list the whole shard on every write. Under the lock, any
        # temporary file is from a writer that failed or was killed.
        for name in filter(_ENTRY_NAME.fullmatch, os.listdir(state_directory)):
            (state_directory / name).unlink(missing_ok=True)
        _reserve_bytes(directory, len(content), max_bytes)
        temporary_path = state_directory / path.name
        try:
            temporary_path.write_bytes(content)
            _mark_used(temporary_path)
            path.parent.mkdir(exist_ok=True)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def _mark_used(path: Path) -> None:
    now = time.time_ns()  # The kernel's own file times are too coarse to order consecutive uses.
    with contextlib.suppress(OSError):  # The entry may be read-only, or just evicted.
        os.utime(path, ns=(now, now))


def _reserve_bytes(directory: Path, byte_count: int, max_bytes: float) -> None:
    """Adds `byte_count` to the total before the write, so that a crash can only overstate it."""
    usage_path = directory / _STATE_DIRECTORY_NAME / "usage"
    usage_path.touch()
    with usage_path.open("r+b") as file:  # Truncating it would make ext4 flush on every write.
        total_bytes, scan_time = _USAGE.unpack(file.read(_USAGE.size).ljust(_USAGE.size, b"\0"))
        is_current = abs(time.time() - scan_time) < _SCAN_INTERVAL_SECONDS
        if not is_current or total_bytes + byte_count > max_bytes:
            total_bytes, scan_time = _evict_entries(directory, byte_count, max_bytes), time.time()
        file.seek(0)
        file.write(_USAGE.pack(total_bytes + byte_count, scan_time))


def _evict_entries(directory: Path, required_bytes: int, max_bytes: float) -> int:
    """Evicts entries if `required_bytes` more would not fit, and returns the remaining bytes."""
    entries = sorted(_scan_entries(directory))
    total_bytes = sum(size for _, size, _ in entries)
    if total_bytes + required_bytes > max_bytes:
        for _, size, path in entries:
            if total_bytes + required_bytes <= _FRACTION_AFTER_EVICTION * max_bytes:
                break
            # Another user's entry counts as evicted too, or every write would scan again.
            with contextlib.suppress(OSError):
                os.unlink(path)
            total_bytes -= size
    return total_bytes


def _scan_entries(directory: Path) -> Iterator[tuple[int, int, str]]:
    """Yields each entry's last use, size and path. `directory` may also hold unrelated files."""
    for shard_name in filter(_SHARD_NAME.fullmatch, os.listdir(directory)):
        with contextlib.suppress(OSError), os.scandir(directory / shard_name) as files:
            remove_stale_directories(directory / shard_name)  # From earlier releases' writers.
            for file in files:
                if _ENTRY_NAME.fullmatch(file.name):
                    with contextlib.suppress(FileNotFoundError):
                        status = file.stat(follow_symlinks=False)
                        yield status.st_mtime_ns, status.st_size, file.path
