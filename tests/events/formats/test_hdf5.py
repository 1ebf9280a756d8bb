import h5py
import numpy as np
import pytest

from wf_keras import events


def write_hdf5(path, source, resolution, location="/"):
    """Writes the layout of the event_utils packager."""
    with h5py.File(path, "w") as file:
        file["events/xs"], file["events/ys"] = source["x"], source["y"]
        file["events/ts"], file["events/ps"] = source["t"] / 1e6, source["p"] > 0
        file[location].attrs["sensor_resolution"] = resolution
    return path


@pytest.mark.parametrize("location", ["/", "events"])
@pytest.mark.parametrize("resolution", [(260, 346), (260.0, 346.0), (260, 346, 3), [[260, 346]]])
def test_sensor_resolution_is_height_and_width(make_events, tmp_path, resolution, location):
    source = make_events(50)
    recording = events.read(write_hdf5(tmp_path / "a.h5", source, resolution, location))
    assert (recording.height, recording.width, recording.size_inferred) == (260, 346, False)
    np.testing.assert_array_equal(recording.events, source)


@pytest.mark.parametrize("resolution", [(0, 0), (np.nan, np.nan), "None", 346, (3, 260, 346)])
def test_size_is_inferred_without_valid_sensor_resolution(make_events, tmp_path, resolution):
    recording = events.read(write_hdf5(tmp_path / "a.h5", make_events(5000), resolution))
    assert (recording.height, recording.width, recording.size_inferred) == (180, 240, True)


def test_sensor_argument_overrides_transposed_sensor_resolution(make_events, tmp_path):
    path = write_hdf5(tmp_path / "a.h5", make_events(50), (240, 180))
    with pytest.raises(ValueError, match="--sensor"):
        events.read(path)
    assert events.read(path, sensor=(180, 240)).width == 240


def test_sensor_resolution_of_user_file(real_data):
    recording = events.read(real_data / "user_files/events/sensor_resolution.h5")
    assert (recording.height, recording.width, recording.size_inferred) == (260, 346, False)
    assert recording.events[["x", "y", "p"]][[0, -1]].tolist() == [(0, 48, -1), (335, 35, -1)]
