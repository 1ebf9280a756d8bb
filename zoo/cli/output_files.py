"""Validation of the files that a subcommand will write."""

import os
from pathlib import Path


def check_output_file(path: Path, overwrite: bool) -> None:
    """Raises if `path` is a directory, or if it exists and `overwrite` is false."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. Give the name of a file.")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or give --overwrite.")
