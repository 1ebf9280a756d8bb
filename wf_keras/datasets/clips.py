"""One tf.data pipeline from files or TFDS records to a video model's clips."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from wf_keras.datasets.buffering import buffered
from wf_keras.datasets.cache import Cache
from wf_keras.datasets.clip_loading import ClipLoader
from wf_keras.datasets.examples import Example
from wf_keras.gaze_names import GAZES
from wf_keras.layers.checks import check_choice, check_counts, check_positive
from wf_keras.video.clip import DEFAULT_RATE, Clip
from wf_keras.video.gazes import gaze
from wf_keras.video.view import check_size

Inputs = dict[str, tf.Tensor]
Record = dict[str, Any]

# The records that wait to be shuffled: every path, but few decoded pictures.
_SHUFFLED = {"path": 2**20, "video": 32, "image": 1024}
_BUFFERED_CLIPS, _BUFFERED_BYTES = 64, 2**28


def gaze_inputs(
    frames: tf.Tensor,
    kind: str = "stabilization",
    size: tuple[int, int] = (224, 224),
    frame_rate: float = DEFAULT_RATE,
    **options: Any,
) -> Inputs:
    """Applies `video.gaze` to one clip, inside `Dataset.map`.

    Args:
        frames: uint8 RGB, `(time, height, width, 3)`.
        kind: The eye movement.
        size: The view's height and width.
        frame_rate: The clip's frames a second, by which pursuit and fixation measure time.
        **options: `gaze`'s other arguments. `boxes` and `motion` may be tensors.

    Returns:
        A World model's inputs for one clip: uint8 `frames` and float32 `transforms`.
    """
    check_choice("kind", kind, GAZES)
    check_positive(frame_rate=frame_rate)
    tensors = {name: value for name, value in options.items() if tf.is_tensor(value)}

    def look(frames: np.ndarray, *values: Any) -> list[np.ndarray]:
        clip = Clip(frames, np.arange(len(frames)) / frame_rate)
        view = gaze(clip, kind, size, **options | dict(zip(tensors, values, strict=True)))
        return [view.frames, view.transforms]

    length = options.get("count", 64) if kind == "saccades" else frames.shape[0]
    arrays = tf.numpy_function(look, [frames, *tensors.values()], [tf.uint8, tf.float32])
    return _as_inputs(arrays, length, size)


def clip_dataset(
    model: keras.Model,
    paths: Sequence[str | os.PathLike[str] | Example],
    labels: ArrayLike | None = None,
    training: bool = False,
    flip: bool = False,
    seed: int | None = None,
    *,
    clips: int = 1,
    cache: Cache | bool = True,
    **options: Any,
) -> tf.data.Dataset:
    """Makes a dataset of clips from videos, photos or folders of frames. Batch it for `model.fit`.

    Args:
        model: The clips get its length, size, frame rate and gaze, as they do in prediction. A
            shorter video holds its first and last frames.
        paths: The files, or `Example`s, whose clips lie between their `start` and `end`. A file
            that cannot be read stops the iteration, with an error that names it.
        labels: Optionally, a label for each file.
        training: If true, each epoch shuffles the files and takes a random span and crop of each.
            Otherwise the clip is the middle of its file.
        flip: Whether `training` mirrors half the clips, which corrupts labels such as "swipe left".
        seed: Makes the sequence of epochs repeatable.
        clips: How many clips each file gives. Without `training` they follow one another, evenly
            spread from its beginning to its end.
        cache: Where camera motion and the default detector's boxes are kept. True is `Cache()`.
        **options: `gaze`'s other arguments, such as `detector`, and two functions:
            `before(clip, random)` returns a changed `Clip` before the gaze, given a NumPy
            generator, and `after(view)` returns a changed `View` at the end.

    Returns:
        A dataset of `{"frames": ..., "transforms": ...}`, or of that paired with its label.
    """
    loader = ClipLoader(model, training, flip, cache, **options)
    if isinstance(paths, str | os.PathLike):
        raise ValueError(f"`paths` must be a list of paths. Received: paths={paths!r}")
    if not len(paths) or (labels is not None and np.shape(labels)[:1] != (len(paths),)):
        raise ValueError(
            "Expected at least one path, and a label for each if any. "
            f"Received: {len(paths)} paths, labels.shape={np.shape(labels)}"  # type: ignore[arg-type]
        )

    def locate(index: np.ndarray) -> tuple[Any, ...]:
        file = paths[int(index)]
        return (file.path, file.start, file.end) if isinstance(file, Example) else (file,)

    records = {"source": np.arange(len(paths))}
    records |= {} if labels is None else {"label": np.asarray(labels)}
    dataset = tf.data.Dataset.from_tensor_slices(records)
    return _pipeline(dataset, locate, loader, clips, _SHUFFLED["path"], seed)


def tfds_clips(
    model: keras.Model,
    records: tf.data.Dataset,
    training: bool = False,
    flip: bool = False,
    seed: int | None = None,
    *,
    frame_rate: float = DEFAULT_RATE,
    clips: int = 1,
    cache: Cache | bool = True,
    **options: Any,
) -> tf.data.Dataset:
    """Is `clip_dataset` for a split of any TFDS set of videos or photos.

    Example:

    ```python
    records = tfds.load("ucf101", split="train", shuffle_files=True)
    model.fit(tfds_clips(model, records, training=True, frame_rate=25).batch(2))
    ```

    Args:
        model: As for `clip_dataset`, like the arguments that are not listed here.
        records: Dictionaries with a file's `path`, or a decoded `video` or `image`, uint8 RGB or
            grey. Their `label` is a clip's target. If they have `labels` and timed `actions`, as
            `Charades` does, the target is 1 for each class under way during the clip, and else 0.
        frame_rate: Frames a second of a decoded `video`, which TFDS does not record.
    """
    loader = ClipLoader(model, training, flip, cache, **options)
    check_positive(frame_rate=frame_rate)
    key = _source_key(records)

    def locate(source: Any) -> tuple[Any, ...]:
        if key == "path":
            return (os.fsdecode(np.asarray(source).item()),)
        frames = source if key == "video" else source[None]
        frames = np.broadcast_to(frames, (*frames.shape[:3], 3))
        return (Clip(frames, np.arange(len(frames)) / frame_rate),)

    def needed(record: Record) -> Record:
        # In other sets, `actions` are a robot's commands.
        is_timed = "labels" in record and isinstance(record.get("actions"), dict)
        names = ("labels", "actions") if is_timed else ("label",)
        return {"source": record[key], **{name: record[name] for name in names if name in record}}

    return _pipeline(records.map(needed), locate, loader, clips, _SHUFFLED[key], seed)


def _source_key(records: tf.data.Dataset) -> str:
    features = getattr(records, "element_spec", records)
    forms = {"path": (tf.string, 0), "video": (tf.uint8, 4), "image": (tf.uint8, 3)}
    for key, form in forms.items() if isinstance(features, dict) else ():
        spec = features.get(key)
        is_tensor = isinstance(spec, tf.TensorSpec) and (spec.dtype, spec.shape.rank) == form
        if is_tensor and (key == "path" or spec.shape[-1] in (1, 3, None)):
            return key
    raise ValueError(
        "`records` must be one split, not batched, of dictionaries with a `path`, or a `video` or "
        f"`image` in uint8 RGB or grey. Rename another feature with `map`. Received: {features}"
    )


def _pipeline(
    records: tf.data.Dataset,
    locate: Callable[[Any], tuple[Any, ...]],
    loader: ClipLoader,
    clips: int,
    shuffled: int,
    seed: int | None,
) -> tf.data.Dataset:
    """`locate` turns a record's `source` into a file or clip, and perhaps a start and an end."""
    check_counts(clips=clips)

    def load(source: Any, number: np.ndarray, clip_seed: np.ndarray) -> list[np.ndarray]:
        position = int(number) / (clips - 1) if clips > 1 else 0.5
        view, span = loader.load(position, np.random.default_rng(int(clip_seed)), *locate(source))
        return [view.frames, view.transforms, np.array(span, "float32")]

    def example(numbered: tuple[Record, tf.Tensor], clip_seed: tf.Tensor) -> Any:
        record, number = numbered
        *arrays, span = tf.numpy_function(
            load, [record["source"], number, clip_seed], [tf.uint8, tf.float32, tf.float32]
        )
        inputs = _as_inputs(arrays, loader.settings.length, loader.size)
        if "actions" in record:
            return inputs, _under_way(record["actions"], span, record["labels"].shape[0])
        return (inputs, record["label"]) if "label" in record else inputs

    numbered = records.flat_map(
        lambda record: tf.data.Dataset.range(clips).map(lambda n: (record, n))
    )
    if (count := int(records.cardinality())) > 0:
        numbered = numbered.apply(tf.data.experimental.assert_cardinality(count * clips))
    if loader.training:
        numbered = numbered.shuffle(min(shuffled, count * clips) if count > 0 else shuffled, seed)
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    else:  # Every model that is scored meets the same random changes.
        seeds = tf.data.Dataset.random(seed or 0)
    examples = tf.data.Dataset.zip(numbered, seeds).map(example, tf.data.AUTOTUNE)
    # The caller batches them later, so there must be room for a batch of any usual size.
    fitting = _BUFFERED_BYTES // (3 * loader.settings.length * math.prod(loader.size))
    return buffered(examples, int(np.clip(fitting, 1, _BUFFERED_CLIPS)))


def _under_way(actions: Record, span: tf.Tensor, classes: int) -> tf.Tensor:
    overlaps = (actions["start"] < span[1]) & (actions["end"] > span[0])
    counts = tf.reduce_sum(tf.one_hot(tf.where(overlaps, actions["label"], -1), classes), 0)
    return tf.ensure_shape(tf.minimum(counts, 1.0), (classes,))


def _as_inputs(arrays: list[tf.Tensor], length: int | None, size: tuple[int, int]) -> Inputs:
    return {
        "frames": tf.ensure_shape(arrays[0], (length, *check_size(size), 3)),
        "transforms": tf.ensure_shape(arrays[1], (length, 3, 3)),
    }
