"""Loading a preset, a saved model or a training folder."""

import difflib
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import zoo
from wf_keras.run_directories import is_run_model, read_settings, register_run_directory
from wf_keras.utils.archives import is_archive_intact
from zoo.presets import PRESETS

if TYPE_CHECKING:
    import keras


def load(source: str | os.PathLike[str]) -> keras.Model:
    """Returns a functional `keras.Model`, not compiled, that carries its labels and preprocessing.

    No code from the file is run. A file with a Python lambda or a pickle in it is refused.

    Args:
        source: A preset's name, a `.keras` file, or a training folder, which holds `model.keras`.
    """
    if isinstance(source, str) and source in PRESETS:
        preset = PRESETS[source]
        return getattr(zoo, preset.builder)(name=source, **preset.arguments)
    path = Path(source, "model.keras") if Path(source).is_dir() else Path(source)
    if path.exists():
        return _load_file(path)
    if path.suffix or len(path.parts) > 1:
        raise FileNotFoundError(f"There is no model at {path}.")
    close = difflib.get_close_matches(str(source), PRESETS, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The presets are {', '.join(PRESETS)}."
    raise ValueError(f"Unknown preset {str(source)!r}. {hint}")


def _load_file(path: Path) -> keras.Model:
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole .keras file.{_get_restore_hint(path)}")
    import keras

    import wf_keras.layers  # noqa: F401  Registers the classes that the file names.
    from wf_keras.layers.fine_tuning import FineTunableModel
    from zoo.model_files import check_holds_no_code

    try:
        check_holds_no_code(path)
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Damage may surface in zipfile, json, h5py or Keras.
        cause = str(error).strip().partition("\n")[0][:300]
        hint = _get_restore_hint(path)
        raise ValueError(f"Cannot load {path}. {type(error).__name__}: {cause}{hint}") from error
    is_partly_frozen = model.trainable and not all(
        layer.trainable for layer in model._flatten_layers()
    )
    if is_partly_frozen and type(model).__name__ == "Functional":
        model = FineTunableModel(model.input, model.output, name=model.name)
    if is_run_model(path):
        register_run_directory(model, path.parent)
        _restore_reader_defaults(model, path.parent)
    return model


def _restore_reader_defaults(model: keras.Model, directory: Path) -> None:
    """Releases 0.2 and 0.3 stored the reader options in `settings.json` alone."""
    from wf_keras.layers import EventSettings
    from wf_keras.preprocessing import reading_options

    options = reading_options((read_settings(directory) or {}).get("options", {}))
    for layer in model.layers:
        if isinstance(layer, EventSettings) and not layer.reader_defaults:
            layer.reader_defaults = options


def _get_restore_hint(path: Path) -> str:
    if not is_run_model(path) or is_archive_intact(path):
        return ""
    return (
        " Run the same `wf-keras train` command again, which restores it from the checkpoint and "
        "the model that the run started from."
    )
