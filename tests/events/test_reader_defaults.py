import pytest

from wf_keras import events

pytestmark = pytest.mark.filterwarnings("error")
DEFAULTS = {"sensor": [200, 300], "columns": "t,y,x,p", "time_unit": "ms"}


@pytest.mark.parametrize("name", ["events.csv", "events.npy"])
def test_defaults_apply_to_unlabeled_file(make_events, write_events, read_and_stream, name):
    source = make_events(200)
    path = write_events(source, name, "tyxp", t=source["t"] / 1000)
    recording = read_and_stream(path, defaults=DEFAULTS)
    assert recording.events.tolist() == source.tolist()
    assert (recording.height, recording.width, recording.size_inferred) == (200, 300, False)


def test_file_and_arguments_override_defaults(make_events, write_events, read_and_stream):
    source = make_events(200)
    labeled = write_events(source, "labeled.csv", header="250 190\nt [us],x,y,p\n")
    arguments = {"sensor": (190, 250), "columns": "t,x,y,p", "time_unit": "us"}
    for path, options in [(labeled, {}), (write_events(source), arguments)]:
        recording = read_and_stream(path, defaults=DEFAULTS, **options)
        assert recording.events.tolist() == source.tolist()
        assert (recording.height, recording.width) == (190, 250)


def test_binary_format_ignores_default_columns_and_unit(tmp_path, read_and_stream):
    (tmp_path / "a.bin").write_bytes(bytes([3, 4, 0x80, 0, 9]))
    recording = read_and_stream(tmp_path / "a.bin", defaults=DEFAULTS)
    assert (recording.events.tolist(), recording.width) == ([(3, 4, 9, 1)], 300)


def test_default_sensor_is_ignored_for_larger_camera(make_events, write_events, read_and_stream):
    recording = read_and_stream(write_events(make_events(200)), defaults={"sensor": (34, 34)})
    assert len(recording.events) == 200
    assert (recording.height, recording.width, recording.size_inferred) == (180, 240, True)


@pytest.mark.parametrize(
    ("columns", "default"),
    [("tyxp", "_,t,y,x,p"), ("_tyxp", "_,t,y,x,p"), ("xytp", "t,y,x,p"), ("xypt", "_,t,y,x,p")],
)
def test_default_columns_apply_where_values_allow(make_events, write_events, columns, default):
    source = make_events(200, start=50_000)
    recording = events.read(write_events(source, columns=columns), defaults={"columns": default})
    assert recording.events.tolist() == source.tolist()


def test_default_columns_do_not_guess_at_extra_columns(make_events, write_events):
    with pytest.raises(ValueError, match="5 columns, and no names"):
        events.read(write_events(make_events(9), columns="_tyxp"), defaults=DEFAULTS)


def test_default_unit_is_ignored_for_epoch_microseconds(make_events, write_events):
    source = make_events(9, start=1_589_163_147_368_868)
    recording = events.read(write_events(source), defaults={"time_unit": "ms"})
    assert recording.events.tolist() == source.tolist()


@pytest.mark.parametrize("defaults", [{"size": (3, 4)}, {"sensor": [0, 4]}, {"time_unit": "h"}])
def test_invalid_defaults_are_rejected(defaults):
    with pytest.raises(ValueError, match="Received: "):
        events.read("a.txt", defaults=defaults)
