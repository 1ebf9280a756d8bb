"""Clustering of videos and photos by how alike their scenes look."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import cv2
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from wf_keras import video
from wf_keras.datasets.cache import Arrays, Cache, source_digest
from wf_keras.datasets.examples import Example, Examples

type Descriptors = list[np.ndarray | None]

_THUMBNAIL_SIZE, _LAYOUT_SIZE = (32, 24), (8, 6)
_BLACK_LEVEL = 0.08  # Of the mean brightness. It keeps noise in shadows from counting as color.
# For the logarithms of red / green, blue / green and brightness.
_COLOR_BINS, _COLOR_RANGES = (11, 11, 5), (0.7, 0.7, 1.6)
_LAYOUT_WEIGHT = 0.3
# Clustering takes quadratic time and memory, so larger data sets are clustered in blocks.
_BLOCK_SIZE = 4000


def describe_scenes(examples: Examples, cache: Cache) -> Descriptors:
    """Returns vectors whose dot product, at most 1, is the similarity of two scenes.

    An event recording or an unreadable file gets `None`.
    """
    if examples.kind == "events":
        return [None] * len(examples)
    cache_key = {"result": "scene", "code": source_digest("datasets/scenes.py", "video/*.py")}

    def get_descriptor(example: Example) -> np.ndarray | None:
        settings = {**cache_key, "span": [example.start, example.end]}
        try:
            return cache.get(example.path, settings, lambda: _compute_descriptor(example))[
                "descriptor"
            ]
        except ValueError, OSError:  # `check_readable` reports it.
            return None

    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(get_descriptor, examples)]


def cluster_scenes(
    descriptors: Descriptors, min_similarity: float, partitions: Sequence[Hashable] | None = None
) -> list[Hashable | None]:
    """Returns each example's cluster, by average linkage. No cluster spans two `partitions`."""
    members = defaultdict(list)
    for index, descriptor in enumerate(descriptors):
        if descriptor is not None:
            members[partitions[index] if partitions else None].append((index, descriptor))
    keys: list[Hashable | None] = [None] * len(descriptors)
    blocks = (b for part in members.values() for b in batched(part, _BLOCK_SIZE, strict=False))
    for block_index, block in enumerate(block for block in blocks if len(block) > 1):
        indices, vectors = zip(*block, strict=True)
        matrix = np.stack(vectors)
        distances = distance.squareform(np.maximum(1 - matrix @ matrix.T, 0), checks=False)
        tree = hierarchy.linkage(distances, "average")
        clusters = hierarchy.fcluster(tree, 1 - min_similarity, "distance")
        for index, cluster in zip(indices, clusters.tolist(), strict=True):
            keys[index] = block_index, cluster
    return keys


def _compute_descriptor(example: Example) -> Arrays:
    """Returns a vector of length at most 1: a color histogram, then a coarse mean picture."""
    span = example.path, example.start, example.end
    positions = (0.0, 0.5, 1.0) if video.duration(example.path) > 0 else (0.0,)
    frames = [video.read(*span, 30, 1, position, max_side=160).frames[0] for position in positions]
    pixels = np.stack([_shrink_image(frame.astype("float32"), _THUMBNAIL_SIZE) for frame in frames])
    # Without this gain, all dark scenes would have the same histogram.
    pixels = pixels / (pixels.mean() + 1e-3) + _BLACK_LEVEL
    red, green, blue = pixels.reshape(-1, 3).T
    colors = np.log(np.column_stack([red / green, blue / green, (red + green + blue) / 3]))
    bounded = np.clip(colors / _COLOR_RANGES, -1, 1)
    counts, _ = np.histogramdd(bounded, _COLOR_BINS, [(-1, 1)] * 3)
    layout = _shrink_image(pixels.mean(axis=0), _LAYOUT_SIZE).ravel()
    layout -= layout.mean()
    parts = [
        np.sqrt(counts.ravel() / counts.sum()),
        _LAYOUT_WEIGHT**0.5 * layout / (np.linalg.norm(layout) + 1e-3),
    ]
    return {"descriptor": (np.concatenate(parts) / (1 + _LAYOUT_WEIGHT) ** 0.5).astype("float32")}


def _shrink_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
