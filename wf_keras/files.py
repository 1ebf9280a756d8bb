"""Atomic writing of a file or directory, through a temporary directory beside it."""

import contextlib
import errno
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""A full disk, an exceeded quota, and an exceeded file size limit."""

_PREFIX = ".unfinished-"
_TEMPORARY_NAME = re.compile(re.escape(_PREFIX) + "[a-z0-9_]{8}")
_LOCK_NAME = "wf-keras.lock"
_MARKER_NAME = "wf-keras.locked"
_OUTPUT_STEM = "unfinished"
_UNLOCKED_TIMEOUT_SECONDS = 3600


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path for a file or directory, which becomes `path` if the block succeeds.

    The temporary path has `path`'s suffix, so that libraries can choose the format by it. Its
    parent directory is deleted afterwards, and so may hold intermediate files. Temporary
    directories that killed processes left beside `path` are deleted first.

    Raises:
        OSError: With `path` as its `filename`, if the output cannot be written.
    """
    target = Path(path).resolve()
    if target.is_dir() and any(target.iterdir()):
        raise FileExistsError(f"{target} is a directory that is not empty. Choose another name.")
    try:
        with _create_parents(target):
            remove_stale_directories(target.parent)
            with _create_temporary_directory(target.parent) as temporary_directory:
                temporary_path = temporary_directory / (_OUTPUT_STEM + Path(path).suffix)
                yield temporary_path
                temporary_path.replace(target)
    except OSError as error:
        if error.errno in STORAGE_ERRNOS or _PREFIX in str(error.filename):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def remove_stale_directories(parent: Path) -> None:
    """Deletes the temporary directories of `atomic_path` in `parent` whose writer has exited."""
    with contextlib.suppress(PermissionError):  # `parent` may be writable but not readable.
        for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(parent)):
            # The lock may be held, or the directory just deleted, or another user's.
            with contextlib.suppress(OSError):
                if _is_stale(parent / name):
                    shutil.rmtree(parent / name)


def _is_stale(directory: Path) -> bool:
    """Raises `filelock.Timeout`, an `OSError`, if a writer holds the directory's lock."""
    if directory.is_symlink():
        return False
    names = set(os.listdir(directory)) - {_LOCK_NAME}
    if _MARKER_NAME in names:
        with filelock.FileLock(directory / _LOCK_NAME, blocking=False):
            return True
    # Release 0.3 and earlier take no lock, nor has a writer that is just starting. Only the
    # modification time shows whether such a writer has exited.
    if any(Path(name).stem != _OUTPUT_STEM for name in names):
        return False
    modified_time = max(entry.lstat().st_mtime for entry in (directory, *directory.iterdir()))
    return time.time() - modified_time > _UNLOCKED_TIMEOUT_SECONDS


@contextlib.contextmanager
def _create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Holds a lock, which the kernel releases on exit. A PID could be another container's."""
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as root,
        filelock.FileLock(Path(root, _LOCK_NAME)),
    ):
        # Created under the lock, so that its existence proves that the lock was acquired.
        Path(root, _MARKER_NAME).touch(exist_ok=False)
        yield Path(root)


@contextlib.contextmanager
def _create_parents(path: Path) -> Iterator[None]:
    """Creates the missing parents of `path`, and removes them if the block fails."""
    missing = list(itertools.takewhile(lambda parent: not parent.exists(), path.parents))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for directory in missing:
            with contextlib.suppress(OSError):  # Another writer may have used it meanwhile.
                directory.rmdir()
        raise
