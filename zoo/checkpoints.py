"""Finding, checking, saving and assigning pretrained weights."""

import contextlib
import dataclasses
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from wf_keras.files import atomic_path
from wf_keras.pretrained_weights import download_weights, read_weights
from zoo.torch_files import read_torch

if TYPE_CHECKING:
    import keras
    import numpy as np

SHIPPED = Path(__file__).parent / "weights"
TORCH_SUFFIXES = (".pyth", ".pth", ".pt")


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A safetensors file: in this package, or in a Hugging Face repository if one is named."""

    file: str
    sha256: str
    repository: str | None = None
    revision: str | None = None

    def read(self) -> dict[str, np.ndarray]:
        """Returns the file's tensors, after a download if need be and a check of its digest."""
        if self.repository:
            return download_weights(self.repository, self.revision, self.file, self.sha256)
        return read_weights(SHIPPED / self.file, self.sha256, recovery_hint="Reinstall wf-keras")


@dataclasses.dataclass(frozen=True)
class TorchCheckpoint:
    """A PyTorch file at its publisher's address, for which no checksum is known."""

    url: str

    @property
    def path(self) -> Path:
        """Where the download is kept: beside those of `keras.applications`."""
        home = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
        return home / "models" / self.url.rpartition("/")[2]

    def read(self) -> dict[str, np.ndarray]:
        """Returns the file's tensors. A download is kept only once it has been read whole."""
        if self.path.exists():
            return read_torch(self.path)
        with atomic_path(self.path) as unfinished:
            self._download(unfinished)
            return read_torch(unfinished, name=self.url)

    def _download(self, path: Path) -> None:
        import keras

        try:
            with contextlib.redirect_stdout(sys.stderr):  # Standard output is for results.
                keras.utils.get_file(path.name, self.url, cache_dir=path.parent, cache_subdir="")
        except Exception as error:  # Keras raises a bare `Exception`.
            raise ConnectionError(
                f"Could not download {self.url}. Fetch it some other way, and pass its path as "
                f"`weights` or save it as {self.path}. {error}"
            ) from error


def save(model: keras.Model, path: str | os.PathLike[str]) -> str:
    """Writes a model's weights in half precision, by layer name. Returns the file's SHA-256."""
    import safetensors.numpy

    content = safetensors.numpy.save(
        {
            f"{layer.name}/{index}": weight.astype("float16")
            for layer in model.layers
            for index, weight in enumerate(layer.get_weights())
        }
    )
    with atomic_path(path) as unfinished:
        unfinished.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def assign(model: keras.Model, tensors: Mapping[str, np.ndarray]) -> None:
    """Sets every weight of a model from what `save` wrote. The model may lack its top."""
    for layer in model.layers:
        for index, weight in enumerate(layer.weights):
            tensor = tensors[f"{layer.name}/{index}"]
            if tensor.shape != tuple(weight.shape):
                raise ValueError(
                    f"The pretrained weights of layer '{layer.name}' have shape {tensor.shape}, "
                    f"which these arguments change. Pass `weights=None`. Received: {weight.shape}"
                )
            weight.assign(tensor.astype(weight.dtype))
