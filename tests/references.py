"""The papers' equations as slow NumPy loops, which share no code with the library."""

import itertools

import numpy as np


def event_volume(events, height, width, bins, duration=None):
    """TNT, Eqs. 18–20, for one window."""
    events = np.asarray(events, np.float64)
    events = events[events[:, 3] != 0]
    volume = np.zeros((height, width, bins))
    for x, y, t, p in events:
        first, span = (0, duration) if duration else (events[:, 2].min(), np.ptp(events[:, 2]))
        scaled = (bins - 1) * (t - first) / span if span else 0
        rows, columns, planes = (
            np.maximum(0, 1 - np.abs(np.arange(size) - at))
            for size, at in ((height, y), (width, x), (bins, scaled))
        )
        volume += p * np.einsum("i,j,k->ijk", rows, columns, planes)
    return volume


def seen_from(frame, source, target, interpolation):
    """A frame in the target frame's coordinates, with NaN where it has nothing to show."""
    height, width, _ = frame.shape
    matrix = np.linalg.inv(source.astype(np.float64)) @ target
    view = np.full(frame.shape, np.nan)
    for row, column in np.ndindex(height, width):
        u, v, w = matrix @ [(2 * column + 1) / width - 1, (2 * row + 1) / height - 1, 1]
        if max(abs(u / w), abs(v / w)) > 1:
            continue
        x = np.clip((u / w + 1) * width / 2 - 0.5, 0, width - 1)
        y = np.clip((v / w + 1) * height / 2 - 0.5, 0, height - 1)
        if interpolation == "nearest":
            x, y = round(x), round(y)
        across, down = (
            np.maximum(0, 1 - abs(np.arange(n) - at)) for n, at in ((width, x), (height, y))
        )
        view[row, column] = np.einsum("i,j,ijc->c", down, across, frame)
    return view


def world_windows(clip, transforms, size, strides, pads, interpolation, dilation=(1, 1, 1)):
    """WorldFeatures, Eq. 2: every aligned window of one clip.

    Returns values `(T, H, W, *size, channels)`, NaN where missing or padding, and a mask of the
    missing ones.
    """
    counts = [
        (n + sum(pad) - (k - 1) * d - 1) // s + 1
        for n, pad, k, d, s in zip(clip.shape, pads, size, dilation, strides, strict=False)
    ]
    values = np.full((*counts, *size, clip.shape[-1]), np.nan)
    missing = np.zeros((*counts, *size, 1))

    def cells(axis, index):
        return index * strides[axis] - pads[axis][0] + np.arange(size[axis]) * dilation[axis]

    for t in range(counts[0]):
        frames = cells(0, t)
        middle = np.clip(frames[(size[0] - 1) // 2], 0, len(clip) - 1)
        for i, frame in enumerate(frames):
            if not 0 <= frame < len(clip):
                continue
            view = seen_from(clip[frame], transforms[frame], transforms[middle], interpolation)
            for h, w in np.ndindex(*counts[1:]):
                for (j, y), (k, x) in itertools.product(
                    enumerate(cells(1, h)), enumerate(cells(2, w))
                ):
                    if 0 <= y < clip.shape[1] and 0 <= x < clip.shape[2]:
                        values[t, h, w, i, j, k] = view[y, x]
                        missing[t, h, w, i, j, k] = np.isnan(view[y, x, 0])
    return values, missing
