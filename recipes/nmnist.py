"""Trains one N-MNIST preset, and scores it on recordings that it never saw.

    python -m recipes.nmnist tnt_nmnist path/to/nmnist --out runs/nmnist

`invariant_nmnist` also needs `--mnist path/to/mnist`. Given all of N-MNIST, this follows the paper:
60,000 steps of 64 windows, and the official test set. Given a part of `Train`, it holds out a fold
and takes minutes on two CPU cores. `docs/results.md` has the expected scores.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import tensorflow as tf

import zoo
from recipes import nmnist_data
from recipes.distortion import distorted_batches
from wf_keras import datasets, training
from wf_keras.files import atomic_path
from zoo import checkpoints

BATCH_SIZE = 64
PAPER_STEPS = 60_000


class Run(NamedTuple):
    """A model and its data: every saccade or the first alone, and simulated digits or none."""

    method: str
    one_motion: bool = False
    simulated: bool = False

    @property
    def name(self) -> str:
        return self.method + "_one_motion" * self.one_motion + "_simulated" * self.simulated

    @property
    def steps(self) -> int:
        """The schedule for a part of N-MNIST. Distorted images take longer to fit than events."""
        return 2000 if self.method == "invariant" else 600 if self.one_motion else 1000


PRESETS = {
    "baseline_nmnist": Run("baseline"),
    "tnt_nmnist": Run("tnt"),
    "tnt_landmark_nmnist": Run("tnt_landmark"),
    "invariant_nmnist_one_motion": Run("invariant", one_motion=True),
    "invariant_nmnist": Run("invariant", simulated=True),
}


def train(run: Run, digits: nmnist_data.Digits, fold: int) -> keras.Model:
    """Returns the model of one fold, from `digits.folder` if it is there already."""
    real = digits.train(run.method, fold, run.one_motion)

    def from_scratch(windows: tf.data.Dataset, steps: int, seed: int) -> keras.Model:
        steps = PAPER_STEPS if digits.is_whole else steps
        return fit(untrained(run.method, seed), windows, steps, seed)

    def on_both() -> keras.Model:
        # No fold's digits are simulated, so all the folds can start from one model.
        simulated = digits.simulated(run.method)
        model = kept(
            digits.folder / f"{run.name}.keras", lambda: from_scratch(simulated, 10_000, 0)
        )
        mixed = tf.data.Dataset.sample_from_datasets([real, simulated], seed=fold)
        rate = 2e-4 if run.method == "invariant" else 1e-3
        return fit(model, mixed, PAPER_STEPS // 10 if digits.is_whole else 400, fold, rate)

    path = digits.folder / f"{run.name}_fold{fold}.keras"
    return kept(path, on_both if run.simulated else lambda: from_scratch(real, run.steps, fold))


def untrained(method: str, seed: int) -> keras.Model:
    keras.utils.set_random_seed(seed)
    if method == "invariant":
        return zoo.InvariantNet(weights=None)
    return zoo.EventClassifier(weights=None, method=method)


def fit(
    model: keras.Model, windows: tf.data.Dataset, steps: int, seed: int, rate: float = 4e-3
) -> keras.Model:
    """Trains on an endless stream of windows, which are recovered images for `InvariantNet`."""
    if model.name == "invariant_net":
        batches = distorted_batches(windows, BATCH_SIZE, seed)
    else:
        # TNT magnifies a shift of early events, so it gets a smaller one.
        shift = 2 if model.name == "baseline" else 1
        augmentation = datasets.EventAugmentation(34, 34, shift, zoom=0.12, drop=0.3)
        batches = datasets.event_batches(windows, BATCH_SIZE, augmentation, seed)
    warmup = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=rate, warmup_steps=warmup
    )
    batches = batches.map(lambda inputs, label: (inputs, tf.one_hot(label, 10)))
    with training.replicated(nmnist_data.after_recovery(model)) as trained:
        trained.compile(
            keras.optimizers.AdamW(schedule, weight_decay=0.05),
            keras.losses.CategoricalCrossentropy(label_smoothing=0.1),
            steps_per_execution=50,
        )
        training.fit(trained, batches, steps_per_epoch=steps)
    return keras.Model(model.input, model.output, name=model.name)  # Without the optimizer.


def kept(path: Path, make: Callable[[], keras.Model]) -> keras.Model:
    """Saves each model once, so that a stopped run goes on where it was."""
    if not training.from_chief(lambda: b"kept" * path.exists()):
        model = make()

        def save() -> None:
            with atomic_path(path) as unfinished:
                model.save(unfinished)

        training.from_chief(save)
    return zoo.load(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("nmnist", type=Path, help="the folder that holds Train, and perhaps Test")
    parser.add_argument("--mnist", type=Path, help="the folder of MNIST's idx files")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    run = PRESETS[arguments.preset]
    if run.simulated and arguments.mnist is None:
        parser.error(f"{arguments.preset} needs --mnist")

    digits = nmnist_data.Digits(arguments.nmnist, arguments.mnist, arguments.out)
    model = train(run, digits, 0)
    if not training.is_chief():
        return
    path = arguments.out / f"{arguments.preset}.safetensors"
    weights = checkpoints.Checkpoint(str(path.absolute()), checkpoints.save(model, path))
    checkpoints.assign(model, weights.read())  # The score is that of the half-precision file.
    hits = nmnist_data.hits(model, digits.real(run.method).filter(lambda w: w["fold"] == 0))["hit"]
    print(f"{path}: SHA-256 {weights.sha256}; {hits.mean():.4f} on {len(hits)} held-out saccades")


if __name__ == "__main__":
    main()
