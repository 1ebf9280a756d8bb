"""A linear head by least squares, which tunes itself on its own training data."""

import numpy as np

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # as shares of the features' total variance
_SHARPNESS = np.geomspace(2, 50, 30)


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """Returns the kernel and bias of a softmax layer.

    Each group is predicted from the others in turn. The penalty and the scale of the logits are
    those with the least cross-entropy on these predictions.
    """
    mean, targets = x.mean(axis=0), np.eye(y.max() + 1)[y]
    centred = (x - mean).astype("float64")
    gram = centred @ centred.T
    # The ones stand for a bias.
    values, vectors = np.linalg.eigh(gram + np.ones_like(gram) * gram.diagonal().mean())
    trials = []
    for strength in STRENGTHS:
        inverse = (vectors / (values + strength * gram.diagonal().mean())) @ vectors.T
        duals = inverse @ targets
        unseen = targets.copy()
        for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
            unseen[members] -= np.linalg.solve(inverse[np.ix_(members, members)], duals[members])
        trials += [(_cross_entropy(unseen * scale, y), scale, duals) for scale in _SHARPNESS]
    _, scale, duals = min(trials, key=lambda trial: trial[0])
    kernel = centred.T @ duals
    bias = gram.diagonal().mean() * duals.sum(axis=0) - mean @ kernel
    return [scale * kernel, scale * bias]


def _cross_entropy(logits: np.ndarray, y: np.ndarray) -> float:
    return np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(y)), y])
