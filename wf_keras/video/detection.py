"""Person detection with DETR (Carion et al. 2020)."""

import contextlib
import functools
import threading
from collections.abc import Callable

import numpy as np

from wf_keras.pretrained_weights import download_weights
from wf_keras.video.clip import resize_frame

type Detector = Callable[[np.ndarray], np.ndarray]
"""Maps one RGB frame to `(people, 5)`: x, y, width and height in pixels, and a score up to 1."""

REPOSITORY = "facebook/detr-resnet-50"
REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
SHA256 = "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"

# DETR is usually run at 800×1067. A video's subject is large enough for a quarter of the pixels.
_PIXEL_COUNT = 400 * 533
_MIN_SCORE = 0.3
_PERSON_CATEGORY_ID = 1
_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

# tf.data calls from several threads. Without a lock, each would load the weights and trace a graph.
_INITIALIZATION_LOCK = threading.Lock()


@functools.cache
def _load_detr() -> Callable[[np.ndarray], list[np.ndarray]]:
    """Returns `detr.detect_objects` on NumPy arrays, with the pretrained weights bound."""
    from keras import ops

    from wf_keras.ops import detr

    tensors = download_weights(REPOSITORY, REVISION, "model.safetensors", SHA256)
    weights = detr.convert_weights(tensors)
    traced_shapes: set[tuple[int, ...]] = set()

    def detect_objects(image: np.ndarray) -> list[np.ndarray]:
        with contextlib.nullcontext() if image.shape in traced_shapes else _INITIALIZATION_LOCK:
            outputs = detr.detect_objects(ops.convert_to_tensor(image, "float32"), weights)
            traced_shapes.add(image.shape)
        return [ops.convert_to_numpy(output) for output in outputs]

    return detect_objects


def detect_people(frame: np.ndarray) -> np.ndarray:
    """The default `Detector`. Its first call downloads 167 MB of weights.

    Args:
        frame: uint8 RGB, `(height, width, 3)`.

    Returns:
        `(people, 5)`: x, y, width and height in pixels, and the probability of a person.

    Raises:
        ConnectionError: If the weights are not cached and the download fails.
    """
    with _INITIALIZATION_LOCK:
        detect_objects = _load_detr()
    height, width = frame.shape[:2]
    scale = (_PIXEL_COUNT / (height * width)) ** 0.5
    image = resize_frame(frame, (max(1, round(height * scale)), max(1, round(width * scale))))
    probabilities, boxes = detect_objects((image - _MEAN) / _STD)
    scores = probabilities[:, _PERSON_CATEGORY_ID]
    centers, sizes = np.split(boxes * (width, height, width, height), 2, axis=1)
    return np.column_stack([centers - sizes / 2, sizes, scores])[scores >= _MIN_SCORE]
