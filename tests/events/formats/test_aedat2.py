"""AEDAT 2 files, with addresses encoded as jAER's chip classes and v2e's writer define them."""

import struct

import numpy as np
import pytest

from wf_keras import events
from wf_keras.events.formats import records

V2E_HEADER = "# This is a raw AE data file created by AEDat2Output in v2e (see its repository)\r\n"
V2E_NOISE_HEADER = "# noise events are labeled as addressed external input events\r\n"


def encode_davis(x, y, on, height, width):
    return (height - 1 - y) << 22 | (width - 1 - x) << 12 | on << 11


def encode_davis208(x, y, on, height, width):
    return encode_davis(x, y, not on, height, width)


def encode_dvxplorer(x, y, on, height, width):
    return y << 22 | x << 12 | on << 11


def encode_dvs128(x, y, on, height, width):
    return (127 - y) << 8 | (127 - x) << 1 | (not on)


def encode_dvs640(x, y, on, height, width):
    return (479 - y) << 11 | (639 - x) << 1 | on


def encode_dvs1280(x, y, on, height, width):
    return (719 - y) << 12 | (1279 - x) << 1 | on


def encode_imx636(x, y, on, height, width):
    return on << 22 | y << 11 | x


def encode_nrv(x, y, on, height, width):
    return on << 20 | y << 10 | x


CHIPS = {
    "CDAVIS": (encode_davis, (240, 320)),
    "DAVIS240A": (encode_davis, (180, 240)),
    "DAVIS240C": (encode_davis, (180, 240)),
    "DAViS240": (encode_davis, (180, 240)),
    "DVS128": (encode_dvs128, (128, 128)),
    "DVS1280x720SD": (encode_dvs1280, (720, 1280)),
    "DVS240": (encode_davis, (180, 240)),
    "DVS640": (encode_dvs640, (480, 640)),
    "DVXplorer": (encode_dvxplorer, (480, 640)),
    "Davis128": (encode_davis, (128, 128)),
    "Davis208PixelParade": (encode_davis208, (192, 208)),
    "Davis208PixelParadeColor": (encode_davis, (192, 208)),
    "Davis346B": (encode_davis, (260, 346)),
    "Davis346blue": (encode_davis, (260, 346)),
    "Davis346cBSI": (encode_davis, (260, 346)),
    "Davis346redColor": (encode_davis, (260, 346)),
    "Davis640": (encode_davis, (480, 640)),
    "NRVS5KRC1S": (encode_nrv, (720, 960)),
    "PropheseeIMX636HD": (encode_imx636, (720, 1280)),
    "SBret10": (encode_davis, (180, 240)),
    "SciDVS": (encode_davis, (126, 112)),
    "Tmpdiff128": (encode_dvs128, (128, 128)),
}
V2E_ENCODERS = {(180, 240): encode_davis, (260, 346): encode_davis, (480, 640): encode_dvs640}


@pytest.fixture
def write_file(tmp_path):
    def write(header, source, encode, size, flag=0, extra_addresses=()):
        """Sets `flag` in every second address, and appends `extra_addresses`."""
        data = bytearray(f"#!AER-DAT2.0\r\n{header}".encode())
        for index, (x, y, t, p) in enumerate(source.tolist()):
            data += struct.pack(">II", encode(x, y, p > 0, *size) | flag * (index % 2), t)
        for address in extra_addresses:
            data += struct.pack(">II", address, source["t"][-1])
        (tmp_path / "a.aedat").write_bytes(data)
        return tmp_path / "a.aedat"

    return write


def assert_recording(recording, expected_events, expected_size):
    np.testing.assert_array_equal(recording.events, expected_events)
    assert (recording.height, recording.width, recording.size_inferred) == (*expected_size, False)


@pytest.mark.parametrize("chip", CHIPS)
def test_jaer_chip_round_trip(make_events, write_file, chip):
    encode, size = CHIPS[chip]
    source = make_events(3000, *size)
    path = write_file(f"# AEChip: some.package.{chip}\r\n", source, encode, size)
    assert_recording(events.read(path), source, size)


@pytest.mark.parametrize(
    ("chip", "trigger"), [("DVS128", 1 << 15), ("DVXplorer", 1 << 10), ("Davis640", 1 << 10 | 3)]
)
def test_triggers_and_imu_samples_are_skipped(make_events, write_file, chip, trigger):
    encode, size = CHIPS[chip]
    source, non_events = make_events(9, *size), [trigger, 1 << 31 | 12345]
    path = write_file(f"# AEChip: {chip}\r\n", source, encode, size, extra_addresses=non_events)
    assert_recording(events.read(path), source, size)


@pytest.mark.parametrize("sensor", [None, (180, 240)])
@pytest.mark.parametrize(
    "chip", ["DVS320", "DVS128StereoPair", "Davis240CStereoPair", "MultiDAVIS346BCameraChip"]
)
def test_unknown_chip_raises_with_its_name(make_events, write_file, chip, sensor):
    path = write_file(f"# AEChip: jaer.{chip}\r\n", make_events(9), encode_davis, (180, 240))
    with pytest.raises(ValueError, match=rf"a\.aedat.*not supported.*{chip}"):
        events.read(path, sensor=sensor)


def test_unnamed_dvs128_is_detected(make_events, write_file):
    source = make_events(50, 128, 128)
    path = write_file("", source, encode_dvs128, (128, 128), extra_addresses=[1 << 15])
    assert_recording(events.read(path), source, (128, 128))


def test_unnamed_davis_requires_sensor(make_events, write_file):
    source = make_events(50)
    path = write_file("", source, encode_davis, (180, 240))
    with pytest.raises(ValueError, match="--sensor"):
        events.read(path)
    assert_recording(events.read(path, sensor=(180, 240)), source, (180, 240))


def test_unnamed_chip_with_other_layout_raises(make_events, write_file):
    path = write_file("", make_events(50, 480, 640), encode_dvs640, (480, 640))
    with pytest.raises(ValueError, match="no AEChip line"):
        events.read(path, sensor=(480, 640))


@pytest.mark.parametrize("size", V2E_ENCODERS)
def test_v2e_size_is_inferred(make_events, write_file, size):
    source = make_events(3000, *size)
    path = write_file(V2E_HEADER, source, V2E_ENCODERS[size], size)
    assert_recording(events.read(path), source, size)
    assert_recording(events.read(path, sensor=size), source, size)


def test_v2e_640_bottom_rows_are_not_decoded_as_dvs128(make_events, write_file):
    source = make_events(50, 20, 640)
    source["y"] += 460
    path = write_file(V2E_HEADER, source, encode_dvs640, (480, 640))
    assert_recording(events.read(path), source, (480, 640))


def test_v2e_size_inference_reads_past_first_chunk(make_events, write_file, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_EVENTS", 10)
    source = make_events(50)
    source["x"] += 106
    source["y"] += 80
    source[["x", "y"]][0], source[["x", "y"]][-1] = (106, 80), (0, 0)
    path = write_file(V2E_HEADER, source, encode_davis, (260, 346))
    assert_recording(events.read(path), source, (260, 346))


@pytest.mark.parametrize("size", [(180, 240), (260, 346)])
def test_v2e_ambiguous_size_requires_sensor(make_events, write_file, size):
    source = make_events(50, 20, 20)
    source["x"] += 150
    source["y"] += 150
    path = write_file(V2E_HEADER, source, encode_davis, size)
    with pytest.raises(ValueError, match=r"v2e.*240x180 and 346x260.*--sensor"):
        events.read(path)
    assert_recording(events.read(path, sensor=size), source, size)


def test_v2e_events_labeled_as_noise_are_kept(make_events, write_file):
    source = make_events(50, 260, 346)
    path = write_file(V2E_HEADER + V2E_NOISE_HEADER, source, encode_davis, (260, 346), 1 << 10)
    assert_recording(events.read(path), source, (260, 346))


def test_v2e_640_with_noise_labels_raises(make_events, write_file):
    source = make_events(50, 480, 640)
    path = write_file(V2E_HEADER + V2E_NOISE_HEADER, source, encode_dvs640, (480, 640), 1 << 10)
    with pytest.raises(ValueError, match="label_signal_noise overwrites a bit of x"):
        events.read(path)
