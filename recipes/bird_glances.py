"""Crops of a photo, and what a frozen ImageNet ResNet sees in each. `recipes.birds` uses them."""

import zlib
from typing import NamedTuple

import cv2
import numpy as np

import zoo
from wf_keras import video
from wf_keras.datasets import Cache
from wf_keras.video.boxes import around, centres, to_crops, window_sums
from wf_keras.video.resampling import project

BACKBONES = {"resnet18": zoo.WorldResNet18, "resnet50": zoo.WorldResNet50}
CROPS = ("random", "saliency", "activation")
RANDOM_SCALES = (0.85, 0.7, 0.55, 0.45)
PART_SCALES = (0.75, 0.55, 0.4)
"""The sides of the crops inside the object's box, as shares of its side."""

_OBJECT_LEVEL = 0.25  # Of the range of activity. It best fits the training photos' bird boxes.
_SMALLEST_OBJECT = 0.4  # Of the photo's shorter side.
_MAP_SIDE = 56


class Glance(NamedTuple):
    """One crop's feature map, and the transform from that map to the photo."""

    features: np.ndarray
    transform: np.ndarray


class Eye:
    """Runs the backbone on crops of photos, and never twice on the same one."""

    def __init__(self, backbone: str, size: int, cache: Cache) -> None:
        self.size, self.cache = size, cache
        self.settings = {"result": "bird glance", "version": 2, "backbone": backbone, "size": size}
        self.network = BACKBONES[backbone](
            include_top=False,
            input_shape=(1, size, size, 3),
            stem_kernel=1,
            stem_stride=1,
            temporal_kernels=(1, 1, 1, 1),
            temporal_pools=(None, None, None, None),
        )

    def look(self, photo: np.ndarray, box: np.ndarray) -> Glance:
        """Returns the glance at a box: x, y, width and height, rounded to whole pixels."""
        box = np.rint(box)

        def compute() -> dict[str, np.ndarray]:
            crop = to_crops(box, photo.shape)
            view = video.View.of(photo[None]).through(crop, (self.size, self.size))
            features, transforms = self.network.predict_on_batch(
                {"frames": view.frames[None].astype("float32"), "transforms": view.transforms[None]}
            )
            return {"features": features[0, 0].astype("float16"), "transform": transforms[0, 0]}

        return Glance(**self.cache.get(photo, {**self.settings, "box": box.astype(int)}, compute))


def whole_box(photo: np.ndarray) -> np.ndarray:
    return np.array([0, 0, *photo.shape[1::-1]])


def centre_box(photo: np.ndarray) -> np.ndarray:
    """Returns ImageNet's usual test crop."""
    extent = np.array(photo.shape[1::-1])
    return around(extent / 2, np.full(2, 0.875 * extent.min()))


def random_boxes(photo: np.ndarray) -> np.ndarray:
    """Returns a square of each of `RANDOM_SCALES`, anywhere inside the photo, which is the seed."""
    random = np.random.default_rng([0, zlib.crc32(photo.tobytes())])
    extent = np.array(photo.shape[1::-1])
    sizes = np.outer(RANDOM_SCALES, np.full(2, extent.min()))
    return np.hstack([random.random(sizes.shape) * (extent - sizes), sizes])


def gaze_path(photo: np.ndarray, eye: Eye, crops: str) -> list[np.ndarray]:
    """Returns a wide view and four closer ones, placed in one of the ways of `CROPS`.

    `"wide"` gives the two wide views alone: the centre crop, and the whole photo.
    """
    if crops == "wide":
        return [centre_box(photo), whole_box(photo)]
    if crops == "activation":
        return [whole_box(photo), *activation_boxes(photo, eye)]
    closer = random_boxes(photo) if crops == "random" else video.saccade_boxes(photo, count=4)
    return [centre_box(photo), *closer]


def activation_boxes(photo: np.ndarray, eye: Eye) -> np.ndarray:
    """Lets the backbone steer: the whole photo shows where the object is, and the object its parts.

    No label or annotated box is used, and both glances are ones that the classifier takes anyway.
    """
    extent = np.array(photo.shape[1::-1])
    whole = whole_box(photo)
    activity = _activity(eye.look(photo, whole), to_crops(whole, photo.shape))
    _, regions, bounds, _ = cv2.connectedComponentsWithStats(np.uint8(activity > _OBJECT_LEVEL))
    found = bounds[regions.flat[activity.argmax()], :4] * np.tile(extent / _MAP_SIDE, 2)
    side = max(*found[2:], _SMALLEST_OBJECT * extent.min())
    boxes = [_inside(centres(found), side, extent)]

    corner, size = boxes[0][:2], boxes[0][2:]
    activity = _activity(eye.look(photo, boxes[0]), to_crops(boxes[0], photo.shape)) ** 2
    for scale in PART_SCALES:
        side = scale * np.sqrt(size.prod())
        width, height = np.rint(side / size * _MAP_SIDE).astype(int).clip(1, _MAP_SIDE)
        sums = window_sums(cv2.integral(activity), height, width)
        y, x = np.unravel_index(sums.argmax(), sums.shape)
        centre = corner + np.array([x + width / 2, y + height / 2]) * size / _MAP_SIDE
        boxes.append(_inside(centre, side, extent))
    return np.array(boxes)


def _activity(glance: Glance, crop: np.ndarray) -> np.ndarray:
    """Returns the length of a glance's feature vectors, from 0 to 1, on a fine grid of its crop."""
    lengths = np.linalg.norm(glance.features.astype("float32"), axis=-1)
    side = (2 * np.arange(_MAP_SIDE) + 1) / _MAP_SIDE - 1
    points = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    # Padding shifts the backbone's grid by half a cell, which its transform records.
    cells = (project(np.linalg.solve(glance.transform, crop), points) + 1) * len(lengths) / 2 - 0.5
    x, y = cells.astype("float32").T.reshape(2, _MAP_SIDE, _MAP_SIDE)
    fine = cv2.remap(lengths, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return (fine - fine.min()) / max(np.ptp(fine), 1e-6)


def _inside(centre: np.ndarray, side: float, extent: np.ndarray) -> np.ndarray:
    """Returns a square, moved inside the photo, and cut where it is larger."""
    size = np.minimum(side, extent)
    return np.rint(around(centre.clip(size / 2, extent - size / 2), size))
