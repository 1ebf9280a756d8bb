"""Decoding of text files in the encodings that editors and spreadsheets write."""

# Unrestricted detection is unreliable on short inputs.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
# chardet classifies a short text with one control character as binary. Only NUL should count.
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(1, 32)), b" " * 31)


def detect_encoding(data: bytes) -> str:
    """Returns the codec name for `data`, which may be a prefix that ends inside a character.

    Raises:
        ValueError: If `data` is binary.
    """
    import chardet

    result = chardet.detect(
        data.translate(_CONTROLS_TO_SPACES),
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    if result["encoding"] is None:
        raise ValueError(f"It is not UTF-8, UTF-16 or Windows-1252 text. Received: {data[:20]!r}")
    return result["encoding"]


def decode_text(data: bytes) -> str:
    """Decodes UTF-8, UTF-16 with a byte order mark, or Windows-1252, and removes the mark.

    Raises:
        ValueError: If `data` is binary.
    """
    return data.decode(detect_encoding(data), errors="replace")
