"""A restricted unpickler for PyTorch checkpoints, which imports and runs nothing that they name.

Tensors load as immutable records, so a pickle never holds a NumPy object or any storage's data.
"""

import collections
import io
import pickle
import pickletools
import re
from collections.abc import Callable
from typing import IO, Any, NamedTuple


class ForbiddenGlobalError(Exception):
    """A pickle refers to a class or function outside the allowlist. The message is its name."""


class StorageRecord(NamedTuple):
    """Refers to a flat array that the file stores outside the pickle."""

    key: str
    dtype: str
    element_count: int


class TensorRecord(NamedTuple):
    """A strided view of a storage. `offset` and `strides` count elements of `dtype`."""

    storage: StorageRecord
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_negated: bool


def load_pickle(file: IO[bytes]) -> tuple[Any, dict[str, StorageRecord]]:
    """Returns the next pickle's object, and the storages that it refers to, by key."""
    start = file.tell()
    # The unpickler allocates its memo up to the largest index, which damage can make billions.
    for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
        if opcode.name.endswith("PUT") and not (isinstance(argument, int) and argument <= count):
            raise ValueError(f"Memo index {argument} exceeds the opcode count {count}.")
    byte_count = file.tell() - start
    file.seek(start)
    unpickler = _RestrictedUnpickler(file.read(byte_count))
    return unpickler.load(), unpickler.storages


def _rebuild_tensor(
    storage: StorageRecord,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    requires_grad: bool = False,
    hooks: object = None,
    metadata: dict[str, bool] | None = None,
) -> TensorRecord:
    is_negated = bool(metadata and metadata.get("neg"))
    return TensorRecord(storage, storage.dtype, offset, shape, strides, is_negated)


def _rebuild_tensor_v3(*arguments: Any) -> TensorRecord:
    """Its seventh argument is a dtype that has no storage class, such as uint16."""
    return _rebuild_tensor(*arguments[:6], *arguments[7:])._replace(dtype=arguments[6])


def _discard_value(*arguments: object) -> None:
    """Replaces the constructors of metadata, which no caller reads."""


_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": collections.OrderedDict,
    "torch.Size": tuple,
    "torch._utils._rebuild_tensor": _rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": _rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": _rebuild_tensor_v3,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, _, arguments, state: rebuild(*arguments),
    "torch._utils._rebuild_sparse_tensor": _discard_value,
    "torch.serialization._get_layout": _discard_value,
    "torch.device": _discard_value,
    "collections.Counter": _discard_value,
    "_codecs.encode": _discard_value,
    **{
        f"{module}.{name}": _discard_value
        for module in ("builtins", "__builtin__")
        for name in ("bytearray", "bytes", "complex", "frozenset", "set")
    },
}
_STORAGE_DTYPES = {
    "torch.DoubleStorage": "float64",
    "torch.FloatStorage": "float32",
    "torch.HalfStorage": "float16",
    "torch.BFloat16Storage": "bfloat16",
    "torch.LongStorage": "int64",
    "torch.IntStorage": "int32",
    "torch.ShortStorage": "int16",
    "torch.CharStorage": "int8",
    "torch.ByteStorage": "uint8",
    "torch.BoolStorage": "bool",
    "torch.ComplexFloatStorage": "complex64",
    "torch.ComplexDoubleStorage": "complex128",
    "torch.storage.UntypedStorage": "uint8",
}
_TYPE_NAME = re.compile(r"torch\.(\w*Tensor|bool|(b?float|u?int|complex)\d\w*)")


class _RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content), encoding="utf-8")
        self.storages: dict[str, StorageRecord] = {}

    def find_class(self, module: str, name: str) -> Any:
        qualified_name = f"{module}.{name}"
        if constructor := _CONSTRUCTORS.get(qualified_name):
            # A new function each time, because the BUILD opcode can set attributes on it.
            return lambda *arguments: constructor(*arguments)
        if qualified_name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[qualified_name]
        if _TYPE_NAME.fullmatch(qualified_name):
            return name
        raise ForbiddenGlobalError(qualified_name)

    def persistent_load(self, persistent_id: Any) -> StorageRecord:
        match persistent_id:
            # The legacy format appends `view`, which is None since PyTorch 0.4.
            case ("storage", str(dtype), str(key), _, int(count), *view) if not any(view):
                return self.storages.setdefault(key, StorageRecord(key, dtype, count))
        raise ValueError("A persistent ID does not describe a whole storage.")
