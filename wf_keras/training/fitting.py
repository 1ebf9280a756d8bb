"""`model.fit` that resumes, keeps the best weights, and runs on any number of workers."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from wf_keras.layers import checks
from wf_keras.layers.fine_tuning import FineTunableModel
from wf_keras.training import progress, workers
from wf_keras.training.checkpoint import Checkpoint, assign, values_of
from wf_keras.training.epochs import Data, Figures, OneDevice, Replicas
from wf_keras.training.folder import Folder
from wf_keras.utils.archives import is_archive_intact


class Diverged(FloatingPointError, ValueError):
    """The loss or the weights are no longer finite numbers."""


@workers.reporting_lost_workers()
def fit(
    model: keras.Model,
    train: Data,
    validation: Data | None = None,
    folder: str | os.PathLike[str] | Folder | None = None,
    *,
    epochs: int = 1,
    steps_per_epoch: int | None = None,
    monitor: str = "val_loss",
    tolerance: float = 0.0,
    whole: keras.Model | None = None,
    validation_history: Mapping[str, Sequence[float]] | None = None,
    verbose: bool = True,
) -> dict[str, list[float]]:
    """Trains a compiled model, and leaves it with the weights of its best epoch.

    Build and compile the model in `strategy().scope()`. Called again with the same folder, this
    goes on after the last whole epoch, with the optimizer's state and place in its schedule.

    Args:
        model: A built and compiled model.
        train: A dataset of global batches, which is iterated anew in each epoch. Or a function
            of the epoch (from 0) and a `tf.distribute.InputContext`, which returns that worker's
            share as batches for one replica. With a function, each worker reads only its share,
            and a resumed run sees the batches that an unbroken one would.
        validation: Likewise. Without it, the last epoch is the best.
        folder: Where to keep `model.keras`, the checkpoint and the logs: a path, or a `Folder`
            that has been entered. `None` writes nothing.
        epochs: How many in all, counting those of earlier calls.
        steps_per_epoch: Needed if `train` never ends.
        monitor: The validation figure that picks the best epoch: the lowest if its name ends in
            `loss`, and otherwise the highest.
        tolerance: A later epoch is preferred unless it is worse than the best figure by more than
            this. `0.5 / sqrt(examples)` ignores the noise of a small validation set.
        whole: The model to save, if `model` is a part of it, such as its head.
        validation_history: In place of `validation`, each epoch's figures as they were measured
            elsewhere, such as by cross-validation: `{"val_loss": [...]}`.
        verbose: Whether to report progress on standard error.

    Returns:
        Each figure's value at each epoch, as in `History.history`.

    Raises:
        FloatingPointError: If the loss or a weight is NaN or infinite.
        OSError: If the folder is in use, holds another run, or cannot be written.
    """
    checks.check_counts(epochs=epochs)
    if not (model.compiled and model.built):
        raise ValueError(f"`model` must be built and compiled. Received: model '{model.name}'")
    with contextlib.ExitStack() as stack:
        if folder is not None and not isinstance(folder, Folder):
            folder = stack.enter_context(Folder(folder))
        run = _Run(model, whole or model, folder, progress.say if verbose else lambda _: None)
        run.resume()
        watch = _Watch(verbose)
        kind = Replicas if model.distribute_strategy.num_replicas_in_sync > 1 else OneDevice
        loop = kind(model, [watch])
        steps = steps_per_epoch or _length(train)
        try:
            for epoch in range(len(run.state.history), epochs):
                title, started = f"Epoch {epoch + 1}/{epochs}", time.monotonic()
                watch.counter = progress.Counter(f"{title}: step", steps)
                rate = float(keras.ops.convert_to_numpy(model.optimizer.learning_rate))
                figures = loop.train(train, epoch, steps_per_epoch)
                if validation is not None:
                    figures |= {f"val_{k}": v for k, v in loop.evaluate(validation).items()}
                figures |= {name: v[epoch] for name, v in (validation_history or {}).items()}
                figures = {name: float(v) for name, v in figures.items() if np.ndim(v) == 0}
                is_validated = validation is not None or bool(validation_history)
                best = not is_validated or is_best_epoch(
                    [*run.state.history, figures], monitor, tolerance
                )
                run.record({**figures, "learning_rate": rate}, best)
                shown = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
                run.say(f"{title}: {shown} ({time.monotonic() - started:.0f} s)")
            run.finish()
        finally:
            run.restore_best()
    history = run.state.history
    return {name: [row.get(name, math.nan) for row in history] for name in history[-1]}


class _Run:
    """Keeps a model, its checkpoint and its folder in step.

    The checkpoint is the record. The other files follow from it, and are written again on
    resuming, so a run that is killed between two files loses nothing.
    """

    def __init__(
        self,
        model: keras.Model,
        whole: keras.Model,
        folder: Folder | None,
        say: Callable[[str], None],
    ) -> None:
        self.model, self.folder, self.say = model, folder, say
        self.state = Checkpoint() if folder is None else folder.checkpoint
        with model.distribute_strategy.scope():
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_weights)
            self.saved = whole if folder is None else _without_optimizer(whole)

    def resume(self) -> None:
        state = self.state

        def repair_directory(folder: Folder) -> None:
            is_intact = is_archive_intact(folder.model_path)
            if not (state.finished and is_intact):
                folder.save_model(self.saved)
                folder.save_reports(state)
            if state.finished and not is_intact:
                self.say(
                    f"{folder.model_path} was damaged or missing: restored from the checkpoint."
                )

        if state.history:
            assign(self.model.optimizer.variables, state.optimizer)
            self.restore_best()
            self.say(f"Resuming after epoch {len(state.history)}.")
        self._on_disk(Folder.begin)
        if state.history:
            self._on_disk(repair_directory)
            assign(self.model.variables, state.model)

    def record(self, figures: Figures, best: bool) -> None:
        old, values = self.state, values_of(self.model.variables)
        losses = np.array([figures["loss"], figures.get("val_loss", 0.0)])
        if not all(np.isfinite(value).all() for value in (losses, *values)):
            raise Diverged(self._divergence())
        history = [*old.history, figures]
        self.state = new = Checkpoint(
            history,
            best_epoch=len(history) if best else old.best_epoch,
            model=values,
            optimizer=values_of(self.model.optimizer.variables),
            best=[] if best else old.best or old.model,
        )

        def save(folder: Folder) -> None:
            folder.save_checkpoint(new)
            if best:
                folder.save_model(self.saved)
            folder.save_reports(new)

        self._on_disk(save)
        if self.folder is not None:
            self.folder.checkpoint = new

    def finish(self) -> None:
        def save(folder: Folder) -> None:
            folder.save_reports(self.state)
            folder.save_checkpoint(self.state)

        if not self.state.finished:
            self.state.finished = True
            self._on_disk(save)
        self._on_disk(Folder.commit_replacement)

    def restore_best(self) -> None:
        if self.state.history:
            assign(self.model.variables, self.state.best or self.state.model)

    def _on_disk(self, write: Callable[[Folder], None]) -> None:
        if (folder := self.folder) is not None:
            workers.from_chief(lambda: write(folder))

    def _divergence(self) -> str:
        message = (
            f"Training stopped in epoch {len(self.state.history) + 1}: the loss or the weights "
            "became NaN or infinite. Try a lower learning rate, and check the inputs for NaN."
        )
        if self.folder is None or not self.state.history:
            return message
        kept = f"{self.folder.model_path} is the last good model, of epoch"
        return f"{message} {kept} {self.state.best_epoch}."


class _Watch(keras.callbacks.Callback):
    """Counts steps, and cuts short an epoch whose loss is lost."""

    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self.verbose = verbose
        self.counter = progress.Counter("", None)

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self.verbose:
            self.counter.show(batch + 1)
        if logs and not math.isfinite(logs["loss"]):
            self.model.stop_training = True


def is_best_epoch(history: list[Figures], monitor: str, tolerance: float) -> bool:
    """Tells whether the last epoch is to be kept."""
    if monitor not in history[-1]:
        raise ValueError(f"`monitor` must be one of {list(history[-1])}. Received: {monitor=}")
    sign = 1 if monitor.endswith("loss") else -1
    scores = np.array([sign * figures.get(monitor, math.nan) for figures in history])
    lowest = np.fmin.reduce(scores)
    return bool(np.isnan(lowest) or scores[-1] <= lowest + tolerance)


def _length(data: Data) -> int | None:
    if callable(data):
        return getattr(data, "steps", None)
    if data.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("`train` never ends, so `steps_per_epoch` is needed. Received: None")
    return max(int(data.cardinality()), 0) or None


def _without_optimizer(model: keras.Model) -> keras.Model:
    """Returns a model of the same layers, whose file is a third of the size."""
    if model.compiled and isinstance(model, keras.Function):
        model_class = FineTunableModel if isinstance(model, FineTunableModel) else keras.Model
        return model_class(model.input, model.output, name=model.name)
    return model
