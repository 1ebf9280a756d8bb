import unicodedata
import warnings

import pytest

from wf_keras.datasets import Example, read_examples

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PLAIN = """path,label,split,group,start,end
clips/a 1.mp4,café,train,7,0.5,62.25
clips/b.mp4,wave,test,Zoë,,
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return read_examples(tmp_path / "data.csv", **options)

    return read


@pytest.fixture
def expected(tmp_path):
    return [
        Example(tmp_path / "clips/a 1.mp4", ("café",), "train", "7", 0.5, 62.25),
        Example(tmp_path / "clips/b.mp4", ("wave",), "test", "Zoë"),
    ]


SPELLINGS = {
    "plain": PLAIN,
    "crlf and blank rows": PLAIN.replace("\n", "\r\n,,,,,\r\n\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "semicolons": PLAIN.replace(",", ";").replace("0.5", "0,5").replace("62.25", "62,25"),
    "tabs": PLAIN.replace(",", "\t"),
    "stated separator": "sep=;\n" + PLAIN.replace(",", ";"),
    "title": "Clips, March\n\n" + PLAIN,
    "padding": PLAIN.replace(",", " , "),
    "header": "File Name,Class,Subset,Group ID,Start (s),End_Time" + PLAIN[PLAIN.index("\n") :],
    "extra columns": "".join(f"x,{line},y,,\n" for line in PLAIN.splitlines()),
    "short row": PLAIN.replace("Zoë,,", "Zoë"),
    "backslashes": PLAIN.replace("clips/", ".\\clips\\"),
    "clock times": PLAIN.replace("0.5", "0:00.5").replace("62.25", "0:01:02.25"),
    "from pandas and R": PLAIN.replace(",7,", ",7.0,").replace("Zoë,,", "Zoë,NA,nan"),
    "split names": PLAIN.replace("train", "Training").replace("test", "TEST"),
    "decomposed": unicodedata.normalize("NFD", PLAIN),
    "total row": PLAIN + "Total,2,,,0.5,62.25\n",
    "units row": PLAIN.replace("end\n", "end\n,-,,,s,s\n"),
    "markdown fence": f"```csv\n{PLAIN}```\n",
    "full-width": PLAIN.replace("train", "ｔｒａｉｎ").replace("0.5", "０．５"),
    "joined twice": PLAIN + PLAIN,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_examples(read, expected, spelling):
    examples = read(SPELLINGS[spelling])
    assert list(examples) == expected
    assert (examples.kind, examples.labels, examples.multi_label) == ("video", ("café", "wave"), 0)


def test_encodings(read, expected):
    assert list(read(PLAIN, "utf-8-sig")) == list(read(PLAIN, "utf-16")) == expected
    assert list(read(PLAIN, "cp1252")) == expected


def test_paths_from_another_system_find_their_files(read, tmp_path):
    file = tmp_path / "Clips" / unicodedata.normalize("NFD", "été.MP4")
    file.parent.mkdir()
    file.touch()
    assert read("path,label\nclips\\été.mp4,a")[0].path.samefile(file)


def test_paths_may_start_from_the_working_folder(read, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "a.bin").touch()
    monkeypatch.chdir(tmp_path / "work")
    examples = read("a.bin,1\nb.bin,2")
    assert (examples.kind, [e.path.exists() for e in examples]) == ("events", [True, False])


def test_numbers_are_labels_in_numeric_order(read):
    examples = read("path;label\na.jpg;10\nb.jpg;2,0\nc.jpg;2.0\nd.jpg;2")
    assert (examples.kind, examples.labels) == ("photo", ("2", "10"))
    assert examples.targets().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "path,labels\na.mp4,run; talk\nb.mp4,talk\nc.mp4,",
        "path,labels\na.mp4,run|talk\nb.mp4,talk\nc.mp4,",
        'path,labels\na.mp4,"run, talk"\nb.mp4,talk\nc.mp4,',
        'path,labels\na.mp4,"[run, talk]"\nb.mp4,[talk]\nc.mp4,[]',
        "path,labels\na.mp4,['run' 'talk']\nb.mp4,['talk']\nc.mp4,[]",
        "path,labels\na.mp4,\"['run', 'talk']\"\nb.mp4,['talk']\nc.mp4,[]",
        "path,label 1,label 2\na.mp4,run,talk\nb.mp4,,talk\nc.mp4,,",
        "path,label,label2\na.mp4,run,talk\nb.mp4,talk,\nc.mp4,,",
        "path,label1,label2\na.mp4,run,talk\nb.mp4,talk,NA\nc.mp4,,NA",
        "path,label\na.mp4,run\nb.mp4,talk\na.mp4,talk\nc.mp4,",
    ],
)
def test_several_labels(read, text):
    assert read(text).targets().tolist() == [[1, 1], [0, 1], [0, 0]]


def test_a_comma_in_doubt_is_announced(read):
    with pytest.warns(UserWarning, match="'crane, bird' is read as one label"):
        assert read('path,label\na.jpg,"crane, bird"\nb.jpg,dog').labels == ("crane, bird", "dog")
    with pytest.warns(UserWarning, match="'Li, An' is read as one label"):
        assert read('path,label\na.jpg,"Li, An"\nb.jpg,Li').labels == ("Li", "Li, An")
    assert read("path;label\na.jpg;['Li, An']\nb.jpg;['Li, Bo']").labels == ("Li, An", "Li, Bo")


def test_split_columns_are_named_and_never_guessed(read):
    text = "path,label,source_group,split1,split2\na.mp4,x,3,test,train"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert (read(text)[0].split, read(text)[0].group) == (None, None)
    assert "split1, split2. To use one as the split, name it with split_column" in str(caught[0])
    [example] = read(text, split_column="Split1", group_column="source_group")
    assert (example.split, example.group) == ("test", "3")
    with pytest.raises(ValueError, match="no column 'split3'"):
        read(text, split_column="split3", group_column="source_group")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path,label\n", "no rows"),
        ("PK\3\4\0\0", "Save a workbook as CSV"),
        ("path,what\na.mp4,x", "--label-column. Received: path, what"),
        ("path,label,split,Split\na.mp4,x,,", "several columns for the split"),
        ("path,category,action\na.mp4,x,y", "--label-column. Received: category, action"),
        ("path,label\na.mp4,x,y", "Row 2 .* more cells"),
        ('path,label\na.mp4,"x\nb.mp4,y\nc.mp4,z', "Row 2 .* quote"),
        ("path,label\na.mp4,x\n\nb.mp4,\n,y", "Row 4: It has no label.*\n.*Row 5: It has no path"),
        ("path,label,split\na.mp4,x,1", "Row 2: The split .* '1'"),
        ("path,label,start,end\na.mp4,x,5,3", "Row 2: The end must come after"),
        ("path,label,start\na.mp4,x,-1", "Row 2: A time .* '-1'"),
        ("path,label,start\na.mp4,x,1:75", "Row 2: A time .* '1:75'"),
        ("path;label;start\na.mp4;x;1.234", "Row 2: '.' may be a decimal mark"),
        ("path,label,split\na.mp4,x,train\na.mp4,x,test", "Row 3: .* row 2, with another split"),
        ("path,label\na.mp4,x\nb.aedat4,y", "row 2 has videos, row 3 has event"),
    ],
)
def test_a_mistake_names_its_cause_and_row(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_other_cells_settle_a_decimal_mark(read):
    assert [e.start for e in read("path;label;start\na.mp4;x;1.234\nb.mp4;x;2.5")] == [1.234, 2.5]
    assert read("path;label;start\na.mp4;x;1.234,5")[0].start == 1234.5


def test_labels_that_differ_in_case_are_announced(read):
    with pytest.warns(UserWarning, match="'Run' and 'run'"):
        read("path,label\na.mp4,run\nb.mp4,Run")


def test_jhmdb(real_data):
    manifest = real_data / "jhmdb" / "clips.csv"
    examples = read_examples(manifest, split_column="split1", group_column="source_group")
    assert [len(examples.split("train")), len(examples.split("test"))] == [660, 268]
    assert len(examples.labels) == 21
    assert all(example.path.is_file() for example in examples)


def test_a_duration_in_place_of_an_end_is_warned_of(read):
    with pytest.warns(UserWarning, match="not used: duration.*'end'"):
        read("path,label,start,duration\na.mp4,run,3,2")
    read("path,label,duration\na.mp4,run,2")


def format_labels(cells, separator=","):
    rows = (f'{index}.mp4{separator}"{cell}"' for index, cell in enumerate(cells))
    return "\n".join([f"path{separator}label", *rows])


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    "cells",
    [
        ["[unknown]", "unknown", "wave"],
        ["[noise]", "[music]"],
        ["[laughs] hello", "[a] and [b]", "[1]"],
        ["1,000", "2,000", "1", "10,000 m", "1,000,000"],
        ["1.000", "2.000", "1"],
        ["1.0", "1.00", "1"],
        ["0.5", "1.0", "1.1", "1.10"],
        ["007", "7", "1e3", "none", "NA"],
    ],
)
def test_labels_are_kept_as_written(read, cells, separator):
    assert [e.labels for e in read(format_labels(cells, separator))] == [(c,) for c in cells]


def test_decimal_commas_are_not_lists(read):
    assert read(format_labels(["0,5", "1,5", "5"], ";")).labels == ("0,5", "1,5", "5")


@pytest.mark.parametrize("cells", [["101,205", "205", "101"], ["[101 205]", "[205]", "[101]"]])
def test_class_numbers_can_be_listed(read, cells):
    assert read(format_labels(cells)).targets().tolist() == [[1, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize("line_break", ["\n", "\r\n", " \r"])
def test_a_line_break_in_a_label_is_a_space(read, line_break):
    examples = read(format_labels([f"high{line_break}five", "high five", "five"]))
    assert (examples.labels, examples.multi_label) == (("five", "high five"), False)


@pytest.mark.parametrize(("row_count", "conflict_count"), [(2, 1), (40, 1), (40, 3)])
def test_rare_conflicting_labels_are_errors(read, row_count, conflict_count):
    repeats = "".join(f"\n./{index}.mp4,walk" for index in range(conflict_count))
    with pytest.raises(ValueError, match=f"Row {row_count + 2}: .* row 2, .*'run;walk'"):
        read(format_labels(["run"] * row_count) + repeats)


@pytest.mark.parametrize(
    "text",
    [
        format_labels(["run"] * 6) + "\n0.mp4,talk\n1.mp4,talk",
        format_labels(["run"] * 40 + ["run;talk"]) + "\n0.mp4,talk",
    ],
)
def test_repeated_rows_add_labels_in_multi_label_data(read, text):
    examples = read(text)
    assert (examples.multi_label, examples[0].labels) == (True, ("run", "talk"))


def format_columns(**columns):
    columns = {"path": [f"{index}.mp4" for index in range(4)], "label": "xxyy", **columns}
    return "\n".join(",".join(row) for row in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    "name",
    [
        "subject",
        "Person ID",
        "participant_id",
        "Actor",
        "patientId",
        "user",
        "scene",
        "session",
        "source",
        "video_id",
        "source_group",
    ],
)
def test_a_substitute_column_is_the_group(read, name):
    assert [e.group for e in read(format_columns(**{name: "abab"}))] == [*"abab"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"subject": "abab", "group": "cddc"}, "cddc"),
        ({"session": "abab", "subject": "cddc"}, "cddc"),
        ({"subject": "aaaa", "scene": "cddc"}, "cddc"),
        ({"subject": "aabb", "session": "cddc"}, "cddc"),
        ({"subject": "abcd", "scene": "cddc"}, "cddc"),
        ({"subject": "abcd"}, "abcd"),
        ({"video_id": "abcd"}, [None] * 4),
        ({"subject": [""] * 4}, [None] * 4),
        ({"source": "abab", "split": ["train", "train", "test", "test"]}, [None] * 4),
        ({"group": ["Ben", "ben", "NA", "Nan"]}, ["Ben", "Ben", None, "Nan"]),
        ({"group": ["1.1", "1.10", "1.0", "01"]}, ["1.1", "1.10", "1.0", "01"]),
    ],
)
def test_group_column_selection(read, columns, expected):
    assert [example.group for example in read(format_columns(**columns))] == [*expected]


def test_an_empty_group_column_name_disables_groups(read):
    text = format_columns(subject="abab", group="cdcd")
    assert {example.group for example in read(text, group_column="")} == {None}


def test_repeated_rows_may_differ_in_the_case_of_their_group(read):
    assert [e.group for e in read("path,label,group\na.mp4,x,Ben\na.mp4,x,ben")] == ["Ben"]


def test_held_out_split_values(read):
    examples = read(format_columns(split=["Training set", "eval", "Hold-out", ""]))
    assert [example.split for example in examples] == ["train", "validation", "test", None]
