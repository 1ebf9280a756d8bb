"""Asks why TNT gains so little from one saccade, by removing one suspect at a time.

    python -m recipes.tnt_diagnosis path/to/nmnist --out runs/nmnist

Each variant trains `zoo.TNT` on the first saccade, as Table 1 does, on events that were mended
beforehand. Two more give `zoo.InvariantNet`'s network and schedule the plain sum of the events, and
the recovered image. All are scored on the development recordings. This takes ten minutes of a core.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from recipes import nmnist, nmnist_data
from wf_keras.events.simulation import DIGIT_EDGE_EVENTS
from wf_keras.ops.events import event_volume

Mend = Callable[[tf.Tensor], tf.Tensor]


def steady(events: tf.Tensor) -> tf.Tensor:
    """Times each event by its rank, which undoes a saccade's slow start and end."""
    x, y, t, p = tf.unstack(events, 4, axis=-1)
    return tf.stack([x, y, tf.cast(tf.argsort(tf.argsort(t)), t.dtype), p], axis=-1)


def centred(events: tf.Tensor) -> tf.Tensor:
    """Moves the events' centroid at the first event's time to the centre: a true landmark."""
    position, t = events[:, :2], events[:, 2:3] - tf.reduce_min(events[:, 2])
    line = tf.linalg.lstsq(tf.concat([tf.ones_like(t), t / tf.reduce_max(t)], axis=1), position)
    return tf.concat([position - line[0] + 16.5, events[:, 2:]], axis=1)


def unsigned(events: tf.Tensor) -> tf.Tensor:
    """Discards polarity, which flips with the direction of motion."""
    return tf.concat([events[:, :3], tf.abs(events[:, 3:])], axis=1)


def summed(events: tf.Tensor) -> tf.Tensor:
    """Adds the events up to one image, in which a full edge is about 1."""
    return event_volume(events[None], 34, 34, bins=1)[0] / DIGIT_EDGE_EVENTS


VARIANTS: dict[str, list[Mend]] = {
    "TNT": [],
    "TNT, true landmark": [centred],
    "TNT, steady speed": [steady],
    "TNT, both": [steady, centred],
    "TNT, no polarity": [unsigned],
    "TNT, all three": [steady, centred, unsigned],
}


def accuracies(method: str, windows: tf.data.Dataset, mends: list[Mend]) -> list[float]:
    """Trains on the first saccade, and returns the accuracy on each of the three."""
    for mend in mends:
        windows = windows.map(lambda w, mend=mend: {**w, "events": mend(w["events"])})
    seen = windows.filter(lambda w: (w["fold"] != nmnist_data.NO_FOLD) & (w["saccade"] == 1))
    steps = nmnist.Run(method, one_motion=True).steps
    model = nmnist.fit(nmnist.untrained(method, 0), seen.cache().shuffle(1000).repeat(), steps, 0)
    scored = nmnist_data.hits(model, windows.filter(lambda w: w["fold"] == nmnist_data.NO_FOLD))
    return [scored["hit"][scored["saccade"] == number].mean() for number in (1, 2, 3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nmnist", type=Path, help="a folder with part of Train, and no Test")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()

    digits = nmnist_data.Digits(arguments.nmnist, None, arguments.out)
    if digits.is_whole:
        parser.error("this needs a folder without Test, which it must not train on")
    events = digits.real("tnt")
    rows = {name: accuracies("tnt", events, mends) for name, mends in VARIANTS.items()}
    rows["InvariantNet's CNN, summed events"] = accuracies("invariant", events, [summed])
    rows["InvariantNet"] = accuracies("invariant", digits.real("invariant"), [])
    print("| Model | Saccade 1 | 2 | 3 | Mean |\n|---|---|---|---|---|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in [*row, sum(row) / 3])} |")


if __name__ == "__main__":
    main()
