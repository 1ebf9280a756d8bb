from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from wf_keras.datasets import Example, Examples
from wf_keras.datasets.holding_out import NO_FOLD
from zoo.cross_validation import cross_validate
from zoo.schedules import Schedule
from zoo.validation_plan import ValidationPlan


@pytest.mark.parametrize("multi_label", [False, True])
def test_scores_equal_scikit_learn_on_the_other_folds(multi_label):
    random = np.random.default_rng(0)
    causes = random.normal(size=(60, 3))
    x = (causes @ random.normal(size=(3, 200)) + 3 * random.normal(size=(60, 200))).astype(
        "float32"
    )
    truth = causes > 0.3 if multi_label else causes == causes.max(axis=1, keepdims=True)
    rows = [Example(Path("a"), tuple(np.compress(row, [*"abc"]).tolist())) for row in truth]
    examples = Examples(rows, "video", [*"abc"], multi_label)
    folds = np.arange(60) % 4 - 1
    plan = ValidationPlan(examples, examples[:0], [*range(60)], folds)
    converged = cross_validate([*x[:, None]], plan, Schedule(12, 60, 0.2), 0, is_mirrored=False)

    centered = x - x.mean(axis=0)
    centered /= np.sqrt(np.square(centered).sum(axis=1).mean())
    for fold in range(3):

        def predict_reference(targets, fold=fold):
            regression = LogisticRegression(alpha=0.01, tol=1e-8, max_iter=1000)
            regression.fit(centered[folds != fold], targets[folds != fold])
            return regression.predict_proba(centered[folds == fold])

        if multi_label:
            expected = np.transpose([predict_reference(column)[:, 1] for column in truth.T])
        else:
            expected = predict_reference(truth.argmax(axis=1))
        np.testing.assert_allclose(converged.scores[folds == fold], expected, atol=0.02)
    assert np.isnan(converged.scores[folds == NO_FOLD]).all()
    if not multi_label:
        is_correct = converged.scores.argmax(axis=1) == truth.argmax(axis=1)
        assert converged.history["val_accuracy"][-1] == pytest.approx(is_correct[folds >= 0].mean())
