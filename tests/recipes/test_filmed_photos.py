import types

import numpy as np
from PIL import Image

from recipes.filmed_photos import Shot, features


def test_features_resume_and_tell_motions_apart(tmp_path):
    photo = tmp_path / "step.png"
    Image.fromarray(np.uint8([[40] * 20 + [200] * 20] * 30)).save(photo)
    calls = []

    def net_polarity(batch):
        calls.append(batch)
        return batch[..., 3:].sum(axis=1)

    model = types.SimpleNamespace(name="polarity", predict_on_batch=net_polarity)
    shots = [Shot(photo, (4, 0)), Shot(photo, (-4, 0))]
    features([model], shots[:1], tmp_path / "cache")
    [[right, left]] = features([model], shots, tmp_path / "cache")
    assert right < 0 < left  # Moving right, the dark half covers the bright one.
    assert len(calls) == 2
    np.testing.assert_array_equal(shots[0].film(), calls[0])
