"""Everything that a stopped run needs to go on, as safetensors: numbers and JSON, never code."""

import dataclasses
import json
import zlib
from collections.abc import Sequence

import keras
import numpy as np
import safetensors.numpy

Arrays = list[np.ndarray]
_GROUPS = ("model", "optimizer", "best")


@dataclasses.dataclass
class Checkpoint:
    """A run after its last whole epoch.

    Attributes:
        history: The figures of each epoch so far.
        best_epoch: The epoch whose weights are kept, counted from 1.
        finished: Whether all the epochs that were asked for have run, and all files are written.
        model: The model's variables, with the state of its random layers.
        optimizer: The optimizer's variables. Its step count is the place in the schedule.
        best: The model's variables at `best_epoch`, if that is not the last one.
    """

    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    best_epoch: int = 0
    finished: bool = False
    model: Arrays = dataclasses.field(default_factory=list)
    optimizer: Arrays = dataclasses.field(default_factory=list)
    best: Arrays = dataclasses.field(default_factory=list)

    def to_bytes(self) -> bytes:
        facts = {"history": self.history, "best_epoch": self.best_epoch, "finished": self.finished}
        tensors = {"facts": np.frombuffer(json.dumps(facts).encode(), "uint8")}
        for group in _GROUPS:
            tensors |= {f"{group}/{i}": value for i, value in enumerate(getattr(self, group))}
        return safetensors.numpy.save({**tensors, "checksum": _checksum(tensors)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Checkpoint:
        """Raises `ValueError` if the data are damaged."""
        try:
            tensors = safetensors.numpy.load(data)
            if tensors.pop("checksum") != _checksum(tensors):
                raise ValueError("its checksum is wrong")
            checkpoint = cls(**json.loads(tensors["facts"].tobytes()))
            for group in _GROUPS:
                count = sum(name.startswith(f"{group}/") for name in tensors)
                setattr(checkpoint, group, [tensors[f"{group}/{i}"] for i in range(count)])
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise ValueError(str(error)) from error
        return checkpoint


def values_of(variables: Sequence[keras.Variable]) -> Arrays:
    return [np.array(variable.numpy(), order="C") for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Arrays) -> None:
    """Gives variables their stored values, all or none."""
    if [tuple(variable.shape) for variable in variables] != [value.shape for value in values]:
        raise ValueError(
            "The checkpoint is of another model or optimizer: the shapes of its "
            f"{len(values)} variables are not those of these {len(variables)}. Choose another "
            "folder."
        )
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _checksum(tensors: dict[str, np.ndarray]) -> np.ndarray:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].tobytes(), total)
    return np.array(total, "int64")
