"""Labelled files, as class folders and manifests describe them."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np

from wf_keras.datasets.split_names import SPLIT_NAMES, Split
from wf_keras.discovery import Kind, composed, natural_order, some


@dataclasses.dataclass(frozen=True)
class Example:
    """One file, or one span of it, and what it shows.

    Attributes:
        path: An event recording, a video, a folder of frames or a photo.
        labels: One label, or any number in multi-label data.
        split: The split that the data puts it in, if any.
        group: Examples of one group, such as a person, are never parted by `hold_out`.
        start: Seconds from the file's first frame or event. `None` is the beginning.
        end: Likewise. `None` is the end.
    """

    path: Path
    labels: tuple[str, ...]
    split: Split | None = None
    group: str | None = None
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        # Grouping reads the path's parts, and evaluation hashes examples.
        if not isinstance(self.path, Path):
            object.__setattr__(self, "path", Path(self.path))
        if isinstance(self.labels, list):
            object.__setattr__(self, "labels", tuple(self.labels))


class Examples(Sequence[Example]):
    """A sequence of `Example`s. Its slices and splits keep its labels, so class numbers agree.

    Args:
        examples: Any iterable of them.
        kind: `"events"`, `"video"` or `"photo"`.
        labels: The classes. Defaults to those that occur, sorted, with 2 before 10.
        multi_label: Defaults to whether any example has other than one label.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        kind: Kind,
        labels: Sequence[str] | None = None,
        multi_label: bool | None = None,
    ) -> None:
        self._examples = tuple(examples)
        self.kind = kind
        if labels is None:
            labels = sorted({name for e in self._examples for name in e.labels}, key=natural_order)
        self.labels = tuple(labels)
        if multi_label is None:
            multi_label = any(len(example.labels) != 1 for example in self._examples)
        self.multi_label = multi_label

    def __len__(self) -> int:
        return len(self._examples)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> Examples: ...
    def __getitem__(self, index: Any) -> Any:
        chosen = self._examples[index]
        return self.subset(chosen) if isinstance(index, slice) else chosen

    def __repr__(self) -> str:
        return f"<Examples: {len(self)} of kind {self.kind!r}, {len(self.labels)} labels>"

    def subset(self, examples: Iterable[Example]) -> Examples:
        """Returns `examples` with this sequence's kind and labels."""
        return Examples(examples, self.kind, self.labels, self.multi_label)

    def split(self, name: str) -> Examples:
        """Returns one split, which may be empty. An example with no split is for training."""
        if str(name).lower() not in SPLIT_NAMES:
            raise ValueError(f"`name` must be 'train', 'validation' or 'test'. Received: {name=}")
        return self.subset(e for e in self if (e.split or "train") == SPLIT_NAMES[name.lower()])

    def indicators(self, labels: Sequence[str] | None = None) -> np.ndarray:
        """Returns boolean `(examples, classes)`: has this example this label? See `targets`."""
        labels = self.labels if labels is None else labels
        numbers = {composed(label): number for number, label in enumerate(labels)}
        unknown = {name for e in self for name in e.labels if composed(name) not in numbers}
        if unknown:
            raise ValueError(
                f"The data has labels that are not among the model's ({some(labels)}). "
                f"Received: {some(sorted(unknown, key=natural_order))}"
            )
        present = np.zeros((len(self), len(labels)), bool)
        for row, example in zip(present, self, strict=True):
            row[[numbers[composed(name)] for name in example.labels]] = True
        return present

    def targets(self, labels: Sequence[str] | None = None) -> np.ndarray:
        """Returns what `model.fit` takes as `y`.

        Args:
            labels: The classes in a model's order, matched by name. Defaults to `self.labels`.

        Returns:
            int32 class numbers, `(examples,)`. For multi-label data, float32 zeros and ones,
            `(examples, classes)`.
        """
        present = self.indicators(labels)
        return present.astype("float32") if self.multi_label else present.argmax(1).astype("int32")
