import numpy as np
import pytest
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from recipes import bird_glances, bird_head, birds
from recipes.bird_glances import Glance
from recipes.bird_head import Vectors
from wf_keras.video.boxes import areas, intersection, to_crops
from wf_keras.video.resampling import resample

pytestmark = pytest.mark.usefixtures("without_xla")


class BrightnessEye:
    """Sees how bright each of 7×7 cells is, on a grid that is shifted as a ResNet's."""

    def look(self, photo, box):
        transform = to_crops(box, photo.shape) @ [[1, 0, -0.14], [0, 1, -0.14], [0, 0, 1]]
        fine = resample(photo, transform, (56, 56))
        return Glance(fine.reshape(7, 8, 7, 8, 3).mean((1, 3)), transform)


@pytest.mark.parametrize("corner", [(20, 30), (230, 120)])
def test_activations_lead_the_crops_to_the_object(corner):
    photo, (x, y) = np.zeros((200, 300, 3), "uint8"), corner
    photo[y : y + 50, x : x + 50] = 255
    boxes = bird_glances.activation_boxes(photo, BrightnessEye())
    shared = intersection(boxes, np.array([x, y, 50, 50]))
    assert shared[0] == 50 * 50
    assert shared[-1] > 0.8 * areas(boxes[-1])
    np.testing.assert_array_equal(intersection(boxes, np.array([0, 0, 300, 200])), areas(boxes))


def test_only_the_world_network_lays_the_crops_where_they_were_taken():
    photo = np.broadcast_to(
        np.linspace(0, 255, 200, dtype="float32")[:, None], (200, 200, 3)
    ).copy()
    boxes = [[40 + 30 * (n % 2), 50, 100, 100] for n in range(5)]
    glances = [BrightnessEye().look(photo, np.array(box)) for box in boxes]
    own, plain, world, repeated = (
        birds.last_maps(network, glances)[:, :, 3] for network in ("2D", "3D", "World", "repeated")
    )
    np.testing.assert_allclose(world, 2 * own, atol=1)
    np.testing.assert_allclose(repeated, 2 * own, atol=1e-3)
    assert np.abs(plain - 2 * own).min() > 15


def test_the_head_is_scikit_learns_discriminant():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    vectors = random.normal(size=(60, 2, 5)) @ random.normal(size=(5, 5)) + labels[:, None, None]
    (head,) = bird_head.fit(vectors, labels, [0.3])
    reference = LinearDiscriminantAnalysis("lsqr", 0.3).fit(
        vectors.reshape(-1, 5), labels.repeat(2)
    )
    np.testing.assert_allclose(head.kernel.T, reference.coef_)
    np.testing.assert_array_equal(head.classify(vectors), reference.predict(vectors.mean(1)))


def test_cross_validation_is_not_fooled_by_what_can_be_memorised():
    random, labels = np.random.default_rng(0), np.arange(40) % 2
    noise, signal = random.normal(size=(40, 1, 80)), random.normal(size=(40, 1, 2))
    signal += 2 * labels[:, None, None]
    choice = bird_head.choose(
        {"noise": Vectors(noise, noise), "signal": Vectors(signal, signal)}, labels, 0
    )
    assert choice.setting == "signal"
    assert 0.8 < choice.accuracy < 1


def test_the_command_scores_every_row(tmp_path, capsys, monkeypatch, imagenet_weights):
    root, random = tmp_path / "cub", np.random.default_rng(0)
    (root / "images").mkdir(parents=True)
    for number in range(8):
        photo = random.integers(0, 40, (48, 64, 3), "uint8")
        photo[..., number % 2 * 2] += 200
        Image.fromarray(photo).save(root / "images" / f"{number}.jpg")
    columns = {
        "classes": ["001.Red", "002.Blue"],
        "images": [f"{number}.jpg" for number in range(8)],
        "image_class_labels": [1, 2] * 4,
        "train_test_split": [1] * 6 + [0] * 2,
        "bounding_boxes": ["0 0 9 9"] * 8,
    }
    for name, values in columns.items():
        (root / f"{name}.txt").write_text("".join(f"{n} {v}\n" for n, v in enumerate(values, 1)))
    monkeypatch.setattr(bird_head, "SHRINKAGES", (0.5,))
    birds.main([str(root), "--size", "64", "--seeds", "1", "--cache", str(tmp_path / "cache")])
    lines = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    scores = {cells[0][2:]: cells[2] for cells in lines if len(cells) == 5}
    assert [scores[name] for name in birds.ROWS] == ["100.0 ± 0.0"] * len(birds.ROWS)
