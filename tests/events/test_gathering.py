import numpy as np
import pytest

from wf_keras import events
from wf_keras.events import gathering, reading, recording


@pytest.mark.parametrize("room", [0, 25, 1000])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_sorted_chunks_in_any_order_and_room(make_events, room, order):
    source = make_events(60)
    source["t"] = np.arange(60)
    parts = np.split(source, 3)
    chunks = [recording.columns_of(part) for index in order for part in (parts[index], source[:0])]
    gathered = gathering.gather(chunks, None, room)
    assert gathered.events.tolist() == source.tolist()
    assert (gathered.height, gathered.width, gathered.size_inferred) == (180, 240, True)


def test_a_second_thread_changes_neither_events_nor_errors(make_events, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_WORTH_A_THREAD", 0)
    source, path = make_events(5 * recording.CHUNK_EVENTS), tmp_path / "a.npy"
    np.save(path, source)
    assert events.read(path).events.tobytes() == source.tobytes()
    with pytest.raises(ValueError, match=r"a\.npy.*outside the sensor"):
        events.read(path, sensor=(9, 9))
    path.write_bytes(path.read_bytes()[:-13])
    with pytest.raises(ValueError, match=r"a\.npy.*truncated"):
        events.read(path)
