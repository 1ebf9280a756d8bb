"""NumPy's .npy and .npz. Arrays are read in pieces, and never unpickled."""

import contextlib
import functools
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from wf_keras.events.formats import cameras, tables
from wf_keras.events.formats.decoder import Decoder, Hints, blaming_the_file
from wf_keras.events.recording import CHUNK_EVENTS, Columns

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


class _StoredArray(NamedTuple):
    """An array on disk. `np.load` would read it whole, or keep its mapped pages in memory."""

    open: Callable[[], contextlib.AbstractContextManager[IO[bytes]]]
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int

    @classmethod
    def at(cls, open: Callable[[], contextlib.AbstractContextManager[IO[bytes]]]) -> _StoredArray:
        with open() as file, blaming_the_file("a NumPy array", ValueError, tokenize.TokenError):
            if np.lib.format.read_magic(file) == (1, 0):
                header = np.lib.format.read_array_header_1_0(file)
            else:
                header = np.lib.format.read_array_header_2_0(file)
            return cls(open, *header, file.tell())

    def values(self, first: int, count: int, step: int = CHUNK_EVENTS) -> Iterator[np.ndarray]:
        """Yields `count` values in the order of storage, `step` at a time."""
        if self.dtype.hasobject:
            raise ValueError("It holds pickled Python objects, which are unsafe to load.")
        with self.open() as file:
            file.seek(self.offset + first * self.dtype.itemsize)
            for done in range(0, count, step):
                size = min(step, count - done) * self.dtype.itemsize
                if len(block := file.read(size)) < size:
                    raise ValueError(f"It is truncated: its header promises shape {self.shape}.")
                yield np.frombuffer(block, self.dtype)


def open_npy(path: Path, hints: Hints) -> Decoder:
    array = _StoredArray.at(lambda: path.open("rb"))
    return _array_decoder(path, array, hints, None)


def open_npz(path: Path, hints: Hints) -> Decoder:
    @contextlib.contextmanager
    def open_member(name: str) -> Iterator[IO[bytes]]:
        with (
            blaming_the_file("an .npz archive", *_ZIP_ERRORS),
            zipfile.ZipFile(path) as archive,
            archive.open(name) as member,
        ):
            yield member

    with blaming_the_file("an .npz archive", *_ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
    arrays = {name[:-4]: _StoredArray.at(functools.partial(open_member, name)) for name in members}
    sides = [
        f"{name}={next(array.values(0, 1))[0]}"
        for name, array in arrays.items()
        if name in ("height", "width") and array.shape in ((), (1,))
    ]
    sensor = cameras.stated_size(" ".join(sides))

    if tables.names_all_roles(arrays):
        columns = {name: array for name, array in arrays.items() if tables.role_of(name)}
        length = tables.common_length({name: array.shape for name, array in columns.items()})

        def decode() -> Iterator[Columns]:
            blocks = zip(*(array.values(0, length) for array in columns.values()), strict=True)
            return tables.decode_table(path, list(columns), blocks, hints._replace(columns=None))

        return Decoder(decode, sensor, about_events=length)

    candidates = [name for name, a in arrays.items() if a.dtype.names or len(a.shape) == 2]
    name = "events" if "events" in arrays else candidates[0] if len(candidates) == 1 else None
    if name is None:
        raise ValueError(
            "It must hold arrays named x, y, t and p, or one table of events. "
            f"Received: arrays {list(arrays)}"
        )
    return _array_decoder(path, arrays[name], hints, sensor)


def _array_decoder(
    path: Path, array: _StoredArray, hints: Hints, sensor: tuple[int, int] | None
) -> Decoder:
    decode = functools.partial(_decode_array, path, array, hints)
    return Decoder(decode, sensor, about_events=max(array.shape, default=0))


def _decode_array(path: Path, array: _StoredArray, hints: Hints) -> Iterator[Columns]:
    names = array.dtype.names or ()
    blocks: Iterator[list[np.ndarray]]
    if array.dtype.hasobject or (len(array.shape) == 1 and (names or array.shape == (0,))):
        count = array.shape[0] if array.shape else 1
        blocks = ([block[name] for name in names] for block in array.values(0, count))
    else:
        length, width, transposed = tables.table_shape(array.shape, array.dtype)
        if array.fortran_order == transposed:
            rows = array.values(0, length * width, CHUNK_EVENTS * width)
            blocks = (list(block.reshape(-1, width).T) for block in rows)
        else:
            columns = (array.values(index * length, length) for index in range(width))
            blocks = map(list, zip(*columns, strict=True))
    return tables.decode_table(path, names, blocks, hints)
