import io
import zipfile

import pytest

from wf_keras.utils.text_decoding import decode_text, detect_encoding

WESTERN_WORDS = ["plain", "café", "t [µs]", "°", "€", "ÅÄÖ", "it’s", "Größe", "“x”", "½", "à côté"]
TEMPLATES = ["{}", "path,label\r\na.mp4,{}\r\n", "{0}.mp4;{0}\n", "{},x,y,p\n1,2,3,1\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decode_text_round_trips_short_western_text(encoding):
    for text in (template.format(word) for template in TEMPLATES for word in WESTERN_WORDS):
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["", "猫", "a.mp4,собака\n", "μs", "🙂"])
def test_decode_text_removes_byte_order_mark(encoding, text):
    assert decode_text(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_decode_text_examines_the_whole_input(encoding):
    text = "a.mp4,walk\n" * 30_000 + "b.mp4,café\n"
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["a.mp4,\x1b[31mred\x07\n", "a.mp4,café\r\n\x1a"])
def test_decode_text_preserves_control_characters(encoding, text):
    assert decode_text(text.encode(encoding)) == text


def test_decode_text_accepts_empty_input():
    assert decode_text(b"") == ""


def test_detect_encoding_accepts_prefix_that_ends_inside_a_character():
    assert detect_encoding("t [µs] é".encode()[:-1]) == "utf-8"


def test_decode_text_rejects_workbook():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match="not UTF-8, UTF-16 or Windows-1252"):
        decode_text(buffer.getvalue())
