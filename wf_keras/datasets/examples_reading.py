"""Opening a user's labelled data, and checking its files before any work is spent on them."""

import functools
import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from wf_keras import events, video
from wf_keras.datasets.cache import Arrays, Cache, source_digest
from wf_keras.datasets.class_folders import read_class_folders
from wf_keras.datasets.examples import Example, Examples
from wf_keras.datasets.manifests import read_manifest
from wf_keras.discovery import KIND_NAMES, Kind, some
from wf_keras.layers.checks import check_choice

_MOST_THREADS = 8


def read_examples(
    data: str | os.PathLike[str],
    *,
    kind: Kind | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
) -> Examples:
    """Lists the examples in class folders or a CSV manifest. `check_readable` then opens them.

    Example:

    ```python
    examples = read_examples("clips.csv", split_column="split1", group_column="source_group")
    train, validation = hold_out(examples, 0.2, seed=0)
    ```

    Args:
        data: A folder of class folders, a folder of `train`, `val` and `test` that hold those, or
            a manifest with columns `path` and `label`, and optionally `split`, `group`, `start`
            and `end`. A warning names any files that are left out.
        kind: `"events"`, `"video"` or `"photo"`, where the files leave it in doubt.
        path_column: The manifest's column of paths, if it has another name.
        label_column: Likewise for labels.
        split_column: Likewise for splits.
        group_column: Likewise for groups. `""` ignores every column of groups.
    """
    check_choice("kind", kind, (None, *KIND_NAMES))
    columns = dict(path=path_column, label=label_column, split=split_column, group=group_column)
    if not (data := Path(data)).exists():
        raise FileNotFoundError(f"There is no folder or manifest at {data}.")
    named = {f"{role}_column": name for role, name in columns.items() if name is not None}
    if named and data.is_dir():
        raise ValueError(f"{data} is a folder, and only a manifest has columns. Received: {named}")
    examples = (
        read_class_folders(data, kind) if data.is_dir() else read_manifest(data, kind, columns)
    )
    spellings = defaultdict(list)
    for label in examples.labels:
        spellings[label.casefold()].append(repr(label))
    if alike := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
        warnings.warn(f"{data} has classes that differ only in case: {some(alike)}.", stacklevel=2)
    return examples


def check_readable(examples: Examples, *, cache: Cache | None = None, **reading: Any) -> None:
    """Decodes every example, and raises one `ValueError` that lists all that cannot be read.

    Args:
        examples: From `read_examples`.
        cache: If given, an example that has passed before is not decoded again.
        **reading: For events, the options of `events.read`, such as `sensor` and `columns`.
    """
    key = {"result": "readable", "kind": examples.kind, **reading}
    key["code"] = source_digest("events/**/*.py", "video/*.py")

    def problem(example: Example) -> str | None:
        decode = functools.partial(_decode, example, examples.kind, reading)
        try:
            if cache is None:
                decode()
            else:
                cache.get(example.path, {**key, "span": [example.start, example.end]}, decode)
        except (ValueError, OSError) as error:
            return describe_failure(example, error)
        return None

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        problems = [*filter(None, pool.map(problem, examples))]
    if problems:
        raise unreadable(problems, len(examples))


def _decode(example: Example, kind: Kind, reading: dict[str, Any]) -> Arrays:
    """Raises, or returns an empty entry for the cache."""
    span = example.path, example.start, example.end
    if kind != "events":
        for _ in video.stream(*span):
            pass
    elif not sum(map(len, events.stream(*span, **reading))):
        raise ValueError(f"{example.path} has no events.")
    return {}


def describe_failure(example: Example, error: Exception) -> str:
    """Says why an example cannot be read, and names its file and any span."""
    cause = str(error)
    if isinstance(error, OSError) and error.filename:
        cause = f"{error.filename}: {error.strerror}."
    if example.start is None and example.end is None:
        return cause
    end = "the end" if example.end is None else f"{example.end:g} s"
    return f"From {example.start or 0:g} s to {end}: {cause}"


def unreadable(problems: Sequence[str], total: int) -> ValueError:
    """Returns one error for all the examples, out of `total`, that could not be read."""
    heading = f"{len(problems)} of {total} examples cannot be read. Mend or remove them:"
    return ValueError("\n  ".join([heading, *problems]))
