"""The default epochs, batch size and learning rate of `zoo.train`."""

import dataclasses
import math
from typing import Any

import keras

from wf_keras.layers import checks
from zoo import linear_top


@dataclasses.dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float

    def create_cosine_decay(self, steps_per_epoch: int, warmup_fraction: float = 0.0) -> Any:
        steps, peak = self.epochs * steps_per_epoch, self.learning_rate
        if warmup_steps := int(warmup_fraction * steps):
            return keras.optimizers.schedules.CosineDecay(
                peak / warmup_steps,
                steps - warmup_steps,
                warmup_target=peak,
                warmup_steps=warmup_steps,
            )
        return keras.optimizers.schedules.CosineDecay(peak, steps)

    def count_top_steps(self, row_count: int) -> int:
        """Returns the steps in an epoch of the linear top."""
        return max(math.ceil(row_count / self.batch_size), MIN_TOP_STEPS)


MIN_TOP_STEPS = 100  # In an epoch, so that ten epochs converge on however few rows.
TOP = Schedule(10, 64, linear_top.LEARNING_RATE)
FINE_TUNING = Schedule(5, 8, 3e-5)


def create_schedule(
    unfreeze: int | str,
    replica_count: int,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
) -> Schedule:
    """Checks the arguments of `zoo.train`, and fills in the defaults."""
    if unfreeze != "all" and not (isinstance(unfreeze, int) and unfreeze >= 0):
        raise ValueError(f"`unfreeze` must be a number of layers, or 'all'. Received: {unfreeze=}")
    default = FINE_TUNING if unfreeze else TOP
    schedule = Schedule(
        default.epochs if epochs is None else epochs,
        max(default.batch_size, replica_count) if batch_size is None else batch_size,
        default.learning_rate if learning_rate is None else learning_rate,
    )
    checks.check_counts(epochs=schedule.epochs, batch_size=schedule.batch_size)
    checks.check_positive(learning_rate=schedule.learning_rate)
    if schedule.batch_size < replica_count:
        raise ValueError(f"{replica_count} devices need a row each. Received: {batch_size=}")
    return schedule
