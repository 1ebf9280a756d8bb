"""The real and simulated digits of Table 1, and which of them a model may see."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import zoo
from wf_keras import datasets, training
from wf_keras.datasets.n_moving_mnist import moving_digits, read_mnist
from wf_keras.events import to_batch
from wf_keras.events.simulation import simulate_digit

FOLDS = 5
DEVELOPMENT = 200
"""Settings were chosen by their scores on the recordings up to this number, so no fold has them."""
NO_FOLD = -1

Example = dict[str, Any]


class Digits:
    """Windows with `events` and `label`, each made once, when it is first read.

    Nothing before `InvariantNet`'s recovered image has weights. So for the method `"invariant"`,
    `events` holds that image.

    Args:
        nmnist: N-MNIST in its official layout. With `Test`, that is the only fold.
        mnist: The folder of MNIST's idx files, which only simulated digits need.
        out: Where TFDS prepares N-MNIST, and the parent of `folder`, where models are kept.
        test_digits: How many of MNIST's test digits `moving` has, in 30 directions each.
    """

    def __init__(
        self, nmnist: Path, mnist: Path | None, out: Path, test_digits: int = 1000
    ) -> None:
        # The chief goes first, so that any other workers find the data prepared.
        training.from_chief(lambda: datasets.prepare(datasets.NMnist, nmnist, out))
        builder = datasets.prepare(datasets.NMnist, nmnist, out)
        splits = builder.as_dataset()
        # Named after the data's fingerprint, so that no run takes another's models for its own.
        self.folder = out / Path(builder.data_dir).parents[1].name
        self.test_digits = test_digits
        self.is_whole = "test" in splits
        self.folds = range(1 if self.is_whole else FOLDS)
        if self.is_whole:
            real = _saccades(splits["train"], lambda _: NO_FOLD)
            real = real.concatenate(_saccades(splits["test"], lambda _: 0))
            held_out = set()
        else:
            real = _saccades(
                splits["train"], lambda n: tf.where(n > DEVELOPMENT, n % FOLDS, NO_FOLD)
            )
            held_out = {int(each["id"]) for each in splits["train"] if each["id"] > DEVELOPMENT}

        self._events = {"real": real}
        if mnist is not None:
            images, labels = (column[:test_digits] for column in read_mnist(mnist, "test"))
            self._events["moving"] = _dataset(lambda: moving_digits(images, labels))
            self._events["simulated"] = _dataset(lambda: simulated_digits(mnist, held_out))
        self._cached: dict[tuple[str, bool], tf.data.Dataset] = {}

    def real(self, method: str) -> tf.data.Dataset:
        """N-MNIST's saccades, with `saccade` and the `fold` that holds them out."""
        return self._windows("real", method)

    def moving(self, method: str) -> tf.data.Dataset:
        """The start of N-MOVING-MNIST, with `direction`."""
        return self._windows("moving", method)

    def train(self, method: str, fold: int, one_motion: bool) -> tf.data.Dataset:
        """An endless shuffle of the saccades that a fold does not hold out."""
        last = 1 if one_motion else 3
        seen = self.real(method).filter(lambda w: (w["fold"] != fold) & (w["saccade"] <= last))
        return _endless(seen, fold)

    def simulated(self, method: str) -> tf.data.Dataset:
        """An endless shuffle of MNIST's training digits, but none that any fold holds out."""
        return _endless(self._windows("simulated", method), 0)

    def _windows(self, kind: str, method: str) -> tf.data.Dataset:
        key = kind, method == "invariant"
        if key not in self._cached:
            windows = self._events[kind]
            self._cached[key] = (_recovered(windows) if method == "invariant" else windows).cache()
            self._cached[key].reduce(0, lambda count, _: count + 1)  # A cache fills in one pass.
        return self._cached[key]


def simulated_digits(mnist: Path, held_out: set[int]) -> Iterator[Example]:
    """Yields each of MNIST's training digits in a random direction, unless it is held out."""
    rng = np.random.default_rng(0)
    # A recording's number is its digit's index in MNIST, plus one.
    for number, (digit, label) in enumerate(zip(*read_mnist(mnist, "train"), strict=True), 1):
        if number not in held_out:
            direction = int(rng.integers(360))
            events = to_batch([simulate_digit(digit, direction, rng).events])[0]
            yield {"events": events, "label": label, "direction": direction}


def after_recovery(model: keras.Model) -> keras.Model:
    """Returns the part of a model that takes what `Digits` gives."""
    if model.name != "invariant_net":
        return model
    return keras.Model(model.get_layer("recovery").output, model.output)


def hits(model: keras.Model, windows: tf.data.Dataset) -> dict[str, np.ndarray]:
    """Returns whether each window is classified rightly, as `hit`, beside its other fields."""
    scorer, batches = after_recovery(model), []
    for batch in windows.padded_batch(120).as_numpy_iterator():
        guesses = scorer.predict_on_batch(batch.pop("events")).argmax(axis=-1)
        batches.append({**batch, "hit": guesses == batch["label"]})
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _saccades(recordings: tf.data.Dataset, fold_of: Callable[[tf.Tensor], Any]) -> tf.data.Dataset:
    windows = datasets.split_saccades(recordings)
    return windows.map(lambda window: {**window, "fold": tf.cast(fold_of(window["id"]), tf.int32)})


def _dataset(examples: Callable[[], Iterator[Example]]) -> tf.data.Dataset:
    number = tf.TensorSpec((), tf.int64)
    signature = {"events": tf.TensorSpec((None, 4)), "label": number, "direction": number}
    return tf.data.Dataset.from_generator(
        lambda: ({name: each[name] for name in signature} for each in examples()),
        output_signature=signature,
    )


def _recovered(windows: tf.data.Dataset) -> tf.data.Dataset:
    model = zoo.InvariantNet(weights=None)
    recover = keras.Model(model.input, model.get_layer("recovery").output)
    return windows.padded_batch(60).map(lambda b: {**b, "events": recover(b["events"])}).unbatch()


def _endless(windows: tf.data.Dataset, seed: int) -> tf.data.Dataset:
    pairs = windows.map(lambda window: {"events": window["events"], "label": window["label"]})
    return pairs.shuffle(20_000, seed).repeat()
