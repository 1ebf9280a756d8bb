import shutil
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.video.video_files import write
from wf_keras.datasets import Example, Examples, hold_out, read_examples
from wf_keras.datasets.grouping import find_groups
from wf_keras.datasets.holding_out import NO_FOLD, assign_folds


def create_examples(paths, kind="events"):
    return Examples([Example(Path(path), (Path(path).parts[0],)) for path in paths], kind)


def get_partition(values):
    indices = defaultdict(list)
    for index, value in enumerate(values):
        indices[value].append(index)
    return sorted(indices.values())


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{label}_{source}_{take}.mp4",
        "{label}/v_{label}_g0{source}_c0{take}.avi",
        "{label}/{label} {source} ({take}).mp4",
        "{label}/{label}-scene{source}-part{take}_trimmed.mp4",
        "{label}/{label}_{source}{letter}.mp4",
        "{label}/{label}_{name}_{take}.mp4",
        "{label}/{label}{name}_{label}_{letter}_np1_{take}.avi",
        "{label}/{label}_{name}/{take}.mp4",
        "{label}/{label}_{source}_{take}_720p.mp4",
        "{label}/{label}{name}_0000{take}0_0000{take}9.mp4",
    ],
)
def test_names_identify_the_source(pattern):
    rows = [(label, s, t) for label in ("wave", "run") for s in range(3) for t in range(3)]
    names = ("ana", "ben", "cy")
    paths = [
        pattern.format(label=label, source=s, take=t, name=names[s], letter="abc"[t])
        for label, s, t in rows
    ]
    group_ids = find_groups(create_examples(paths)).ids
    assert get_partition(group_ids) == get_partition(row[:2] for row in rows)


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{label}_{n:02}.mp4",
        "{label}/{n}.bin",
        "{label}/IMG_{n}.jpg",
        "{label}/cam1_{n}.mp4",
    ],
)
def test_a_plain_sequence_number_is_no_group(pattern):
    paths = [pattern.format(label=label, n=n) for label in ("wave", "run") for n in range(12)]
    assert find_groups(create_examples(paths)).group_count == 24


def test_a_subject_in_the_name_is_one_group_across_classes():
    paths = [
        f"{label}/user0{n}_{light}.aedat"
        for n in range(3)
        for label in "ab"
        for light in ("led", "sun")
    ]
    assert find_groups(create_examples(paths)).ids.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_a_name_that_a_whole_class_shares_is_no_group():
    paths = [f"{name}_{n}.bin" for name in ("fall/fall", "normal/adl") for n in range(10)]
    grouping = find_groups(create_examples(paths))
    assert (grouping.group_count, grouping.single_source_labels) == (20, set())


@pytest.mark.parametrize(("labels", "group_count", "reported"), [("b", 5, ""), ("bc", 16, "bc")])
def test_classes_with_one_scene_leave_the_others_grouped(labels, group_count, reported):
    paths = [f"a/a_{scene}_{take}.bin" for scene in range(4) for take in range(3)]
    paths += [f"{label}/{label}_0_{take}.bin" for label in labels for take in range(6)]
    grouping = find_groups(create_examples(paths))
    assert (grouping.group_count, grouping.single_source_labels) == (group_count, set(reported))


def test_given_groups_ignore_case_and_disable_inference():
    groups = ["Ben", "ben", "ana", "cy"]
    examples = [Example(Path(f"a_1_{n}.bin"), ("a",), group=g) for n, g in enumerate(groups)]
    assert find_groups(Examples(examples, "events")).ids.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_identical_files_stay_on_one_side(tmp_path, seed):
    paths = [tmp_path / f"{index}.bin" for index in range(10)]
    for index, path in enumerate(paths):
        path.write_bytes(bytes([index % 5]) * 5)
    parts = hold_out(Examples([Example(path, ("a",)) for path in paths], "events"), 0.4, seed)
    train, validation = ({example.path.read_bytes() for example in part} for part in parts)
    assert (len(train), len(validation)) == (3, 2)


def write_scene(path, scene_seed, take_seed, brightness=1.0):
    """Writes a textured scene of its own colors, with a small offset and a moving square."""
    scene_random, take_random = map(np.random.default_rng, (scene_seed, take_seed))
    scene = cv2.resize(scene_random.uniform(0, 255, (4, 5, 3)), (70, 54))
    top, left, row = take_random.integers(4, size=3)
    scene += take_random.normal(0, 1, scene.shape)
    frames = np.repeat(scene[None, top : top + 48, left : left + 64], 4, axis=0)
    for index, frame in enumerate(frames):
        frame[10 * row : 10 * row + 8, 12 * index : 12 * index + 8] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, (frames.clip(0, 255) * brightness).astype("uint8"), rate=10)


@pytest.mark.parametrize("brightness", [1.0, 0.1])
def test_scenes_are_found_by_appearance(tmp_path, brightness):
    for index in range(18):
        write_scene(tmp_path / "ab"[index // 9] / f"{index}.mp4", index // 3, index, brightness)
    grouping = find_groups(read_examples(tmp_path))
    assert all(len(set(takes)) == 1 for takes in grouping.ids.reshape(6, 3))
    # These scenes share a palette, so two may count as one. Each class keeps one to hold out.
    assert all(len(set(ids)) >= 2 for ids in grouping.ids.reshape(2, 9))
    assert list(grouping.evidence) == ["similar scenes"]

    for index, path in enumerate(example.path for example in read_examples(tmp_path)):
        path.rename(path.with_stem(f"scene_{index // 3}_{index % 3}"))
    assert find_groups(read_examples(tmp_path)).ids.tolist() == [index // 3 for index in range(18)]


def test_one_fixed_camera_still_allows_validation(tmp_path):
    for index in range(8):
        write_scene(tmp_path / "ab"[index % 2] / f"{index}.mp4", 0, 100 + index)
    grouping = find_groups(read_examples(tmp_path))
    assert grouping.single_source_labels == {"a", "b"}
    assert grouping.group_count == 8


@pytest.mark.parametrize("name", ["ucf_groups", "duplicates"])
def test_user_files_stay_on_one_side(real_data, name):
    examples = read_examples(real_data / "user_files" / name)
    for seed in range(10):
        train, validation = (
            {
                (
                    example.labels,
                    example.path.stem[:6] if name == "duplicates" else example.path.stem[:-4],
                )
                for example in part
            }
            for part in hold_out(examples, 0.3, seed)
        )
        assert validation
        assert not train & validation


def test_splits_that_share_a_file_or_group_are_refused(tmp_path):
    (first := tmp_path / "first.bin").write_bytes(b"12345")
    copy, other = Path(shutil.copy(first, tmp_path / "copy.bin")), tmp_path / "other.bin"
    for rows, message in [
        ([(first, None), (copy, None)], r"first\.bin \(train\) is a copy of .*copy\.bin \(test\)"),
        ([(first, None), (first, None)], r"first\.bin is in train and in test"),
        ([(first, "Ben"), (other, "ben")], "Group 'Ben' is in train and in test"),
    ]:
        pairs = zip(rows, (None, "test"), strict=True)
        examples = [Example(path, ("a",), split, group) for (path, group), split in pairs]
        with pytest.raises(ValueError, match=message):
            hold_out(Examples(examples, "events"))


def test_a_rare_group_with_another_label_in_each_split_is_a_warning():
    examples = [Example(Path(f"{n}.bin"), ("ab"[n % 2],), group=str(n)) for n in range(30)]
    with pytest.warns(UserWarning, match="different labels: '0'"):
        hold_out(Examples([*examples, Example(Path("x"), ("b",), "test", "0")], "events"))
    with pytest.raises(ValueError, match="Group '0'"):
        hold_out(Examples([*examples, Example(Path("x"), ("a",), "test", "0")], "events"))


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_every_class_in_training(seed):
    random = np.random.default_rng(seed)
    labels = random.choice([*"abcdef"], 40, p=[0.4, 0.3, 0.15, 0.1, 0.03, 0.02])
    group_ids = np.unique(random.integers(15, size=40), return_inverse=True)[1]
    folds = assign_folds(
        create_examples(f"{x}/{n}" for n, x in enumerate(labels)), group_ids, 5, seed
    )
    assert len({*zip(group_ids, folds, strict=True)}) == len({*group_ids})
    assert np.mean(folds == NO_FOLD) < 0.5
    for fold in range(5):
        assert {*labels[folds != fold]} == {*labels}


def test_folds_are_stratified():
    labels = [*"a" * 50, *"b" * 10]
    folds = assign_folds(create_examples(f"{x}/1" for x in labels), np.arange(60), 5, 0)
    expected = {(label, fold): n for fold in range(5) for label, n in (("a", 10), ("b", 2))}
    assert Counter(zip(labels, folds.tolist(), strict=True)) == expected
