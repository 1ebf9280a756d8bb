"""Writes the zip format of `torch.save` without PyTorch, for large and for invalid checkpoints."""

import dataclasses
import io
import pickle
import sys
import types
import zipfile
from unittest import mock

import numpy as np


@dataclasses.dataclass
class StridedTensor:
    """A view of a flat float16 or float32 `storage`. Its bounds are not checked."""

    storage: np.ndarray
    offset: int
    shape: tuple
    strides: tuple


def write_checkpoint(path, content, byte_order="little"):
    """Saves `content`, in which each array and each `StridedTensor` becomes a tensor."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    rebuild_tensor = _define_global(utils, "_rebuild_tensor_v2")
    classes = {2: _define_global(torch, "HalfStorage"), 4: _define_global(torch, "FloatStorage")}
    storages = []

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray):
                strides = tuple(stride // value.itemsize for stride in value.copy().strides)
                value = StridedTensor(value.ravel(), 0, value.shape, strides)
            if not isinstance(value, StridedTensor):
                return NotImplemented
            storage_class, key = classes[value.storage.itemsize], str(len(storages))
            storages.append(value.storage.astype(value.storage.dtype.newbyteorder(byte_order)))
            reference = _StorageReference(
                ("storage", storage_class, key, "cuda:0", len(storages[-1]))
            )
            return rebuild_tensor, (reference, value.offset, value.shape, value.strides, False, {})

        def persistent_id(self, value):
            return tuple(value) if isinstance(value, _StorageReference) else None

    buffer = io.BytesIO()
    # The pickler looks up each global that it writes.
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Pickler(buffer, protocol=2).dump(content)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", buffer.getvalue())
        archive.writestr("archive/byteorder", byte_order)
        archive.writestr("archive/version", "3")
        for key, storage in enumerate(storages):
            archive.writestr(f"archive/data/{key}", storage.tobytes())
    return path


class _StorageReference(tuple):
    pass


def _define_global(module, name):
    setattr(module, name, type(name, (), {"__module__": module.__name__}))
    return getattr(module, name)
