"""A picture of one window of events: before and after TNT, its flow, and the scene behind it."""

import os
from typing import Any

import numpy as np
from keras import ops
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wf_keras import layers
from wf_keras.events import Recording, to_batch
from wf_keras.layers import checks
from wf_keras.plots.saving import save_figure

_MAX_POINTS = 4000
_MAX_SIDE = 640
_ON, _OFF = "#b2182b", "#2166ac"


def plot_window(
    window: Recording,
    path: str | os.PathLike[str],
    landmark: ArrayLike | None = None,
    prior: str = "smooth",
    title: str | None = None,
) -> Figure:
    """Draws the events before and after TNT (Fig. 1), then their flow and the recovered image.

    Args:
        window: The events, with their sensor's size. All of them are taken to share one motion.
        path: The picture to write, in a format that Matplotlib knows by its suffix.
        landmark: x and y at the first event's time. By default, the event cloud's centroid then.
        prior: `"smooth"` for any scene; `"dark"` or `"bright"` for an object on a plain ground.
        title: A line above the panels.

    Returns:
        The figure that was saved.
    """
    checks.check_choice("prior", prior, ("smooth", "dark", "bright"))
    size = (window.height, window.width)
    events = to_batch([window.events])
    flow, image = _flow_and_image(events, size, prior)
    if landmark is None:
        landmark = events[0, :, :2].mean(axis=0) - flow / 2
    landmark = np.asarray(landmark, np.float32).ravel()
    normalized = ops.convert_to_numpy(layers.TemporalNormalization(*size)([events, landmark[None]]))

    figure = Figure(figsize=(15, 4.2), layout="constrained")
    figure.suptitle(title or "", parse_math=False)
    before, after = (figure.add_subplot(1, 4, index, projection="3d") for index in (1, 2))
    _scatter(before, events[0], size, f"{len(window.events):,} events (ON red, OFF blue)")
    _scatter(after, normalized[0], size, "After TNT")

    motion, scene = (figure.add_subplot(1, 4, index) for index in (3, 4))
    extent = (-0.5, window.width - 0.5, window.height - 0.5, -0.5)
    x, y, _, p = events[0].T
    bins = [min(pixels, _MAX_SIDE) for pixels in size]
    signed = np.histogram2d(y, x, bins, [extent[:1:-1], extent[:2]], weights=p)[0]
    limit = max(np.percentile(np.abs(signed), 99.5), 1)
    motion.imshow(signed, "RdBu_r", vmin=-limit, vmax=limit, extent=extent)
    motion.plot(*landmark, "o", color="gold", markeredgecolor="black", label="Landmark")
    arrow = {"arrowstyle": "->", "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    (x0, y0), (x1, y1) = landmark, landmark + flow
    motion.annotate("", (x1, y1), (x0, y0), arrowprops=arrow, annotation_clip=False)
    motion.set(title=f"Flow ({flow[0]:+.1f}, {flow[1]:+.1f}) px", xlim=extent[:2], ylim=extent[2:])
    motion.legend(loc="lower right")
    low, high = np.percentile(image, (0.5, 99.5))
    scene.imshow(image, "gray_r" if prior == "dark" else "gray", vmin=low, vmax=high, extent=extent)
    scene.set_title("Recovered image")

    save_figure(figure, path, dpi=100)
    return figure


def _flow_and_image(
    events: np.ndarray, size: tuple[int, int], prior: str
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the flow in the sensor's pixels, and an image no larger than a panel needs."""
    cell = -(-max(size) // _MAX_SIDE)
    height, width = (-(-pixels // cell) for pixels in size)
    events = events / np.array([cell, cell, 1, 1], np.float32)
    flow = layers.EventFlow(height, width, plain_ground=prior != "smooth")(events)
    still = layers.FlowCompensation()([ops.convert_to_tensor(events), flow])
    image = layers.ImageRecovery(height, width, [prior], dtype="float32")([still, flow])
    return cell * ops.convert_to_numpy(flow)[0], ops.convert_to_numpy(image)[0, ..., 0]


def _scatter(axes: Any, events: np.ndarray, size: tuple[int, int], title: str) -> None:
    height, width = size
    x, y, t, p = events[:: -(-len(events) // _MAX_POINTS)].T
    shown = (p != 0) & (x > -1) & (x < width) & (y > -1) & (y < height)
    colours = np.where(p[shown] > 0, _ON, _OFF).tolist()
    axes.scatter(x[shown], t[shown] / 1000, y[shown], c=colours, s=3, linewidths=0)
    axes.set(title=title, xlabel="x", ylabel="t (ms)", zlabel="y")
    axes.set(xlim=(0, width), ylim=(0, max(events[:, 2].max() / 1000, 1e-3)), zlim=(height, 0))
    axes.locator_params(nbins=4)
    axes.set_box_aspect(None, zoom=0.8)
