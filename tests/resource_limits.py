"""Operating system limits that make a write fail as it does on a full disk."""

import contextlib
import resource


@contextlib.contextmanager
def limit_file_size(byte_count):
    """Makes a write beyond `byte_count` bytes of any file fail with EFBIG."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
