import itertools

import numpy as np
import pytest

from wf_keras import events

pytestmark = pytest.mark.filterwarnings("error")
EXPECTED = [(96, 133, 3811, -1), (127, 171, 3820, 1)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **settings):
        (tmp_path / "events.CSV").write_bytes(text.encode())
        return events.read(tmp_path / "events.CSV", **settings)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "0.003811000 96 133 0\n0.003820001 127 171 1",
        "0.003820 127 171 +1\r0.003811 96 133 -1\r",
        "96,133,0,3811\r\n127,171,1,3820\r\n",
        "\ufeffy,x,polarity,timestamp\n133,96,False,3811\n171,127,True,3820\n",
        "My recording\n\nTime [ms];X;Y;Pol\n3,811;96;133;OFF\n;;;\n3,82;127;171;ON\n",
        "# timestamp (ns) y x p\n 3811000  133  96 0\n\n# 1 2 3 4\n 3820001\t171 127 1 # last\n",
        "# Timestamps are in milliseconds\n3.811 96 133 0\n3.820 127 171 1\n",
        "# exposure time in ms: 5\n3811 96 133 0\n3820 127 171 1\n",
        "% each line is y x t p\n133 96 3811 0\n171 127 3820 1\n",
        "\tt\tx\ty\tp\n0\t3811\t96\t133\t0\n1\t3820\t127\t171\t1\n",
        '"t","x","y","p","note"\n"3811","96","133","0","a"\n"3820","127","171","1","b"\n',
        "t, x, y, p,\n3811, 96, 133, 0,\nt, x, y, p,\n3820, 127, 171, 1,\n",
        "clock,y,x,sign\n3811,133,96,0\n3820,171,127,1\n",
        "3.811e+03 9.6e+01 1.33e+02 0.0e+00\n3.82e+03 1.27e+02 1.71e+02 1.0e+00\n",
    ],
)
def test_ordinary_spellings(read, text):
    assert read(text).events.tolist() == EXPECTED


@pytest.mark.parametrize(
    "time", ["1589163147.368868", "1589163147368868", "1589163147368868123", "1589163147368868.0"]
)
def test_times_since_1970_keep_every_microsecond(read, time):
    assert read(f"{time} 5 6 1\n").events.tolist() == [(5, 6, 1589163147368868, 1)]


@pytest.mark.parametrize("order", list(itertools.permutations("xytp")))
def test_any_column_order(read, make_events, order):
    source = make_events(120, gap=3)
    lines = "".join(",".join(str(event[name]) for name in order) + "\n" for event in source)
    assert read(",".join(order) + "\n" + lines).events.tolist() == source.tolist()
    assert read(lines, columns=order).events.tolist() == source.tolist()
    if order.index("x") < order.index("y"):
        assert read(lines).events.tolist() == source.tolist()
    else:
        with pytest.warns(UserWarning, match="taller than wide.*--columns"):
            read(lines)


@pytest.mark.parametrize("header", ["240 180", "# width: 240\n# height: 180", "%geometry:240,180"])
def test_size_in_the_header(read, header):
    recording = read(f"{header}\n0.5 3 4 1\n")
    assert (recording.height, recording.width, recording.size_inferred) == (180, 240, False)


@pytest.mark.parametrize("text", ["", "\n\n", "t,x,y,p\n", "# nothing happened\n240 180\n"])
def test_no_events(read, text):
    assert read(text).events.tolist() == []


@pytest.mark.parametrize(
    ("text", "question", "answer", "expected"),
    [
        ("5 6 7 1\n", "ambiguous.*--columns", {"columns": "x,y,t,p"}, (5, 6, 7, 1)),
        ("9 5 6 7 1\n", "5 columns.*--columns", {"columns": "_ t x y p"}, (6, 7, 5, 1)),
        ("t,x,y,p\n2.0,5,6,1\n", "ambiguous.*--time-unit", {"time_unit": "s"}, (5, 6, 2000000, 1)),
        ("t;x;y;p\n3.811;5;6;1\n", "thousands", {"time_unit": "ms"}, (5, 6, 3811, 1)),
        ("1589163147368 5 6 0\n", "--time-unit", {"time_unit": "ms"}, (5, 6, 1589163147368000, -1)),
    ],
)
def test_ambiguity_is_a_question(read, text, question, answer, expected):
    with pytest.raises(ValueError, match=rf"events\.CSV.*{question}"):
        read(text)
    assert read(text, **answer).events.tolist() == [expected]


def test_an_unlikely_unit_is_pointed_out(read, make_events):
    source = make_events(200)
    text = "".join(f"{t / 1000} {x} {y} {p}\n" for x, y, t, p in source.tolist())
    with pytest.warns(UserWarning, match=r"events\.CSV.*as seconds.*--time-unit"):
        read(text)
    assert read(text, time_unit="ms").events.tolist() == source.tolist()


@pytest.mark.parametrize("line", ["0.7 3", "0.7 3 oops 1", "0.7 3 4 1 5", "#N/A 3 4 1"])
def test_a_bad_line_is_named(read, line):
    with pytest.raises(ValueError, match=rf"events\.CSV\. Line 4 .*'{line}'"):
        read(f"t x y p\n0.5 3 4 1\n\n{line}\n")


def test_a_long_file_is_read_in_blocks(read, make_events):
    source = make_events(80_000, start=10**15)
    text = "".join(f"{t / 1e6:.9f} {x} {y} {p}\n" for x, y, t, p in source.tolist())
    np.testing.assert_array_equal(read(text).events, source)
    with pytest.raises(ValueError, match="Line 80001 is truncated"):
        read(text + "1000000001.5 7")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_end_between_lines(read, make_events, monkeypatch, ending):
    monkeypatch.setattr("wf_keras.events.formats.text._BLOCK_BYTES", 101)
    source = make_events(90)
    lines = ["\ufeff# Zürich", "t [µs],x,y,p", *(f"{t},{x},{y},{p}" for x, y, t, p in source)]
    lines.insert(40, "# 暂停")
    assert read(ending.join(lines)).events.tolist() == source.tolist()
    lines[70] = "7,7"
    with pytest.raises(ValueError, match="Line 71 is truncated"):
        read(ending.join(lines))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings(make_events, tmp_path, monkeypatch, encoding, ending):
    monkeypatch.setattr("wf_keras.events.formats.text._BLOCK_BYTES", 37)
    source, path = make_events(60), tmp_path / "a.csv"
    lines = ["Messung in Zürich", "t [µs],x,y,p", *(f"{t},{x},{y},{p}" for x, y, t, p in source)]
    lines.insert(30, "t [µs],x,y,p")
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    path.write_bytes((mark + ending.join(lines)).encode(encoding))
    assert events.read(path).events.tolist() == source.tolist()
    path.write_bytes((mark + ending.join([*lines, "7,7", ""])).encode(encoding))
    with pytest.raises(ValueError, match="Line 64 is truncated"):
        events.read(path)


@pytest.mark.parametrize("header", ["", "t,x,y,p\n", "My recording\n# t x y p\n"])
@pytest.mark.parametrize(
    "row",
    [
        "100,#REF!,#REF!,1",
        "100,5,#DIV/0!,1",
        "#N/A,#N/A,#N/A,#N/A",
        "100,NaN,NaN,1",
        "100,,,1",
        "100,5,6,",
        "100,5,6",
        "oops,5,6,1",
        "100,five,six,1",
        "100,5,6,1,9",
    ],
)
def test_damaged_first_row_is_reported(read, header, row):
    line_number = header.count("\n") + 1
    with pytest.raises(ValueError, match=rf"Line {line_number} is truncated or damaged.*'{row}'"):
        read(f"{header}{row}\n3811,96,133,0\n3820,127,171,1\n")


@pytest.mark.parametrize(
    "header", ["Recording 3 of 5", "Subject,3,,", "2", "2024 lab test", "0,1,2,3", "240,180,,"]
)
def test_title_with_numbers_is_skipped(read, header):
    assert read(f"{header}\n3811,96,133,0\n3820,127,171,1\n").events.tolist() == EXPECTED


def test_zero_filled_tail_is_reported(read):
    with pytest.raises(ValueError, match="Line 2 is truncated"):
        read("3811,96,133,0\n" + "\0" * 4096)


@pytest.mark.parametrize(
    "text",
    [
        "t [µs];x;y;p\n3.811;5;6;1\n",
        "t_ns\tx\ty\tp\n3,811\t5\t6\t1\n",
        't,x,y,p\n"3,811",5,6,1\n',
        'x,y,p,t\n5,6,1,"0,003811"\n',
    ],
)
def test_possible_thousands_separator_is_reported(read, text):
    with pytest.raises(ValueError, match=r"thousands separators.*Received: \d[.,]\d*811"):
        read(text)


def test_fractional_microseconds_are_accepted(read):
    assert read("t [µs],x,y,p\n3811.000,96,133,0\n3820.125,127,171,1\n").events.tolist() == EXPECTED
