from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as reference

import zoo
from tests.classifiers import colour_model, write_colours
from wf_keras.datasets import Example, Examples
from wf_keras.evaluation import Evaluation

LABELS = ("d", "a", "c", "b")


@pytest.mark.parametrize("multi_label", [False, True])
def test_figures_equal_scikit_learns(multi_label):
    random = np.random.default_rng(0)
    truth = random.random((80, 4)) < 0.4 if multi_label else np.eye(4)[random.integers(4, size=80)]
    scores = 0.7 * random.random((80, 4)) + 0.3 * truth
    examples = [Example(Path("a"), tuple(np.compress(row, LABELS))) for row in truth]
    summary = Evaluation("all", Examples(examples, "video"), LABELS, scores, multi_label).summary()

    both = (truth, scores >= 0.5) if multi_label else (truth.argmax(1), scores.argmax(1))
    precisions = reference.average_precision_score(truth, scores, average=None)
    expected = [*reference.precision_recall_fscore_support(*both, average=None), precisions]
    names = ("precision", "recall", "f1", "examples", "average_precision")
    for name, values in zip(names, expected, strict=True):
        assert [summary["classes"][label][name] for label in LABELS] == pytest.approx(values)
    assert summary["mean_average_precision"] == pytest.approx(precisions.mean())
    if multi_label:
        assert summary["accuracy"] is None
    else:
        assert summary["accuracy"] == pytest.approx(reference.accuracy_score(*both))
        assert summary["confusion"] == reference.confusion_matrix(*both).tolist()


@pytest.fixture(scope="module")
def model():
    return colour_model()


@pytest.fixture
def manifest(tmp_path):
    write_colours(tmp_path / "long.mp4", red=10, blue=10)

    def write(*rows):
        (tmp_path / "data.csv").write_text("\n".join(["path,label,split,start,end", *rows]))
        return tmp_path / "data.csv"

    return write


def test_the_most_held_out_split_is_scored_span_by_span(model, manifest):
    rows = ["long.mp4,green,train,,", "long.mp4,red,val,0,1", "long.mp4,blue,test,1,2"]
    for count, expected in enumerate([("all", 0), ("validation", 1), ("test", 1)], 1):
        evaluation = zoo.evaluate(model, manifest(*rows[:count]))
        assert (evaluation.split, evaluation.accuracy, len(evaluation.examples)) == (*expected, 1)
    assert zoo.evaluate(model, manifest(*rows), "all").accuracy == pytest.approx(2 / 3)


def test_unreadable_files_are_never_dropped_silently(model, manifest):
    data = manifest("none.mp4,red", "long.mp4,red,,0,1", "gone.mp4,blue")
    with pytest.raises(ValueError, match=r"2 of 3 .*\n.*none\.mp4.*\n.*gone\.mp4"):
        zoo.evaluate(model, data)
    evaluation = zoo.evaluate(model, data, skip_unreadable=True)
    assert (evaluation.accuracy, len(evaluation.unreadable)) == (1, 2)


@pytest.mark.parametrize(
    ("row", "split", "message"),
    [
        ("long.mp4,pink", None, r"\(red, green, blue\). Received: pink"),
        ("a.bin,red", None, "takes videos or photos. Received: event recordings"),
        ("long.mp4,red", "test", "no examples to evaluate"),
        ("long.mp4,red", "best", "split='best'"),
    ],
)
def test_data_that_does_not_fit(model, manifest, row, split, message):
    with pytest.raises(ValueError, match=message):
        zoo.evaluate(model, manifest(row), split)


def test_several_labels_need_a_sigmoid(model, manifest):
    data = manifest("long.mp4,red;blue", "long.mp4,red,,0,1")
    evaluation = zoo.evaluate(colour_model(activation="sigmoid"), data)
    np.testing.assert_array_equal(evaluation.predicted, [[1, 0, 1], [1, 0, 0]])
    with pytest.warns(UserWarning, match="does not end in a sigmoid"):
        zoo.evaluate(model, data)
