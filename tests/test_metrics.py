import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from wf_keras import metrics


@pytest.mark.parametrize("decimals", [1, 8])
def test_average_precision_equals_scikit_learns_with_and_without_ties(decimals):
    random = np.random.default_rng(0)
    targets = random.random((60, 5)) < 0.3
    scores = (random.random((60, 5)) + 0.3 * targets).round(decimals)
    expected = average_precision_score(targets, scores, average=None)
    np.testing.assert_allclose(metrics.average_precision(targets, scores), expected)
    assert metrics.mean_average_precision(targets, scores) == pytest.approx(expected.mean())


def test_a_class_with_no_example_is_left_out_of_the_mean():
    scores = [[0.9, 0.8, 0], [-np.inf, 0.1, 0]]
    np.testing.assert_array_equal(metrics.average_precision([0, 1], scores), [1, 0.5, np.nan])
    assert metrics.mean_average_precision([0, 1], scores) == 0.75


@pytest.mark.parametrize(
    ("targets", "scores", "message"),
    [
        ([0], [[0, 1], [1, 0]], "targets.shape"),
        ([2], [[0, 1]], "below 2"),
        ([0], [[np.nan, 1]], "NaN"),
        ([[0, 0]], [[0, 1]], "only zeros"),
    ],
)
def test_bad_input(targets, scores, message):
    with pytest.raises(ValueError, match=message):
        metrics.mean_average_precision(targets, scores)
