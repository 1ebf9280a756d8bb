"""Comparing an export with its Keras model. A failed conversion does not always raise."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from wf_keras.export.reference import predict_rows
from wf_keras.export.signatures import Runner, Specs
from wf_keras.export.trials import trial_inputs
from wf_keras.layers.metadata import is_multi_label, labels_of

# Wider than rounding, because rounding in the camera's motion moves a few nearest samples.
_TOLERANCE = 0.02
_LOG_TOLERANCE = 0.05  # As a share of how much a log probability varies between the inputs.
_ROUNDING = 1e-4


def verify(model: keras.Model, specs: Specs, load: Callable[[], Runner]) -> float:
    """Returns the largest difference in a probability, or raises if the answers disagree."""
    trials = trial_inputs(model, specs)
    # A GPU's products are less exact than float32.
    with tf.device("CPU"):
        try:
            answers = list(map(load(), trials))
        except Exception as error:  # Each runtime has error classes of its own.
            cause = " ".join(str(error).split())[:400]
            raise ValueError(f"The export of '{model.name}' does not run: {cause}") from error
        expected = np.concatenate([predict_rows(model, trial) for trial in trials])
    if not np.isfinite(expected).all():
        raise ValueError(f"Model '{model.name}' itself gives NaN or infinity. Check its weights.")
    scores = np.concatenate([answer["probabilities"] for answer in answers])
    if scores.shape != expected.shape or not _agree(scores, expected, is_multi_label(model)):
        raise ValueError(
            f"The export of '{model.name}' gives other probabilities than the Keras model, so it "
            f"was not kept. The first are {scores[0, :3]}, in place of {expected[0, :3]}."
        )
    names = [tf.compat.as_text(name) for answer in answers for name in answer["label"]]
    best = [labels_of(model)[number] for number in scores.argmax(axis=1)]
    if names != best:
        raise ValueError(f"The export of '{model.name}' gives the labels {names}, not {best}.")
    return float(np.abs(scores - expected).max())


def _agree(scores: np.ndarray, expected: np.ndarray, multi_label: bool) -> bool:
    """Compares logarithms too, which show what a saturated or nearly flat softmax hides."""
    # Runtimes approximate a sigmoid's tails, but not a softmax's.
    floor = 1e-3 if multi_label else 1e-30
    logs, expected_logs = (np.log(np.maximum(each, floor)) for each in (scores, expected))
    allowed = _LOG_TOLERANCE * np.ptp(expected_logs, axis=0).max()
    allowed += _ROUNDING * (1 + np.abs(expected_logs).max())
    close = np.abs(scores - expected) <= _TOLERANCE
    return bool(np.all(close & (np.abs(logs - expected_logs) <= allowed)))
