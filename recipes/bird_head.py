"""The linear head of `recipes.birds`, and the choice of its settings on training photos alone."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

SHRINKAGES = (0.1, 0.3, 0.6, 0.85)


class Vectors(NamedTuple):
    """What a head is given of each photo. Both are `(photos, crops, channels)`."""

    learned: np.ndarray
    """Each is a training example, so several crops are augmentation."""
    scored: np.ndarray
    """Their logits are averaged."""


class Head(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def classify(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors.mean(axis=1) @ self.kernel + self.bias).argmax(axis=-1)


class Choice(NamedTuple):
    setting: str
    shrinkage: float
    accuracy: float


def fit(vectors: np.ndarray, labels: np.ndarray, shrinkages: Sequence[float]) -> list[Head]:
    """Returns a linear discriminant for each shrinkage of the covariance within a class.

    In cross-validation it did as well as logistic regression, and it has a closed form.
    """
    means = np.stack([vectors[labels == label].mean((0, 1)) for label in range(labels.max() + 1)])
    residuals = (vectors - means[labels, None]).reshape(-1, vectors.shape[-1])
    covariance = residuals.T @ residuals / len(residuals)
    sphere = np.eye(len(covariance), dtype=covariance.dtype) * covariance.diagonal().mean()
    kernels = (np.linalg.solve((1 - s) * covariance + s * sphere, means.T) for s in shrinkages)
    return [Head(kernel, -0.5 * (means.T * kernel).sum(axis=0)) for kernel in kernels]


def choose(settings: Mapping[str, Vectors], labels: np.ndarray, seed: int) -> Choice:
    """Returns the setting and shrinkage that do best in five-fold cross-validation."""
    count = min(5, np.bincount(labels).min())
    folds = StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels)
    hits = dict.fromkeys(itertools.product(settings, SHRINKAGES), 0)
    for (kept, held), (name, vectors) in itertools.product(folds, settings.items()):
        heads = fit(vectors.learned[kept], labels[kept], SHRINKAGES)
        for shrinkage, head in zip(SHRINKAGES, heads, strict=True):
            hits[name, shrinkage] += (head.classify(vectors.scored[held]) == labels[held]).sum()
    best = max(hits, key=hits.__getitem__)
    return Choice(best[0], best[1], hits[best] / len(labels))
