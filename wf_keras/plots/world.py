"""Drawing frames and features where they lie in the world."""

import matplotlib
import numpy as np
from keras import ops
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wf_keras.video.boxes import to_crops
from wf_keras.video.resampling import outlines, project, resample
from wf_keras.video.view import check_transforms

MOST_FRAMES = 64
"""A composite draws up to this many frames, evenly spread."""

# A canvas reaches no further than this from the middle frame, in half frames.
_REACH = 16


def time_colours(count: int) -> np.ndarray:
    """Returns an RGB colour for each frame: dark first, light last, as in the paper's Fig. 5."""
    return matplotlib.colormaps["plasma"](np.linspace(0.1, 0.95, count))[:, :3]


def spread(count: int, most: int) -> np.ndarray:
    """Returns up to `most` evenly spread indices under `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class Canvas:
    """A grid of pixels on the world, wide enough for every frame.

    Args:
        transforms: Frame to world, `(time, 3, 3)`.
        frame_size: A height and width in the middle frame's true proportions.
        side: Pixels on the longer side.
    """

    def __init__(self, transforms: np.ndarray, frame_size: tuple[int, ...], side: int) -> None:
        # Drawn from the middle frame, the picture does not depend on how the world is anchored.
        transforms = transforms.astype(np.float64)
        transforms = np.linalg.solve(transforms[None, (len(transforms) - 1) // 2], transforms)
        corners = outlines(transforms).reshape(-1, 2).clip(-_REACH, _REACH)
        near, span = corners.min(axis=0), np.ptp(corners, axis=0)
        extent = span * (frame_size[1], frame_size[0])
        width, height = np.maximum(1, np.rint(extent * side / extent.max())).astype(int).tolist()
        self.size = height, width
        self.placed = np.linalg.solve(to_crops(np.r_[near + 1, span], (2, 2))[None], transforms)
        """From each frame's coordinates to the canvas's."""

    def draw(self, image: np.ndarray, index: int) -> np.ndarray:
        """Returns frame `index`'s image on the canvas, as float32 with NaN around it."""
        to_frame = np.linalg.inv(self.placed[index])
        return resample(image.astype(np.float32), to_frame, self.size, fill=np.nan)

    def show(self, axes: Axes, picture: np.ndarray) -> None:
        """Shows a picture of the canvas, on axes whose coordinates are the canvas's."""
        axes.imshow(picture, extent=(-1, 1, 1, -1), aspect=self.size[0] / self.size[1])
        axes.set_axis_off()


def plot_mosaic(
    axes: Axes, frames: np.ndarray, transforms: np.ndarray, crops: np.ndarray | None = None
) -> None:
    """Draws frames in world coordinates, and a gaze path over them (Figs. 1 and 5).

    Args:
        axes: Where to draw.
        frames: uint8 RGB, `(time, height, width, 3)`.
        transforms: Frame to world, `(time, 3, 3)`.
        crops: For each frame, the part that the gaze saw. By default, all of it.
    """
    canvas = Canvas(transforms, frames.shape[1:], side=640)
    picture = np.full((*canvas.size, 3), np.nan, np.float32)
    shown = spread(len(frames), MOST_FRAMES)
    # The middle frame lies on top, and the others fill in around it.
    for index in sorted(shown, key=lambda index: abs(index - (len(frames) - 1) // 2)):
        if np.isnan(picture).any():
            picture = np.where(np.isnan(picture), canvas.draw(frames[index], index), picture)
    canvas.show(axes, np.nan_to_num(picture, nan=255).round().astype(np.uint8))

    seen = canvas.placed if crops is None else canvas.placed @ crops
    colours, few = time_colours(len(frames)), spread(len(frames), 10)
    loops = outlines(seen[few])[:, [0, 1, 2, 3, 0]]
    axes.add_collection(LineCollection(list(loops), colors=colours[few], linewidths=1), False)
    path = project(seen, np.zeros((1, 2)))[:, 0]
    axes.plot(*path.T, color="white", linewidth=1, scalex=False, scaley=False)
    axes.scatter(path[:, 0], path[:, 1], c=colours, s=12, zorder=3, linewidths=0)
    axes.set(xlim=(-1.01, 1.01), ylim=(1.01, -1.01))


def plot_features(
    features: ArrayLike,
    transforms: ArrayLike,
    channel: int | None = None,
    aspect: float | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Composites a World layer's features in world coordinates, a colour for each frame (Fig. 7).

    Args:
        features: One clip's features, `(time, height, width, channels)`. A batch of one will do.
        transforms: The transforms that the layer returned with them.
        channel: The channel to draw. By default, the norm over all channels.
        aspect: The middle frame's true width over its height. By default, the feature map's.
        axes: Where to draw. By default, on a new figure.

    Returns:
        The figure.
    """
    maps, matrices = (ops.convert_to_numpy(ops.cast(x, "float32")) for x in (features, transforms))
    if maps.ndim == 5 and len(maps) == 1:
        maps, matrices = maps[0], matrices[0] if matrices.ndim == 4 else matrices
    if maps.ndim != 4 or not maps.size:
        raise ValueError(
            "`features` must be one clip's, of shape (time, height, width, channels). "
            f"Received: features.shape={maps.shape}"
        )
    if channel is not None and not 0 <= channel < maps.shape[-1]:
        raise ValueError(f"There are {maps.shape[-1]} channels. Received: channel={channel}")
    shape = maps.shape[1:3] if aspect is None else (1000, round(1000 * aspect))
    canvas = Canvas(check_transforms(matrices, len(maps)), shape, side=640)
    shown = spread(len(maps), MOST_FRAMES)
    strengths = np.linalg.norm(
        maps[shown][..., slice(None) if channel is None else [channel]], axis=-1
    )
    low, high = np.nanpercentile(strengths, (1, 99.5))
    strengths = ((strengths - low) / (high - low or 1)).clip(0, 1)

    # Each point is as bright as its strongest frame, in the colour of the frames that respond.
    peak = np.full(canvas.size, np.nan, np.float32)
    tint, total = np.zeros((*canvas.size, 3)), np.full(canvas.size, 1e-12)
    for index, strength, colour in zip(shown, strengths, time_colours(len(shown)), strict=True):
        drawn = canvas.draw(strength, index)
        weight = np.nan_to_num(drawn) ** 4
        peak, total = np.fmax(peak, drawn), total + weight
        tint += weight[..., None] * colour
    picture = np.nan_to_num(tint / total[..., None] * peak[..., None], nan=1.0)
    axes = axes or Figure(figsize=(6, 4.5), layout="constrained").subplots()
    canvas.show(axes, picture.clip(0, 1))
    return axes.get_figure(root=True)  # type: ignore[return-value]
