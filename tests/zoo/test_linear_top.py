import keras
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import zoo


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_top_converges_to_scikit_learns_logistic_regression(multi_label):
    """Few rows of wide features that are far from centred, as a backbone gives them."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(80, 3))
    x = causes @ random.normal(size=(3, 500)) + 3 * random.normal(size=(80, 500))
    x = (7 * x + 100).astype("float32")
    y = (causes > 0.5).astype("float32") if multi_label else causes.argmax(1)
    inputs = keras.Input((500,))
    backbone = keras.Model(inputs, keras.layers.Identity()(inputs))
    whole, top = zoo.linear_classifier(backbone, x[:40], y[:40], ["a", "b", "c"])
    for _ in range(600):
        top.train_on_batch(x[:40], y[:40])

    centred = x - x[:40].mean(0)
    centred /= np.sqrt(np.square(centred[:40]).sum(1).mean())

    def reference(targets):
        regression = LogisticRegression(alpha=0.01, tol=1e-8, max_iter=1000)
        return regression.fit(centred[:40], targets).predict_proba(centred[40:])

    expected = np.transpose([reference(t)[:, 1] for t in y[:40].T]) if multi_label else None
    expected = reference(y[:40]) if expected is None else expected
    np.testing.assert_allclose(whole(x[40:]), expected, atol=0.01)
