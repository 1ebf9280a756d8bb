"""Escaping for file names and labels that are printed to a terminal."""

import re

# C0 and C1 controls, line and paragraph separators, and bidirectional overrides.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str, *, keep_newlines: bool = False) -> str:
    """Replaces each control character with its Python escape sequence, such as `\\x1b`."""
    if keep_newlines:
        return "\n".join(map(escape_control_characters, text.split("\n")))
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
