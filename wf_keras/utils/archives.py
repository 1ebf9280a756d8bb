"""Integrity check for `.keras` files, which are zip archives."""

import zipfile
import zlib
from pathlib import Path


def is_archive_intact(path: Path) -> bool:
    """Tells whether `path` is a complete zip archive whose members all match their CRCs."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError:
        return False
