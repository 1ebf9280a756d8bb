"""Writing a picture atomically."""

import io
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from wf_keras.files import atomic_path


def save_figure(figure: Figure, path: str | os.PathLike[str], **options: Any) -> None:
    """Saves in the format of `path`'s suffix, or else PNG. `options` are those of `savefig`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=Path(path).suffix[1:] or "png", **options)
    write_picture(buffer, path)


def write_picture(buffer: io.BytesIO, path: str | os.PathLike[str]) -> None:
    """Writes from memory, because on a full disk some encoders truncate a file with no error."""
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())
