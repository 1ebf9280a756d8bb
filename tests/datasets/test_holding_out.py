import dataclasses
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from wf_keras.datasets import Example, Examples, hold_out


def examples_of(labels, **fields):
    columns = {"path": [Path(f"{n}.mp4") for n in range(len(labels))], **fields}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return Examples(
        [Example(labels=tuple(names), **row) for names, row in zip(labels, rows, strict=True)],
        "video",
    )


def test_each_class_gives_its_share_and_a_seed_repeats():
    examples = examples_of("a" * 50 + "b" * 10 + "c")
    train, validation = hold_out(examples, 0.2, seed=1)
    assert Counter(example.labels[0] for example in validation) == {"a": 10, "b": 2}
    assert Counter([*train, *validation]) == Counter(examples)
    assert train.labels == validation.labels == ("a", "b", "c")
    assert list(validation) == list(hold_out(examples, 0.2, 1)[1])
    assert list(validation) != list(hold_out(examples, 0.2, 2)[1])


@pytest.mark.parametrize("seed", range(20))
def test_files_and_groups_stay_together_and_every_class_trains(seed):
    random = np.random.default_rng(seed)
    examples = examples_of(
        ["".join(random.choice([*"abcdefghijkl"], random.integers(3), False)) for _ in range(40)],
        path=[Path(f"{n}.mp4") for n in random.integers(60, size=40)],
        group=[None if n > 20 else str(n) for n in random.integers(40, size=40)],
    )
    train, validation = hold_out(examples, random.uniform(0.1, 0.9), seed)
    assert validation
    assert not {e.path for e in train} & {e.path for e in validation}
    assert {e.group for e in train} & {e.group for e in validation} <= {None}
    assert train.targets().any(0).all()


def test_a_link_stays_with_its_file(tmp_path):
    (tmp_path / "link.mp4").symlink_to(tmp_path / "file.mp4")
    examples = examples_of("aa", path=[tmp_path / "link.mp4", tmp_path / "file.mp4"])
    assert not hold_out(examples, 0.5)[1]


@pytest.mark.parametrize(
    ("labels", "share", "held"), [("ab", 0.5, 0), ("aab", 0.1, 1), ("aa", 0, 0)]
)
def test_very_little_data(labels, share, held):
    assert len(hold_out(examples_of(labels), share)[1]) == held


def test_the_datas_own_splits_are_kept():
    examples = examples_of("aaaa", split=["train", None, "test", "validation"])
    assert [list(part) for part in hold_out(examples)] == [[*examples[:2]], [examples[3]]]
    assert examples[2] not in [e for part in hold_out(examples[:3], 0.5) for e in part]
    with pytest.raises(ValueError, match="none is for training"):
        hold_out(examples[2:])
    unseen = dataclasses.replace(examples[2], labels=("b",))
    with pytest.warns(UserWarning, match="no training example: b"):
        hold_out(Examples([examples[0], unseen], "video"))


def test_targets_follow_a_models_order():
    examples = examples_of("aéa")
    assert examples.targets(["e\u0301", "x", "a"]).tolist() == [2, 0, 2]
    with pytest.raises(ValueError, match=r"\(a, b\). Received: é"):
        examples.targets(["a", "b"])


def test_examples_may_have_text_paths_and_lists_of_labels():
    examples = Examples([Example(f"{n}.mp4", ["a"]) for n in range(4)], "video")
    assert [len(part) for part in hold_out(examples, 0.5)] == [2, 2]
