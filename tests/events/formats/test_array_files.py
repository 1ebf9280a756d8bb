import h5py
import hdf5plugin
import numpy as np
import pytest

from wf_keras import events
from wf_keras.events.recording import CHUNK_EVENTS

pytestmark = pytest.mark.filterwarnings("error")
EPOCH = 1_589_163_147_368_868
PROPHESEE = np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)


def recast(source, dtype):
    result = np.zeros(len(source), dtype)
    for name in "xyt":
        result[name] = source[name]
    result["p"] = source["p"] > 0
    return result


def table(source):
    return np.stack([source["t"] / 1e6, source["x"], source["y"], source["p"]], axis=1)


def dsec(path, source):
    with h5py.File(path, "w") as file:
        packed = hdf5plugin.Blosc("zstd") if len(source) else {}
        file.create_dataset("events/t", data=(source["t"] - EPOCH).astype("u4"), **packed)
        file.create_dataset("events/p", data=(source["p"] > 0).astype("u1"), **packed)
        for name in "xy":
            file.create_dataset(f"events/{name}", data=source[name].astype("u2"), **packed)
        file["t_offset"], file["ms_to_idx"] = EPOCH, [0]


def hdf5(arrays, **attributes):
    def write(path, source):
        with h5py.File(path, "w") as file:
            file.update(arrays(source))
            file.attrs.update(attributes)

    return write


WRITERS = {
    "ours.npy": np.save,
    "bytes.npy": lambda path, e: np.save(
        path, recast(e, [("p", "?"), ("t", ">u8"), ("y", "u1"), ("x", "u1")])
    ),
    "rows.npy": lambda path, e: np.save(path, table(e)),
    "fortran.npy": lambda path, e: np.save(path, np.asfortranarray(table(e))),
    "transposed.npy": lambda path, e: np.save(path, table(e).T.copy()),
    "integers.npy": lambda path, e: np.save(path, np.stack([e[name] for name in "xytp"], axis=1)),
    "columns.npz": lambda path, e: np.savez_compressed(
        path, polarity=e["p"], ts=e["t"] / 1e6, y=e["y"], x=e["x"], label=3
    ),
    "single.npz": lambda path, e: np.savez(path, e),
    "dsec.h5": dsec,
    "prophesee.hdf5": hdf5(lambda e: {"CD/events": recast(e, PROPHESEE)}, geometry="240x180"),
    "seconds.h5": hdf5(
        lambda e: {f"events/{n}s": table(e)[:, i] for i, n in enumerate("txyp")},
    ),
    "rows.h5": hdf5(lambda e: {"events": table(e)}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("count", [0, 1, CHUNK_EVENTS + 5000])
def test_round_trip(make_events, tmp_path, name, count):
    if name == "transposed.npy" and count < 4:
        count += 9
    source = make_events(count, start=EPOCH)
    WRITERS[name](tmp_path / name, source)
    recording = events.read(tmp_path / name)
    np.testing.assert_array_equal(recording.events, source)
    assert recording.size_inferred == (name != "prophesee.hdf5")
    if count:
        assert (recording.height, recording.width) == (180, 240)


@pytest.mark.parametrize("name", ["ours.npy", "fortran.npy", "columns.npz", "dsec.h5"])
def test_truncation(make_events, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, make_events(500, start=EPOCH))
    whole = path.read_bytes()
    for length in (len(whole) - 13, 40, 0):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{name}.*truncated"):
            events.read(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", events=np.array(Trap()))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match="pickled"):
            events.read(tmp_path / name)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"x": [1]}, "equally long"),
        ({"x": [1, 70_000]}, "x=70000"),
        ({"y": [-1, 2]}, "y=-1"),
        ({"x": [1.5, 2]}, r"x=1\.5"),
        ({"t": [0.5, np.nan]}, "t=nan"),
        ({"p": [1, 2]}, "p=2"),
        ({"p": ["a", "b"]}, "must hold numbers"),
    ],
)
def test_impossible_values_are_named(tmp_path, changed, cause):
    np.savez(tmp_path / "a.npz", **{"x": [1, 2], "y": [1, 2], "t": [1, 2], "p": [1, 0]} | changed)
    with pytest.raises(ValueError, match=rf"a\.npz.*{cause}"):
        events.read(tmp_path / "a.npz")


def test_other_arrays_are_refused(tmp_path):
    np.save(tmp_path / "photo.npy", np.zeros((34, 34)))
    with pytest.raises(ValueError, match=r"shape=\(34, 34\)"):
        events.read(tmp_path / "photo.npy")
    hdf5(lambda _: {"weights": [1]})(tmp_path / "model.h5", None)
    with pytest.raises(ValueError, match=r"CD/events.*weights"):
        events.read(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("code", "advice"), [(0x8ECF, "ECF.*metavision_file_to_dat"), (40_000, "40000.*h5repack")]
)
def test_a_missing_filter_is_named_with_a_way_to_convert(tmp_path, code, advice):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        dataset = file.create_dataset(
            "CD/events", (9,), PROPHESEE, chunks=(9,), compression=code, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0,), b"compressed")
    with pytest.raises(ValueError, match=rf"a\.hdf5.*{advice}"):
        events.read(tmp_path / "a.hdf5")
