"""Robust inference of the sensor's size, for files that do not state it.

An outlier is separated from the other events by a wide empty gap in x or y. Outliers are counted in
distinct pixels, so a hot pixel counts once.
"""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wf_keras.events.recording import LARGEST_SIDE, MAX_CAMERA_SIDE

_MIN_OUTLIER_COORDINATE = 48
_MIN_GAP = 16
_MAX_OUTLIER_PIXEL_COUNT = 10
_MAX_OUTLIER_EVENT_FRACTION = 0.02
_MIN_BORDER_PIXEL_COUNT = 16
_SCREENED_EVENT_COUNTS = (2**8, 2**15)


class SensorSize(NamedTuple):
    """A file's `(height, width)`, whether that is only an extent, and whether events exceed it."""

    shape: tuple[int, int]
    is_inferred: bool = False
    has_outliers: bool = False


def infer_sensor_size(
    path: Path,
    extent: tuple[int, int],
    default: tuple[int, int] | None,
    sample: np.ndarray,
    read_chunks: Callable[[], Iterable[np.ndarray]],
) -> SensorSize:
    """Returns `default` if it holds all events except outliers, else those events' extent.

    Args:
        path: The file, for the warning about outliers.
        extent: `(height, width)` of all events.
        default: The size to prefer, if any.
        sample: Any subset of the events. It rules out outliers in most files.
        read_chunks: Returns all events. Called only if `sample` does not rule outliers out.
    """
    if default and _fits_within(extent, default):
        return SensorSize(default)
    for count in _SCREENED_EVENT_COUNTS:
        subset = sample[:: 1 + len(sample) // count]
        if not (_may_have_gap(subset["y"], extent[0]) or _may_have_gap(subset["x"], extent[1])):
            return SensorSize(extent, is_inferred=True)

    x, y, counts = count_events_by_pixel(read_chunks())
    shape = compute_inlier_extent(x, y, counts)
    is_inferred = True
    if default and _fits_within(shape, default):
        shape, is_inferred = default, False
    outliers = np.flatnonzero((y >= shape[0]) | (x >= shape[1]))
    if len(outliers):
        warnings.warn(
            f"{path}: dropping {counts[outliers].sum()} of {counts.sum()} events, such as "
            f"x={x[outliers[-1]]}, y={y[outliers[-1]]}, which lie far outside the others' "
            f"{shape[1]}x{shape[0]} pixels. To keep them, give sensor=(height, width) or "
            "--sensor WIDTHxHEIGHT.",
            stacklevel=1,
        )
    return SensorSize(shape, is_inferred, has_outliers=bool(len(outliers)))


def compute_inlier_extent(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """Returns `(height, width)` without outliers, given distinct pixels and their event counts."""
    margin = int(np.quantile([x, y], 0.05, axis=1).max())
    x_threshold, y_threshold = (_find_outlier_threshold(axis, counts, margin) for axis in (x, y))
    is_inlier = (x < x_threshold) & (y < y_threshold)
    return int(y[is_inlier].max(initial=0)) + 1, int(x[is_inlier].max(initial=0)) + 1


def _fits_within(inner: tuple[int, int], outer: tuple[int, int]) -> bool:
    return inner[0] <= outer[0] and inner[1] <= outer[1]


def _find_gaps(coordinates: np.ndarray) -> np.ndarray:
    """Returns the indices of the sorted `coordinates` that follow a wide gap."""
    extents, following = coordinates[:-1] + 1, coordinates[1:]
    is_wide = following - extents >= np.maximum(_MIN_GAP, extents // 2)
    return 1 + np.flatnonzero(is_wide & (following >= _MIN_OUTLIER_COORDINATE))


def _may_have_gap(sampled_coordinates: np.ndarray, extent: int) -> bool:
    # Sampling can only widen a gap.
    return extent > _MIN_OUTLIER_COORDINATE and bool(
        len(_find_gaps(np.sort(np.append(sampled_coordinates, (-1, extent - 1)))))
    )


def _find_outlier_threshold(coordinates: np.ndarray, counts: np.ndarray, margin: int) -> int:
    """Returns the smallest coordinate of an outlier on one axis, or `LARGEST_SIDE`.

    `margin` is the width of the nearly empty band between the origin and the events.
    """
    order = np.argsort(coordinates)
    coordinates, counts = coordinates[order], counts[order]
    for index in _find_gaps(coordinates):
        extent, threshold = coordinates[index - 1] + 1, coordinates[index]
        gap, outlier_count = threshold - extent, len(coordinates) - index
        if threshold >= MAX_CAMERA_SIDE and outlier_count <= index / 10:
            return int(threshold)
        # Sparse events leave wide gaps by chance, and so does a small object far from the origin.
        border_count = index - np.searchsorted(coordinates, extent // 2)
        min_border_count = _MIN_BORDER_PIXEL_COUNT * (1 if gap >= extent else 6)
        if border_count < max(min_border_count, 2 * outlier_count) or gap < 3 * margin:
            continue
        # More pixels are outliers only if uniform background noise would not leave this gap empty.
        noise_probability = (1 - gap / coordinates[-1]) ** outlier_count
        is_rare = counts[index:].sum() <= _MAX_OUTLIER_EVENT_FRACTION * counts.sum()
        if outlier_count <= _MAX_OUTLIER_PIXEL_COUNT or (is_rare and noise_probability < 1e-3):
            return int(threshold)
    return LARGEST_SIDE


def count_events_by_pixel(chunks: Iterable[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Returns x, y and the event count of each distinct pixel."""
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for chunk in chunks:
        keys = chunk["y"].astype(np.int32) * LARGEST_SIDE + chunk["x"]
        parts.append(np.unique(keys, return_counts=True))
        # Merging only when the pending parts outgrow the merged one keeps the total time linear.
        if sum(len(keys) for keys, _ in parts) > 2 * len(parts[0][0]):
            parts = [_merge_counts(parts)]
    keys, counts = _merge_counts(parts)
    return keys % LARGEST_SIDE, keys // LARGEST_SIDE, counts


def _merge_counts(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    keys, inverse = np.unique(keys, return_inverse=True)
    return keys, np.bincount(inverse, counts).astype(np.int64)
