"""Results that are slow to compute from a file, kept on disk."""

import contextlib
import functools
import hashlib
import io
import json
import numbers
import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wf_keras.datasets import cache_storage
from wf_keras.discovery import contents

Arrays = dict[str, np.ndarray]

FORMAT = 1
"""Part of every key, so that entries in an older format are never opened."""

DEFAULT_MAX_BYTES = 10 * 10**9
_MAX_BYTES_VARIABLE = "WF_KERAS_CACHE_MAX_BYTES"

# File times are coarse (two seconds on FAT): a file this young can change and keep its times.
_SETTLING_NS = 2_500_000_000

_locks: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_locks_guard = threading.Lock()


class Cache:
    """Keeps arrays that were computed from a file, under its content and the settings used.

    A changed file or setting is another entry; a renamed or copied file is the same one. A file is
    hashed again only when its size or times change. Threads and processes may share the
    directory, and any part of it may be deleted at any time.

    Example:

    ```python
    found = Cache().get("walk.mp4", {"result": "mean colour"}, lambda: {"mean": slow_mean()})
    ```

    Args:
        folder: Where entries go. By default, `$WF_KERAS_CACHE`, or else `wf_keras` in
            `$XDG_CACHE_HOME` or `~/.cache`.
        max_bytes: The limit on the entries' total size. A write that would exceed it evicts the
            least recently used entries, and a larger result is returned but not stored. By
            default, `$WF_KERAS_CACHE_MAX_BYTES`, or else 10 GB. `math.inf` disables eviction.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, max_bytes: float | None = None
    ) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "wf_keras")
        self.folder = Path(folder or os.environ.get("WF_KERAS_CACHE") or usual).expanduser()
        self.max_bytes = _get_default_max_bytes() if max_bytes is None else max_bytes
        if not (isinstance(self.max_bytes, numbers.Real) and self.max_bytes >= 0):
            raise ValueError(f"`max_bytes` must be a number, 0 or more. Received: {max_bytes=}")

    def get(
        self,
        path: str | os.PathLike[str] | np.ndarray,
        settings: Mapping[str, Any],
        compute: Callable[[], Mapping[str, np.ndarray]],
    ) -> Arrays:
        """Returns the stored arrays, or calls `compute` and stores what it returns.

        Args:
            path: The file or folder of frames that `compute` reads, or the array that it uses.
            settings: Everything else on which the result depends, as JSON values: what is computed,
                with which options, and by which version of the code.
            compute: Returns named arrays. It runs again if their entry is damaged.
        """
        if isinstance(path, np.ndarray):
            content = hashlib.sha256(np.ascontiguousarray(path).data).hexdigest()
            return self._entry([content, path.shape, path.dtype.str, dict(settings)], compute)
        source = Path(path).resolve()
        state = _state(source)
        key = [self.digest(source), dict(settings)]
        return self._entry(key, compute, lambda: _state(source) == state)

    def digest(self, path: str | os.PathLike[str]) -> str:
        """Returns a hash of the content of a file or a folder of frames, and remembers it."""
        source = Path(path).resolve()
        state = _state(source)
        newest = max((max(times) for _, _, _, *times in state), default=0)
        if time.time_ns() - newest < _SETTLING_NS:
            return str(_digest(source)["sha256"])
        return str(
            self._entry(state, lambda: _digest(source), lambda: _state(source) == state)["sha256"]
        )

    def _entry(
        self,
        key: Any,
        compute: Callable[[], Mapping[str, np.ndarray]],
        still_right: Callable[[], bool] = lambda: True,
    ) -> Arrays:
        text = json.dumps([FORMAT, key], sort_keys=True, default=_plain_value)
        file = cache_storage.get_entry_path(self.folder, hashlib.sha256(text.encode()).hexdigest())
        with _locks_guard:
            lock = _locks.setdefault(str(file), threading.Lock())
        with lock:  # Threads that want one entry wait for the first, and do not repeat its work.
            with contextlib.suppress(OSError, ValueError):
                return _unpack(cache_storage.read_entry(file))
            packed = _pack(compute())
            if still_right():
                self._store(file, packed)
            return _unpack(packed)

    def _store(self, file: Path, packed: bytes) -> None:
        try:
            cache_storage.write_entry(file, packed, self.max_bytes)
        except OSError as error:
            cause = error.strerror or error  # A lock timeout has no `strerror`.
            message = f"Results cannot be kept in {self.folder} ({cause}), so they will be"
            warnings.warn(f"{message} computed again. Set WF_KERAS_CACHE.", stacklevel=1)


@functools.cache
def source_digest(*patterns: str) -> str:
    """Hashes the source files on which a result depends, so that an upgrade cannot reuse it."""
    package = Path(__file__).parents[1]
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _get_default_max_bytes() -> float:
    value = os.environ.get(_MAX_BYTES_VARIABLE) or DEFAULT_MAX_BYTES
    with contextlib.suppress(ValueError):
        if float(value) >= 0:
            return float(value)
    raise ValueError(
        f"{_MAX_BYTES_VARIABLE} must be a number of bytes, such as 50e9 or inf. Received: {value!r}"
    )


def _plain_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"`settings` must hold JSON values only. Received: {value!r}")


def _files(source: Path) -> list[Path]:
    """Leaves out hidden and system files, which merely viewing a folder can add."""
    return [*filter(Path.is_file, contents(source))] if source.is_dir() else [source]


def _state(source: Path) -> list[tuple[str, int, int, int, int]]:
    """What changes whenever the content does. Copying tools restore `mtime`, but cannot `ctime`."""
    statuses = ((str(file), file.stat()) for file in _files(source))
    return [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses]


def _digest(source: Path) -> Arrays:
    whole = hashlib.sha256()
    for file in _files(source):
        if file != source:  # Names put a folder's frames in order.
            whole.update(os.fsencode(file.name) + b"\0")
        with file.open("rb") as opened:
            whole.update(hashlib.file_digest(opened, "sha256").digest())
    return {"sha256": np.array(whole.hexdigest())}


def _pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Returns a checksum, then the names and each array in NumPy's format."""
    buffer = io.BytesIO()
    for array in (np.array(list(arrays), str), *arrays.values()):
        np.save(buffer, array, allow_pickle=False)
    return hashlib.sha256(buffer.getbuffer()).digest() + buffer.getvalue()


def _unpack(packed: bytes) -> Arrays:
    if hashlib.sha256(packed[32:]).digest() != packed[:32]:
        raise ValueError("The entry is damaged.")
    buffer = io.BytesIO(packed[32:])
    return {str(name): np.load(buffer) for name in np.load(buffer)}
