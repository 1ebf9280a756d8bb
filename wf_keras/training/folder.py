"""A training folder: what it holds, who may write to it, and when a run may go on in it."""

import contextlib
import json
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock
import keras
import tensorflow as tf

from wf_keras.files import atomic_path, remove_stale_directories
from wf_keras.run_directories import FORMAT, MODEL, SETTINGS, read_settings
from wf_keras.training import reports, workers
from wf_keras.training.checkpoint import Checkpoint
from wf_keras.utils.archives import is_archive_intact

FORMAT_VERSION = 1

CHECKPOINT = "checkpoint.safetensors"
HISTORY, CURVES, LOGS = "history.csv", "curves.png", "logs"
DATA_RECORD = "training_data.json"
_RESULTS = (CHECKPOINT, MODEL, HISTORY, CURVES)
# A run that replaces another trains in the first. Renaming it to the second commits the run.
_STAGED, _COMMITTED = ".replacement", ".replacement-complete"
_DRAWING_INTERVAL = 10  # Seconds. Drawing the curves takes longer than an epoch of a linear top.


class Folder:
    """The folder of one run. Entering it locks it, and checks that this run may use it.

    Nothing in it changes until `fit` starts, so enter it before any slow preparation. With several
    workers, each enters it, and only the chief touches the disk.

    Args:
        path: Where it is. It may hold other files, which are left alone.
        settings: What makes this run the run it is, as JSON. A run goes on from the folder's
            checkpoint only if they are the same.
        overwrite: Whether to replace a finished run, or one of other settings. The old run stays
            as it is until the new one has finished. An unfinished run of the same settings still
            goes on.

    Attributes:
        checkpoint: Where the run stands. It has no history if the run is new.
        data_record: The text of `training_data.json`, or empty. A resumed run finds it here, and
            `fit` writes what it finds here.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        self.path = Path(path)
        self.settings = json.loads(json.dumps(dict(settings or {})))
        self.overwrite = overwrite
        self.checkpoint = Checkpoint()
        self.data_record = ""
        self._directory = self.path
        self._lock = filelock.FileLock(self.path / ".lock", blocking=False)
        self._logs = reports.TensorBoardLogs(self.path / LOGS)
        self._drawn = -math.inf

    def __enter__(self) -> Self:
        try:
            self.checkpoint = Checkpoint.from_bytes(workers.from_chief(self._claim))
            self.data_record = workers.from_chief(self._read_data_record).decode()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._logs.close()
        self._lock.release()

    @property
    def model_path(self) -> Path:
        """This run's `model.keras`, which is in a subdirectory while it replaces another run."""
        return self._directory / MODEL

    def begin(self) -> None:
        """Deletes a killed run's temporary files, and writes a new run's settings."""
        with self._writing(SETTINGS):
            if self.checkpoint.history:
                remove_stale_directories(self._directory)
            else:
                if self._directory != self.path and self._directory.exists():
                    shutil.rmtree(self._directory)
                record = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.settings}
                text = json.dumps(record, indent=2) + "\n"
                self._write(SETTINGS, lambda path: path.write_text(text))
        self.save_data_record()

    def commit_replacement(self) -> None:
        """Replaces the old run, if there is one, with this finished run."""
        if self._directory == self.path:
            return
        self._logs.close()
        with self._writing(MODEL):
            if not self.data_record:
                (self.path / DATA_RECORD).unlink(missing_ok=True)
            self._directory.rename(self.path / _COMMITTED)
        self._select_directory(self.path)
        self._move_committed_files()

    def save_data_record(self) -> None:
        if self.data_record and self.data_record.encode() != self._read_data_record():
            self._write(DATA_RECORD, lambda path: path.write_bytes(self.data_record.encode()))

    def save_model(self, model: keras.Model) -> None:
        def save(path: Path) -> None:
            model.save(path)
            if not is_archive_intact(path):
                raise OSError("The file was cut short")

        self._write(MODEL, save)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._write(CHECKPOINT, lambda path: path.write_bytes(checkpoint.to_bytes()))

    def save_reports(self, checkpoint: Checkpoint) -> None:
        """Brings the table and the TensorBoard logs up to date, and now and then the curves."""
        self._write(HISTORY, lambda path: reports.write_table(checkpoint, path))
        if checkpoint.finished or time.monotonic() - self._drawn > _DRAWING_INTERVAL:
            self._write(CURVES, lambda path: reports.plot_curves(checkpoint, path))
            self._drawn = time.monotonic()
        with self._writing(LOGS):
            self._logs.update(checkpoint.history)

    def _claim(self) -> bytes:
        if self.path.exists() and not self.path.is_dir():
            raise FileExistsError(f"{self.path} is a file, not a folder. Choose another name.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise BlockingIOError(
                f"Another run is training in {self.path}. Wait for it, or choose another folder."
            ) from None
        self._move_committed_files()
        try:
            checkpoint = self._load_checkpoint(self.path)
            if not (self.overwrite and checkpoint.finished):
                return checkpoint.to_bytes()
        except FileExistsError as error:
            if not self.overwrite:
                raise FileExistsError(
                    f"{error} Choose another folder, or replace it with --overwrite."
                ) from None
        self._select_directory(self.path / _STAGED)
        try:
            return self._load_checkpoint(self._directory).to_bytes()
        except FileExistsError, ValueError:
            return Checkpoint().to_bytes()

    def _select_directory(self, directory: Path) -> None:
        self._directory, self._logs = directory, reports.TensorBoardLogs(directory / LOGS)

    def _move_committed_files(self) -> None:
        """Is idempotent, so the next run completes a replacement that was interrupted here."""
        if not (committed := self.path / _COMMITTED).exists():
            return
        with self._writing(MODEL):
            for name in (*_RESULTS, SETTINGS, DATA_RECORD):
                if (committed / name).exists():
                    (committed / name).replace(self.path / name)
        with (
            self._writing(LOGS),
            contextlib.closing(reports.TensorBoardLogs(self.path / LOGS)) as logs,
        ):
            logs.update(Checkpoint.from_bytes((self.path / CHECKPOINT).read_bytes()).history)
        shutil.rmtree(committed)

    def _read_data_record(self) -> bytes:
        path = self._directory / DATA_RECORD
        return path.read_bytes() if self.checkpoint.history and path.exists() else b""

    def _load_checkpoint(self, directory: Path) -> Checkpoint:
        """Returns this run's checkpoint. Raises `FileExistsError` if it finds another run."""
        stored = read_settings(directory)
        present = [name for name in _RESULTS if (directory / name).exists()]
        if stored is None:
            others = [name for name in (SETTINGS, DATA_RECORD) if (directory / name).exists()]
            if foreign := {*present, *others} - {MODEL}:
                raise ValueError(
                    f"{directory} is not a training folder, and training would replace its "
                    f"{', '.join(sorted(foreign))}. Choose another folder."
                )
            if present:
                raise FileExistsError(f"{directory} already holds a model.")
        if stored is None or not present:
            return Checkpoint()
        if (version := stored.pop("format_version", None)) != FORMAT_VERSION:
            raise FileExistsError(
                f"{directory} holds a run in format {version}, and this release of wf-keras "
                f"resumes format {FORMAT_VERSION}."
            )
        if changes := list(_changes(stored, self.settings)):
            raise FileExistsError(f"{directory} holds a different run: {'; '.join(changes)}.")
        if CHECKPOINT not in present:
            raise FileExistsError(f"{directory} holds a model, but no checkpoint to go on from.")
        try:
            return Checkpoint.from_bytes((directory / CHECKPOINT).read_bytes())
        except ValueError as error:
            raise FileExistsError(f"{directory / CHECKPOINT} is damaged: {error}.") from error

    def _write(self, name: str, write: Callable[[Path], object]) -> None:
        with self._writing(name), atomic_path(self._directory / name) as unfinished:
            write(unfinished)
            with unfinished.open("rb+") as file:
                os.fsync(file.fileno())  # Some file systems report a full disk only now.

    @contextlib.contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, tf.errors.OpError) as error:  # h5py raises RuntimeError.
            if error.args and str(error.args[0]).startswith("Cannot write"):
                raise
            cause = getattr(error, "strerror", None) or getattr(error, "message", None) or error
            kept = f" {self.path / MODEL} is still the last good model."
            kept *= (self.path / MODEL).exists()
            raise OSError(
                f"Cannot write {self._directory / name}: {cause}.{kept} "
                "If the disk is full, make room; the same command then goes on."
            ) from error


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _changes(before, now, f"{prefix}{key} ")
        elif before != now:
            yield f"{prefix}{key} was {before!r} and is now {now!r}"
