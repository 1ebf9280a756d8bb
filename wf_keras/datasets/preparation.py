"""Preparing a TFDS data set from a local folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import tensorflow_datasets as tfds


def prepare(
    builder_class: Callable[..., tfds.core.DatasetBuilder],
    folder: str | os.PathLike[str],
    cache_dir: str | os.PathLike[str] | None = None,
) -> tfds.core.DatasetBuilder:
    """Returns a builder that is ready for `as_dataset`. It needs no network.

    TFDS alone would reuse what it prepared from another folder, or before a file changed. So each
    state of a folder is prepared in a place of its own.

    Args:
        builder_class: One of this package's builders, such as `NMnist`.
        folder: The data set in its official layout.
        cache_dir: Where prepared data goes. By default, TFDS's own folder.
    """
    folder = Path(folder).resolve()
    if not folder.is_dir():
        raise FileNotFoundError(f"The data set's folder does not exist. Received: {folder}")
    cache_dir = Path(cache_dir or tfds.core.constants.DATA_DIR).expanduser().resolve() / "wf_keras"
    state = hashlib.sha256()
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = sorted(child for child in children if Path(parent, child) != cache_dir)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            status = path.stat()
            state.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}\n"))
    builder = builder_class(folder, data_dir=cache_dir / state.hexdigest()[:16])
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return builder
