"""HDF5 as DSEC writes it (`events/{x,y,t,p}` and `t_offset`) and Prophesee (`CD/events`)."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wf_keras.events.formats import cameras, tables
from wf_keras.events.formats.decoder import Decoder, Hints, blaming_the_file
from wf_keras.events.recording import CHUNK_EVENTS, Columns, whole_microseconds

_ECF_FILTER = 0x8ECF


def open_hdf5(path: Path, hints: Hints) -> Decoder:
    with _opened(path) as file:
        node = _find_events(file)
        attributes = {**file.attrs, **node.attrs}
        header = "\n".join(
            f"{key} {value.decode(errors='replace') if isinstance(value, bytes) else value}"
            for key, value in attributes.items()
        )
        location, length = node.name, _length(node)
        offset = int(np.ravel(file["t_offset"])[0]) if "t_offset" in file else 0
        if location == "/CD/events" or "ms_to_idx" in file or "t_offset" in file:
            hints = hints._replace(columns=None, time_unit="us")

    def decode() -> Iterator[Columns]:
        with _opened(path) as file:
            for chunk in _decode_node(path, file[location], hints):
                yield chunk._replace(t=whole_microseconds(chunk.t) + offset) if offset else chunk

    sensor = (
        cameras.stated_size(header)
        or _parse_resolution(attributes.get("sensor_resolution"))
        or cameras.model_size(header)
    )
    return Decoder(decode, sensor, about_events=length)


def _parse_resolution(attribute: Any) -> tuple[int, int] | None:
    """Returns `(height, width)` from an image shape, which may end with a channel count."""
    shape = np.ravel(attribute)
    if shape.dtype.kind not in "iuf" or shape[2:].tolist() not in ([], [1], [3]):
        return None
    # Writers store zeros when the size is unknown.
    return (int(shape[0]), int(shape[1])) if len(shape) >= 2 and shape.min() >= 1 else None


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py
    import hdf5plugin  # noqa: F401 (registers Blosc, which DSEC uses, and other filters)

    # The cache must hold a compressed chunk, or each slice of it would decompress it again.
    # With few slots, it reuses the memory of chunks that are done with.
    with (
        blaming_the_file("HDF5", OSError, KeyError, RuntimeError),
        h5py.File(path, "r", rdcc_nbytes=2**24, rdcc_nslots=11) as file,
    ):
        yield file


def _find_events(file: Any) -> Any:
    """The table of events, or the group of their columns."""
    for location in ("CD/events", "events", "/"):
        node = file.get(location)
        if node is not None and (hasattr(node, "dtype") or tables.names_all_roles(node)):
            return node
    raise ValueError(
        "It has neither events/x, y, t and p, as in DSEC, nor CD/events, as Prophesee writes. "
        f"Received: {list(file)[:10]}"
    )


def _length(node: Any) -> int:
    table = node if hasattr(node, "dtype") else node[next(filter(tables.role_of, node))]
    return max(getattr(table, "shape", None) or [0])


def _decode_node(path: Path, node: Any, hints: Hints) -> Iterator[Columns]:
    blocks: Iterator[list[np.ndarray]]
    if not hasattr(node, "dtype"):
        names = [name for name in node if tables.role_of(name)]
        tables.common_length({name: getattr(node[name], "shape", ()) for name in names})
        columns = (map(np.ravel, _slices(node[name])) for name in names)
        blocks, hints = map(list, zip(*columns, strict=True)), hints._replace(columns=None)
    elif node.ndim == 1 and node.dtype.names:
        names = list(node.dtype.names)
        blocks = ([block[name] for name in names] for block in _slices(node))
    else:
        names = []
        _, _, transposed = tables.table_shape(node.shape, node.dtype)
        blocks = (list(b if transposed else b.T) for b in _slices(node, axis=int(transposed)))
    return tables.decode_table(path, names, blocks, hints)


def _slices(dataset: Any, axis: int = 0) -> Iterator[np.ndarray]:
    for first in range(0, dataset.shape[axis], CHUNK_EVENTS):
        part = slice(first, first + CHUNK_EVENTS)
        try:
            yield dataset[:, part] if axis else dataset[part]
        except OSError:
            _check_filters(dataset)
            raise


def _check_filters(dataset: Any) -> None:
    import h5py

    pipeline = dataset.id.get_create_plist()
    for code, _, _, name in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if h5py.h5z.filter_avail(code):
            continue
        if code == _ECF_FILTER:
            raise ValueError(
                f"It is compressed with Prophesee's ECF filter ({code}), which is not installed. "
                "Convert it with Prophesee's `metavision_file_to_dat -i FILE`, or set "
                "HDF5_PLUGIN_PATH to the folder of their hdf5_ecf plugin."
            )
        raise ValueError(
            f"It is compressed with HDF5 filter {code} ({name.decode() or 'unnamed'}), which is "
            "not installed. Where it is, convert the file with `h5repack -f GZIP=4 FILE NEW_FILE`."
        )
