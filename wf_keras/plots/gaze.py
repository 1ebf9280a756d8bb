"""What a gaze did to a clip, as one picture."""

import os

import cv2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wf_keras.plots.saving import save_figure
from wf_keras.plots.world import plot_mosaic, spread
from wf_keras.video.clip import Clip, as_clip
from wf_keras.video.fixation import aligned_difference
from wf_keras.video.reading import sample
from wf_keras.video.view import View

_STRIP = 8


def plot_gaze(
    clip: Clip | np.ndarray,
    view: View,
    path: str | os.PathLike[str] | None = None,
    title: str | None = None,
) -> Figure:
    """Draws the world and the gaze path (Figs. 1 and 5), temporal differences (Fig. 6) and frames.

    Args:
        clip: The clip that the gaze looked at.
        view: What `gaze` returned for it.
        path: If given, the picture is saved there, in the format of its suffix.
        title: A heading, such as the gaze's name.

    Returns:
        The figure.
    """
    clip = as_clip(clip)
    figure = Figure(figsize=(11, 6), layout="constrained")
    if path is not None:
        check_suffix(path, {f".{name}" for name in figure.canvas.get_supported_filetypes()})
    world, plain, aligned, strip = figure.subplot_mosaic(
        "wp;wa;ss", width_ratios=(3, 1.2), height_ratios=(1, 1, 0.62)
    ).values()
    figure.suptitle(title or "", parse_math=False)

    # Nothing lines up across a cut, so the world is drawn for the longest shot.
    shots = np.cumsum(~view.valid)
    shot = np.flatnonzero(shots == np.bincount(shots).argmax())
    kept = shot[spread(len(shot), 64)]
    sources = np.stack([shrunk(clip, index) for index in view.indices[kept]])
    to_world = view.transforms[kept] @ np.linalg.inv(view.crops[kept])
    # In a pursued person's world the gaze stands still, and it is the camera that has a path.
    pursuit = view.person is not None and not np.ptp(view.transforms, axis=0).any()
    plot_mosaic(world, sources, to_world, None if pursuit else view.crops[kept])
    what = "The person held still, and the camera" if pursuit else "The world, and the gaze"
    part = f" (frames {shot[0]}–{shot[-1]}, the longest shot)" if np.ptp(shots) else ""
    world.set_title(f"{what} from dark to light{part}", fontsize=10)

    _plot_differences(plain, aligned, clip, view, _typical_pair(view, shot))
    strip.imshow(np.hstack(list(view.frames[spread(len(view.frames), _STRIP)])))
    strip.set_title("What the model sees", fontsize=10)
    for axes in (plain, aligned, strip):
        axes.set_axis_off()
    if path is not None:
        save_figure(figure, path)
    return figure


def check_suffix(path: str | os.PathLike[str], suffixes: set[str]) -> None:
    """Raises unless `path` ends in one of `suffixes`."""
    if os.path.splitext(path)[1].lower() not in suffixes:
        raise ValueError(f"The output must end in one of {sorted(suffixes)}. Received: {path}")


def shrunk(clip: Clip, index: int, max_side: int = 640) -> np.ndarray:
    """Returns one frame, no larger than a picture needs."""
    return sample(as_clip(clip.frames[index : index + 1]), max_side=max_side).frames[0]


def _typical_pair(view: View, shot: np.ndarray) -> list[int]:
    """Picks the step at the upper quartile of change: many videos repeat some of their frames."""
    if len(shot) == 1:
        return [shot[0], shot[0]]
    steps = shot[1:][spread(len(shot) - 1, 64)]
    changes = [cv2.norm(view.frames[now], view.frames[now - 1], cv2.NORM_L1) for now in steps]
    now = steps[np.argsort(changes)[3 * len(steps) // 4]]
    return [now, now - 1]


def _plot_differences(plain: Axes, aligned: Axes, clip: Clip, view: View, pair: list[int]) -> None:
    # Pursuit aligns by cropping, so what it improves on is the clip itself.
    raw = (
        view.frames[pair] if view.person is None else [shrunk(clip, i) for i in view.indices[pair]]
    )
    differences = {
        "without": np.subtract(*map(_grey, raw)),
        "with": aligned_difference(*map(_grey, view.frames[pair]), *view.transforms[pair]),
    }
    brightest = max(16, np.percentile(np.abs(differences["without"]), 99))
    for axes, (name, difference) in zip((plain, aligned), differences.items(), strict=True):
        colours = matplotlib.colormaps["magma"].with_extremes(bad="0.8")
        axes.imshow(np.abs(difference), cmap=colours, vmin=0, vmax=brightest)
        mean = np.ma.masked_invalid(np.abs(difference)).mean() or 0.0
        axes.set_title(f"Difference {name} alignment: {mean:.1f}", fontsize=10)


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(np.float32)
