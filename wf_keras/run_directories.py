"""Recognizes a training directory, and tracks the one that each loaded model came from."""

import json
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras

FORMAT = "wf-keras training folder"
MODEL, SETTINGS = "model.keras", "settings.json"

_directories: weakref.WeakKeyDictionary[keras.Model, Path] = weakref.WeakKeyDictionary()


def read_settings(directory: Path) -> dict[str, Any] | None:
    """Returns a training directory's settings, or `None` if it is not a training directory."""
    try:
        stored = json.loads((directory / SETTINGS).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return stored if isinstance(stored, dict) and stored.pop("format", 0) == FORMAT else None


def is_run_model(path: Path) -> bool:
    """Tells whether `path` is the model file of a training directory."""
    return path.name == MODEL and read_settings(path.parent) is not None


def register_run_directory(model: keras.Model, directory: Path) -> None:
    _directories[model] = directory.resolve()


def get_run_directory(model: keras.Model) -> Path | None:
    return _directories.get(model)
