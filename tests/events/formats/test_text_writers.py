import pytest

from wf_keras import events

JAER_HEADER = """\
# jAER DAVIS/DVS camera text file output
# created Tue Jan 26 13:57:06 CET 2021
# source-file: (live input)
# dvs-events: One event per line:  {}
"""
V2E_HEADER = """\
#!events.txt
# This is a text DVS created by v2e (see https://github.com/SensorsINI/v2e)
# Format is time (float s), x, y, polarity (0=off, 1=on){}
# Creation time: System.currentTimeMillis() 1589163147368
"""


@pytest.mark.parametrize(
    ("legend", "rows"),
    [
        ("timestamp(float s) x y polarity(off/on=0/1)", "1.0E-5 3 0 1\n2.0E-5 4 9 0"),
        ("timestamp(us) x y polarity(0=off,1=on)", "10 3 0 1\n20 4 9 0"),
        ("timestamp(int32 us) x y polarity(off/on=-1/+1)", "10,3,0,1\n20,4,9,-1"),
        ("x,y,polarity(off/on=0/1),(flipped),timestamp(int32,us)", "3,0,0,10\n4,9,1,20"),
        (
            "timestamp(int32 us) x y polarity(off/on=0/1) special(1=special,0=normal)",
            "10 3 0 1 0\n20 4 9 0 1",
        ),
    ],
)
def test_jaer_export_is_flipped_vertically(tmp_path, read_and_stream, legend, rows):
    path = tmp_path / "jAER-events.txt"
    path.write_text(JAER_HEADER.format(legend) + rows)
    assert read_and_stream(path).events.tolist() == [(3, 9, 10, 1), (4, 0, 20, -1)]
    defaults = {"sensor": (180, 240), "columns": "t,y,x,p", "time_unit": "ms"}
    for options in ({"sensor": (180, 240)}, {"defaults": defaults}):
        recording = read_and_stream(path, **options)
        assert recording.events.tolist() == [(3, 179, 10, 1), (4, 170, 20, -1)]


@pytest.mark.parametrize(("legend", "label"), [("", ""), (", signal/noise (1/0)", " 1")])
def test_v2e_export_is_not_flipped(tmp_path, legend, label):
    (tmp_path / "a.txt").write_text(
        f"{V2E_HEADER.format(legend)}1.0 3 0 1{label}\n2.0 4 9 0{label}"
    )
    expected = [(3, 0, 1_000_000, 1), (4, 9, 2_000_000, -1)]
    assert events.read(tmp_path / "a.txt").events.tolist() == expected
