"""Scores of a classifier's predictions, in NumPy."""

import numpy as np
from numpy.typing import ArrayLike


def average_precision(targets: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """Returns each class's average precision: the mean precision at each of its positives.

    It is not interpolated. Tied scores count as one threshold, so their order does not matter.

    Args:
        targets: Zeros and ones, `(examples, classes)`, or class numbers, `(examples,)`.
        scores: `(examples, classes)`. Higher means more likely. They may be infinite.

    Returns:
        `(classes,)`, with NaN for a class that has no positive example.
    """
    scores = np.asarray(scores, "float64")
    present = _indicators(np.asarray(targets), scores.shape)
    if np.isnan(scores).any():
        raise ValueError(f"`scores` must not be NaN. Received: {np.isnan(scores).sum()} NaNs")
    result = np.full(scores.shape[1], np.nan)
    for column in np.flatnonzero(present.any(0)):
        everything = np.sort(-scores[:, column])
        positives = np.sort(-scores[present[:, column], column])
        hits, retrieved = (np.searchsorted(s, positives, "right") for s in (positives, everything))
        result[column] = np.mean(hits / retrieved)
    return result


def mean_average_precision(targets: ArrayLike, scores: ArrayLike) -> float:
    """Returns mAP: the mean of `average_precision` over the classes that have a positive."""
    precisions = average_precision(targets, scores)
    if np.isnan(precisions).all():
        raise ValueError("mAP needs an example that has a label. Received: only zeros as `targets`")
    return float(np.nanmean(precisions))


def _indicators(targets: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if len(shape) != 2 or targets.shape not in (shape, shape[:1]):
        raise ValueError(
            "`scores` must have shape (examples, classes), and `targets` that or (examples,). "
            f"Received: targets.shape={targets.shape}, scores.shape={shape}"
        )
    limit = shape[1] if targets.ndim == 1 else 2
    if (wrong := targets[~np.isin(targets, np.arange(limit))]).size:
        raise ValueError(f"`targets` must be whole numbers below {limit}. Received: {wrong[0]}")
    return targets[:, None] == np.arange(limit) if targets.ndim == 1 else targets.astype(bool)
