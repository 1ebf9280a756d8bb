import h5py
import numpy as np
import pytest

from wf_keras import events

EPOCH_US = 1_589_163_147_368_868


def write_columns(path, source, t):
    columns = {name: source[name] for name in "xyp"} | {"t": t}
    if path.suffix == ".npz":
        np.savez(path, **columns)
    else:
        with h5py.File(path, "w") as file:
            file.update(columns)
    return path


@pytest.mark.parametrize("name", ["a.txt", "a.npy", "a.npz", "a.h5"])
@pytest.mark.parametrize(
    ("unit", "convert"),
    [
        ("ms", lambda t: t // 1000),
        ("ms", lambda t: t // 1000 + 86_400_000),
        ("ms", lambda t: (t + EPOCH_US) // 1000),
        ("ms", lambda t: t / 1000),
        ("ns", lambda t: t * 1000),
        ("ns", lambda t: t * 1000 + 2 * 10**14 + 137),
        ("ns", lambda t: t * 1000 + t % 997),
    ],
)
def test_unlabeled_unit_is_requested(digit_events, write_events, tmp_path, name, unit, convert):
    t = convert(digit_events["t"])
    if name.endswith((".npz", ".h5")):
        path = write_columns(tmp_path / name, digit_events, t)
    else:
        path = write_events(digit_events, name, t=t)
    with pytest.raises(ValueError, match=r"unit of its times is ambiguous.*--time-unit"):
        events.read(path)
    duration = np.ptp(events.read(path, time_unit=unit).events["t"])
    assert duration == pytest.approx(np.ptp(digit_events["t"]), abs=1000)


@pytest.mark.filterwarnings("ignore:.*slow for an event camera")
@pytest.mark.parametrize("start", [0, 913_716_224, 2 * 10**9, EPOCH_US])
@pytest.mark.parametrize(
    ("event_count", "gap"), [(3, 5), (150, 2), (30_000, 1), (500, 200_000), (30_000, 5000)]
)
def test_microseconds_need_no_option(make_events, write_events, start, event_count, gap):
    source = make_events(event_count, start=start + 3000, gap=gap)
    assert events.read(write_events(source, "a.npy")).events.tobytes() == source.tobytes()


def test_pause_between_dense_bursts_needs_no_option(make_events, write_events):
    source = make_events(400, start=3000, gap=2)
    source["t"][200:] += 10**7
    assert events.read(write_events(source)).events.tolist() == source.tolist()


def test_microseconds_of_millisecond_clock_need_no_option(digit_events, write_events):
    source = np.tile(digit_events, 20)
    source["t"] += np.repeat(np.arange(20) * 400_000, len(digit_events))
    source["t"] -= source["t"] % 1000
    assert events.read(write_events(source, "a.npy")).events.tobytes() == source.tobytes()


def test_real_recordings_are_microseconds_and_not_milliseconds(real_data, write_events):
    for path in sorted((real_data / "event_files").iterdir()):
        if len(source := events.read(path).events[:50_000]) and path.suffix != ".es":
            options = {"columns": "t,x,y,p"}
            assert events.read(write_events(source), **options).events.tolist() == source.tolist()
            with pytest.raises(ValueError, match="--time-unit"):
                events.read(write_events(source, t=source["t"] // 1000), **options)


@pytest.mark.parametrize("name", ["milliseconds.txt", "nanoseconds.txt"])
def test_user_files_request_unit(real_data, name):
    with pytest.raises(ValueError, match="--time-unit"):
        events.read(real_data / "user_files/events" / name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("unit", "scale"), [("s", 1e-6), ("ms", 1e-3), ("us", 1), ("ns", 1e3)])
def test_float32_epoch_is_rejected(digit_events, write_events, dtype, unit, scale):
    t = np.float32((digit_events["t"] + EPOCH_US) * scale).astype(dtype)
    for time_unit in (None, unit):
        with pytest.raises(ValueError, match="float32 has destroyed"):
            events.read(write_events(digit_events, "a.npy", t=t), time_unit=time_unit)


def test_float32_hours_are_rejected(digit_events, write_events):
    path = write_events(digit_events, "a.npy", t=np.float32(digit_events["t"] / 1e6 + 50_000))
    with pytest.raises(ValueError, match="float32 has destroyed"):
        events.read(path)


@pytest.mark.parametrize(("start", "scale"), [(0, 1e-6), (60 * 10**6, 1e-6), (2 * 10**9, 1)])
def test_precise_float32_is_accepted(digit_events, write_events, start, scale):
    t = digit_events["t"] + start
    recording = events.read(write_events(digit_events, "a.npy", t=np.float32(t * scale)))
    np.testing.assert_allclose(recording.events["t"], t, rtol=2**-24, atol=1)


@pytest.mark.parametrize("time", ["1.58916E+15", "1589160000000000", "1.59E+18", "1.58916e+09"])
@pytest.mark.parametrize("row_count", [2, 300])
def test_spreadsheet_rounding_is_rejected(make_events, write_events, time, row_count):
    path = write_events(make_events(row_count), t=[time] * row_count, header="t,x,y,p\n")
    with pytest.raises(ValueError, match=r"spreadsheet.*has destroyed"):
        events.read(path)
