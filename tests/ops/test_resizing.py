import keras
import numpy as np
import pytest

from wf_keras.ops.resizing import resize


@pytest.mark.parametrize("size", [(7, 9), (31, 45), (50, 64), (12, 80), (1, 1)])
def test_resize_gives_the_values_of_keras(size):
    images = np.random.default_rng(0).integers(0, 256, (2, 31, 45, 3), "uint8")
    expected = keras.ops.image.resize(images.astype("float32"), size, antialias=True)
    np.testing.assert_allclose(resize(images, size), expected, atol=0.01)
