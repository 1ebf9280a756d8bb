"""Downloads and reads safetensors files that are pinned by SHA-256."""

import hashlib
from pathlib import Path

import numpy as np


def download_weights(
    repository: str, revision: str | None, filename: str, sha256: str
) -> dict[str, np.ndarray]:
    """Returns the tensors of a file on Hugging Face. Only the first call downloads it.

    Raises:
        ConnectionError: If the file is not cached and the download fails.
        ValueError: If the file's checksum is not `sha256`.
    """
    import huggingface_hub

    try:
        path = huggingface_hub.hf_hub_download(repository, filename, revision=revision)
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        cause = str(error.__cause__ or error).splitlines() or [type(error).__name__]
        raise ConnectionError(
            f"Could not download {repository} from Hugging Face: {cause[0]}"
        ) from error
    return read_weights(Path(path), sha256, recovery_hint="Delete it to download it again")


def read_weights(path: Path, sha256: str, recovery_hint: str) -> dict[str, np.ndarray]:
    """Returns a file's tensors, or raises with `recovery_hint` if its checksum is not `sha256`."""
    import safetensors.numpy

    content = path.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    if digest != sha256:
        raise ValueError(
            f"{path.resolve()} is damaged: its SHA-256 checksum should be {sha256}. "
            f"{recovery_hint}. Received: {digest}"
        )
    return safetensors.numpy.load(content)
