"""Reads the files of `torch.save`, in the zip and the legacy format, without PyTorch."""

import functools
import io
import os
import zipfile
from collections.abc import Callable
from typing import IO, Any, Literal

import numpy as np

from zoo.torch_pickle import ForbiddenGlobalError, TensorRecord, load_pickle

_ZIP_SIGNATURE = b"PK\x03\x04"
_LEGACY_HEADER = (0x1950A86A20F9469CFC6C, 1001)  # Magic number and protocol version.
_READABLE_DTYPES = (
    *("bool", "bfloat16", "float16", "float32", "float64"),
    *(f"{kind}{bit_count}" for kind in ("int", "uint") for bit_count in (8, 16, 32, 64)),
)

type _StorageReader = Callable[[str], bytes]
type _ByteOrder = Literal["<", ">"]


class _ContentError(Exception):
    """An intact file is not a readable state dictionary. The message follows the file's name."""


def read_torch(path: str | os.PathLike[str], name: str | None = None) -> dict[str, np.ndarray]:
    """Returns a state dictionary, bare or under `model_state`, as float32 arrays.

    No code in the file runs. Tensors that share a storage in the file share memory.

    Args:
        path: A file that `torch.save` wrote.
        name: Identifies the file in error messages. By default, `path`.

    Raises:
        ValueError: If the file is damaged, or holds anything but tensors and plain data.
    """
    name = name or str(path)
    with open(path, "rb") as file:
        is_zip = file.peek().startswith(_ZIP_SIGNATURE)
        try:
            return _read_state(*(_open_zip(file) if is_zip else _open_legacy(file)))
        except ForbiddenGlobalError as error:
            raise ValueError(
                f"{name} is not a checkpoint of tensors and plain data alone: it refers to "
                f"{str(error)!r}. It was not loaded, because anything else can run code."
            ) from error
        except _ContentError as error:
            raise ValueError(f"{name} {error}") from None
        except Exception as error:  # Damage may surface in the archive, the pickle or a tensor.
            raise ValueError(f"{name} is not a whole PyTorch checkpoint.") from error


def _open_zip(file: IO[bytes]) -> tuple[Any, _StorageReader, _ByteOrder]:
    """Returns the unpickled object, a reader of storages by key, and their byte order."""
    archive = zipfile.ZipFile(file)
    entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    for entry in entries.values():
        if entry.CRC == 0:  # `torch.serialization.set_crc32_options(False)` writes no checksums.
            del entry.CRC
    is_big_endian = "byteorder" in entries and archive.read(entries["byteorder"]) == b"big"
    content, _ = load_pickle(io.BytesIO(archive.read(entries["data.pkl"])))
    return content, lambda key: archive.read(entries[f"data/{key}"]), ">" if is_big_endian else "<"


def _open_legacy(file: IO[bytes]) -> tuple[Any, _StorageReader, _ByteOrder]:
    """As `_open_zip`, for five pickles followed by each storage's element count and data."""
    if (load_pickle(file)[0], load_pickle(file)[0]) != _LEGACY_HEADER:
        raise ValueError("The magic number or the protocol version is not PyTorch's.")
    load_pickle(file)  # Describes the writer's platform, on which the data does not depend.
    content, storages = load_pickle(file)
    data = {}
    for key in load_pickle(file)[0]:
        element_count = int.from_bytes(file.read(8), "little")
        byte_count = element_count * _get_storage_dtype(storages[key].dtype).itemsize
        if element_count != storages[key].element_count:
            raise ValueError(f"Storage {key} has two different element counts.")
        data[key] = file.read(byte_count)
        if len(data[key]) != byte_count:
            raise EOFError(f"Storage {key} has {len(data[key])} of {byte_count} bytes.")
    return content, data.__getitem__, "<"


def _read_state(
    content: Any, read_storage: _StorageReader, byte_order: _ByteOrder
) -> dict[str, np.ndarray]:
    state = content.get("model_state", content) if isinstance(content, dict) else None
    if not isinstance(state, dict) or not all(isinstance(v, TensorRecord) for v in state.values()):
        raise _ContentError("has no dictionary of tensors, bare or under 'model_state'.")

    @functools.cache
    def decode_storage(key: str, dtype: str, is_negated: bool) -> np.ndarray:
        if dtype not in _READABLE_DTYPES:
            raise _ContentError(f"has a tensor of the unsupported dtype {dtype!r}.")
        storage_dtype = _get_storage_dtype(dtype).newbyteorder(byte_order)
        values = np.frombuffer(read_storage(key), storage_dtype)
        if dtype == "bfloat16":  # The upper half of a float32.
            values = (values.astype("uint32") << 16).view("float32")
        values = values.astype("float32")
        return -values if is_negated else values

    return {
        str(key): _create_view(decode_storage(each.storage.key, each.dtype, each.is_negated), each)
        for key, each in state.items()
    }


def _get_storage_dtype(name: str) -> np.dtype:
    return np.dtype("uint16" if name == "bfloat16" else name)


def _create_view(values: np.ndarray, tensor: TensorRecord) -> np.ndarray:
    """Returns a tensor's view of its storage's `values`, after checking that it is in bounds."""
    if 0 in tensor.shape:
        return np.empty(tensor.shape, values.dtype)
    axes = zip(tensor.shape, tensor.strides, strict=True)
    last_index = tensor.offset + sum((size - 1) * stride for size, stride in axes)
    if min((tensor.offset, *tensor.shape, *tensor.strides)) < 0 or last_index >= len(values):
        raise ValueError(f"{tensor} is out of bounds for a storage of {len(values)} elements.")
    strides = [stride * values.itemsize for stride in tensor.strides]
    return np.ndarray(tensor.shape, values.dtype, values, tensor.offset * values.itemsize, strides)
