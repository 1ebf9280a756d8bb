"""Refusing a `.keras` file that would run code as it loads.

Keras's safe mode is not enough: any library in the process can turn it off for all, and it lets a
`Lambda` layer call most of Keras's public functions, some of which touch files.
"""

import functools
import inspect
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

# Bytecode, a pickle, and a graph from anywhere on the disk.
_CARRY_CODE = ("__lambda__", "TorchModuleWrapper", "TFSMLayer")
_PACKAGES = ("keras", "keras_hub")
_MATHS = tuple(f"keras.{name}." for name in ("activations", "losses", "metrics", "ops", "random"))


def check_holds_no_code(path: Path) -> None:
    """Requires a file to name only Keras's classes and maths, and what this program registered."""
    with zipfile.ZipFile(path) as archive:
        config = json.loads(archive.read("config.json"))
    if isinstance(config, dict):
        config.pop("compile_config", None)  # It is never read.
    for entry in _objects(config):
        kind, module = entry["class_name"], entry.get("module") or "builtins"
        name = str(entry.get("config") if kind == "function" else kind)
        if name.rpartition(".")[2] in _CARRY_CODE:
            what = "a Python lambda" if name == "__lambda__" else f"a {name}"
            raise ValueError(f"It holds {what}, and loading never runs code from a file.")
        registered = name if kind == "function" else entry.get("registered_name") or name
        if keras.saving.get_registered_object(registered) is None and not _is_safe(module, name):
            raise ValueError(
                f"It names {module}.{name}, and loading never runs code that a file chooses. If "
                "that is yours, decorate it with `keras.saving.register_keras_serializable` and "
                "import it first."
            )


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    """Yields the description of every serialised object, at any depth."""
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = list(config.values())
    for part in config if isinstance(config, list) else ():
        yield from _objects(part)


def _is_safe(module: str, name: str) -> bool:
    if module == "builtins":  # Keras looks these up among its activations, losses and the like.
        return "." not in name
    package, *rest = f"{module}.{name}".split(".")
    if package not in _PACKAGES or any(part.startswith("__") for part in rest):
        return False
    found = functools.reduce(lambda parent, part: getattr(parent, part, None), rest, keras)
    return not inspect.isfunction(found) or f"{module}.{name}".startswith(_MATHS)
