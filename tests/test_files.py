"""Atomic writes, and the removal of temporary directories that killed writers left."""

import contextlib
import errno
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.resource_limits import limit_file_size
from wf_keras.files import atomic_path

WRITER = """
import sys
from wf_keras.files import atomic_path
with atomic_path(sys.argv[1]) as path:
    if sys.argv[2]:
        path.write_text(sys.argv[2])
    print(flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def start_writer(path, content):
    """Yields a process that stays inside `atomic_path` until its standard input closes."""
    command = [sys.executable, "-c", WRITER, path, content]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def write_text(path, content="new"):
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(content)


def list_names(directory):
    return sorted(os.listdir(directory))


def backdate_tree(directory):
    for path in (directory, *directory.rglob("*")):
        os.utime(path, (time.time() - 86_400,) * 2)


@pytest.mark.parametrize("content", ["", "partial"])
def test_directory_of_killed_writer_is_removed(tmp_path, content):
    with start_writer(tmp_path / "killed.txt", content) as process:
        process.kill()
    assert list(tmp_path.glob(".unfinished-*"))
    write_text(tmp_path / "other.txt")
    assert list_names(tmp_path) == ["other.txt"]


def test_directory_of_live_writer_is_kept_at_any_age(tmp_path):
    with start_writer(tmp_path / "slow.txt", "complete") as process:
        backdate_tree(tmp_path)
        write_text(tmp_path / "other.txt")
    assert process.returncode == 0
    assert (tmp_path / "slow.txt").read_text() == "complete"
    assert list_names(tmp_path) == ["other.txt", "slow.txt"]


def test_concurrent_threads_keep_each_others_directories(tmp_path):
    paths = [tmp_path / "new" / f"{index:03}" for index in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_text, paths))
    assert sorted((tmp_path / "new").iterdir()) == paths


@pytest.mark.parametrize("name", [None, "unfinished.onnx", "unfinished/variables/data"])
def test_unlocked_directory_of_earlier_release_is_removed_after_timeout(tmp_path, name):
    directory = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=tmp_path))
    if name:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    write_text(tmp_path / "other.txt")
    assert directory.exists()
    backdate_tree(directory)
    write_text(tmp_path / "other.txt")
    assert list_names(tmp_path) == ["other.txt"]


def test_user_files_with_similar_names_are_kept(tmp_path):
    for name in (
        ".unfinished-thoughts/notes.txt",
        ".unfinished-chapters/unfinished.txt",
        ".unfinished-chapters/finished.txt",
        ".unfinished-work/unfinished.txt",
        ".unfinished-abcd1234",
        "drafts/unfinished.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".unfinished-symlink1").symlink_to("drafts")
    backdate_tree(tmp_path)
    expected = {*tmp_path.rglob("*"), tmp_path / "other.txt"}
    write_text(tmp_path / "other.txt")
    assert set(tmp_path.rglob("*")) == expected


def test_storage_error_names_output_and_removes_new_parents(tmp_path):
    path = tmp_path / "new" / "nested" / "output.txt"
    with pytest.raises(OSError, match="File too large") as raised, limit_file_size(10):
        write_text(path, "x" * 11)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert list_names(tmp_path) == []


def test_error_about_another_file_keeps_its_filename(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"input\.txt"), atomic_path(tmp_path / "output"):
        (tmp_path / "input.txt").read_text()
