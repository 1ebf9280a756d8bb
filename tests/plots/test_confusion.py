import numpy as np
import pytest
from PIL import Image

from wf_keras.plots.confusion import plot_confusion


@pytest.mark.filterwarnings("error::UserWarning")
def test_rows_are_true_classes_and_labels_stay_text(tmp_path):
    labels = [r"$\bad{ 5$", "бег"]
    axes = plot_confusion([[3, 1], [0, 2]], labels, tmp_path / "a.png").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == labels
    np.testing.assert_array_equal(axes.images[0].get_array(), [[0.75, 0.25], [0, 1]])
    counts = {text.get_position(): text.get_text() for text in axes.texts}
    assert counts == {(0, 0): "3", (1, 0): "1", (1, 1): "2"}
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 10


def test_a_label_that_no_font_has_gets_a_number(tmp_path):
    with pytest.warns(UserWarning, match="#2 is \U0010fff0"):
        figure = plot_confusion(np.eye(2, dtype=int), ["a", "\U0010fff0"], tmp_path / "a.png")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["a", "#2"]
