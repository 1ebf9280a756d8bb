import numpy as np
import pytest
from PIL import Image

from wf_keras.events import EVENT_DTYPE, Recording, simulate_digit
from wf_keras.plots.events import plot_window

BAR = np.zeros((28, 28), np.uint8)
BAR[8:20, 12:16] = 255


def test_the_picture_shows_the_landmark_flow_and_scene(tmp_path):
    figure = plot_window(simulate_digit(BAR, 0, seed=0), tmp_path / "bar.png")
    motion, scene = figure.axes[2:]
    arrow = motion.texts[0]
    np.testing.assert_allclose(arrow.xyann, (16.5 - 5.3 / 2, 16.5), atol=0.5)
    np.testing.assert_allclose(arrow.xy, (16.5 + 5.3 / 2, 16.5), atol=0.5)
    assert np.corrcoef(scene.images[0].get_array().ravel(), np.pad(BAR, 3).ravel())[0, 1] < -0.8
    with Image.open(tmp_path / "bar.png") as picture:
        assert picture.size == (1500, 420)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_few_events_at_one_instant(tmp_path, count):
    few = np.ones(count, EVENT_DTYPE)
    figure = plot_window(Recording(few, 34, 34), tmp_path / "few.png")
    assert figure.axes[2].get_title() == "Flow (+0.0, +0.0) px"
    assert np.isfinite(figure.axes[2].lines[0].get_xydata()).all()


def test_an_empty_window_with_a_given_landmark(tmp_path):
    figure = plot_window(Recording(np.empty(0, EVENT_DTYPE), 34, 34), tmp_path / "a.svg", (3, 4))
    assert figure.axes[2].lines[0].get_xydata().tolist() == [[3, 4]]
    assert "<svg" in (tmp_path / "a.svg").read_text()
