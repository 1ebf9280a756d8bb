"""Other libraries' event readers. Each takes a file to x, y, t and p in memory, in its own layout.

Each is handed its imported module, so that importing is not timed.
"""

from typing import Any

import numpy as np


def aedat(library: Any, path: str) -> Any:
    return np.concatenate([p["events"] for p in library.Decoder(path) if "events" in p])


def arrow(library: Any, path: str) -> Any:
    names = library.ReadOptions(column_names=list("txyp"))
    return library.read_csv(path, names, library.ParseOptions(delimiter=" "))


def dv_processing(library: Any, path: str) -> Any:
    recording, batches = library.io.MonoCameraRecording(path), []
    while (batch := recording.getNextEventBatch()) is not None:
        batches.append(batch.numpy())
    return np.concatenate(batches)


def eventcv(library: Any, path: str) -> Any:
    return dict(zip("xytp", library.load(path).numpy().T, strict=True))


def evlib(library: Any, path: str) -> Any:
    return library.load_events(path, sort=False).collect()


def evt3(library: Any, path: str) -> Any:
    return _by_name(library.decode_file(path))


def evutils(library: Any, path: str) -> Any:
    with library.EventReader(path) as reader:
        return _by_name(reader.read_all())


def expelliarmus(library: Any, path: str) -> Any:
    return library.Wizard("dat" if path.endswith(".dat") else "evt2").read(path)


def faery(library: Any, path: str) -> Any:
    return library.events_stream_from_file(path).to_array()


def h5py(library: Any, path: str) -> Any:
    with library.File(path) as file:
        return {name: file["events"][name][:] for name in "xytp"}


def numpy(library: Any, path: str) -> Any:
    return library.load(path)


def polars(library: Any, path: str) -> Any:
    return library.read_csv(path, separator=" ", has_header=False, new_columns=list("txyp"))


def tonic(library: Any, path: str) -> Any:
    return library.read_mnist_file(path, np.dtype([(name, int) for name in "xytp"]))


def _by_name(events: Any) -> dict[str, np.ndarray]:
    return {name: getattr(events, name) for name in "xytp"}
