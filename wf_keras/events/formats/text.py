"""Text and CSV with one event a line, parsed by Arrow."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wf_keras.events.formats import cameras, tables, text_layout
from wf_keras.events.formats.decoder import Decoder, Hints
from wf_keras.events.formats.text_layout import Layout
from wf_keras.events.formats.text_writers import detect_writer_convention
from wf_keras.events.recording import Columns, signs

_BLOCK_BYTES = 2**21
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTED_COMMA = re.compile(r'"(\d+(?:,\d+)+)",|,"(\d+(?:,\d+)+)"')
_SAMPLED_LINE_COUNT = 1000
# "Timestamps are in ms", but not "exposure time in ms: 5".
_UNIT_COMMENT = re.compile(
    r"(?i)\b(?:t|times?|timestamps?)[\W_]+(?:(?:is|are|in|units?)\W+)*(\w+)\D*$"
)


def open_text(path: Path, hints: Hints) -> Decoder:
    layout = text_layout.detect_layout(path)
    text_layout.check_header(layout)
    header = "\n".join(layout.header)
    names = []
    if writer := detect_writer_convention(header):
        # Only a default, so that the values can overrule a legend that misstates the order.
        hints = hints._replace(
            default_columns=writer.columns, time_unit=hints.time_unit or writer.time_unit
        )
    else:
        names = text_layout.find_column_names(layout)
    named_units = filter(None, map(tables.named_unit, names))
    comments = filter(None, map(_UNIT_COMMENT.search, layout.header))
    commented_units = filter(None, (tables.named_unit(match[1]) for match in comments))
    if not hints.time_unit:
        if not (unit := next(named_units, None)):
            unit = next(commented_units, None)
            hints = hints._replace(time_unit=unit)
        _check_digit_grouping(path, layout, unit or hints.default_time_unit)

    def decode() -> Iterator[Columns]:
        for chunk in tables.decode_table(path, names, _parse_blocks(path, layout), hints):
            is_inverted = writer and writer.is_polarity_inverted
            yield chunk._replace(p=-signs(chunk.p)) if is_inverted else chunk

    sizes = filter(None, map(text_layout.parse_size_line, layout.header))
    return Decoder(
        decode,
        next(sizes, None) or cameras.stated_size(header),
        about_events=path.stat().st_size // len("1 2 3 1\n"),
        y_upwards=bool(writer and writer.y_upwards),
    )


def has_event_line(path: Path) -> bool:
    """Tells text that starts like a recording from notes, and from a file with nothing in it."""
    try:
        return bool(text_layout.detect_layout(path).numeric)
    except ValueError:
        return False


def _check_digit_grouping(path: Path, layout: Layout, unit: str | None) -> None:
    """Raises `ValueError` if a spreadsheet may have written three thousand as 3.000 or 3,000."""
    with layout.open_file(path) as file:
        rows = itertools.islice(file, len(layout.header), None)
        text = "".join(itertools.islice(rows, _SAMPLED_LINE_COUNT))
    if layout.separator == "," and '"' in text and (match := _QUOTED_COMMA.search(text)):
        raise ValueError(
            "Its numbers contain commas, which also separate its columns. Save it with decimal "
            f"points and no thousands separators. Received: {match[1] or match[2]}"
        )
    # Microseconds and nanoseconds rarely have fractions. Semicolons imply a decimal comma.
    marks = ".," if unit in ("us", "ns") else "." if not unit and layout.separator == ";" else ""
    for mark in map(re.escape, filter(text.__contains__, marks.replace(layout.separator, ""))):
        is_decimal = re.search(rf"(?:\b0|\d{{4}}){mark}|{mark}(?!\d{{3}}\b)", text)
        if not is_decimal and (number := re.search(rf"\d+{mark}\d+", text)):
            raise ValueError(
                "Its numbers may have thousands separators. If so, save it without them; if they "
                f"are decimal, give time_unit or --time-unit. Received: {number[0]}"
            )


def _read_blocks(path: Path, layout: Layout) -> Iterator[bytes]:
    """Yields the lines after the header, in blocks of an ASCII-compatible encoding."""
    remainder, header_line_count = b"", len(layout.header)
    # As bytes, because decoding takes a third as long as parsing.
    with path.open("rb") as file:
        pieces = iter(lambda: file.read(_BLOCK_BYTES), b"")
        if layout.encoding.startswith("utf-16"):
            pieces = map(str.encode, codecs.iterdecode(pieces, layout.encoding, "replace"))
        for piece, next_piece in itertools.pairwise(itertools.chain(pieces, [b""])):
            block, remainder = remainder + piece, b""
            if next_piece:
                # A final CR may be the first half of CRLF.
                end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
                if end or len(block) < text_layout.MAX_LINE_LENGTH:
                    block, remainder = block[:end], block[end:]
            offset = 0
            for line in itertools.islice(_LINE.finditer(block), header_line_count):
                offset, header_line_count = line.end(), header_line_count - 1
            if offset < len(block):
                yield block[offset:]


def _parse_blocks(path: Path, layout: Layout) -> Iterator[list[np.ndarray]]:
    for index, block in enumerate(_read_blocks(path, layout)):
        # Normalizing is ten times slower than parsing, and few files need it.
        if columns := _parse_block(block, layout):
            yield columns
        elif normalized := _normalize_block(block, layout):
            if not (columns := _parse_block(normalized, layout)):
                previous_blocks = itertools.islice(_read_blocks(path, layout), index)
                line_count = len(layout.header) + sum(len(b.splitlines()) for b in previous_blocks)
                for line_number, line in enumerate(_decode_rows(block, layout), line_count + 1):
                    layout.check_row(line, line_number)
                raise ValueError(
                    "It mixes decimal points with commas, or numbers with words, in a column."
                )
            yield columns


def _decode_rows(block: bytes, layout: Layout) -> list[str]:
    """Returns a block's lines. Where two files were joined, the second header becomes blank."""
    encoding = "utf-8" if layout.encoding.startswith("utf") else layout.encoding
    lines = re.split(r"\r\n?|\n", block.decode(encoding, "replace").replace("\ufeff", ""))
    header = set(layout.header)
    return ["" if line in header else line for line in lines]


def _normalize_block(block: bytes, layout: Layout) -> bytes:
    """Drops comments, padding, empty rows and repeated headers."""
    rows = (
        text_layout.split_fields(line, layout.separator) for line in _decode_rows(block, layout)
    )
    return "".join(layout.separator.join(row) + "\n" for row in rows if row).encode()


def _parse_block(block: bytes, layout: Layout) -> list[np.ndarray] | None:
    """The columns of a block of lines, or None unless every line is like the first event's."""
    import pyarrow as pa
    from pyarrow import csv

    # Arrow's threads can hang the interpreter's exit if they release a buffer that Python owns.
    buffer = pa.BufferOutputStream()
    buffer.write(block)
    try:
        table = csv.read_csv(
            buffer.getvalue(),
            csv.ReadOptions(column_names=map(str, range(len(layout.numeric))), block_size=2**18),
            csv.ParseOptions(delimiter=layout.separator),
            csv.ConvertOptions(
                null_values=[],
                true_values=text_layout.TRUE_VALUES,
                false_values=text_layout.FALSE_VALUES,
                decimal_point="," if layout.separator != "," and b"," in block else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.to_numpy() for column in table.columns]
    pairs = zip(columns, layout.numeric, strict=True)
    return columns if all(c.dtype.kind in "biuf" for c, numeric in pairs if numeric) else None
