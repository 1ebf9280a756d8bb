"""Draws the gallery of gaze.md from the sample clips.

python -m docs.gaze_gallery
"""

from pathlib import Path

import numpy as np

from wf_keras import layers, video
from wf_keras.files import atomic_path
from wf_keras.plots.animation import save_animation
from wf_keras.plots.gaze import plot_gaze
from wf_keras.plots.world import plot_features
from zoo.sample_files import sample

IMAGES = Path(__file__).parent / "images"
PICTURES = {
    "stabilization": "stairs.mp4",
    "pursuit": "push.mp4",
    "fixation": "stairs.mp4",
    "saccades": "push.mp4",
}


def draw_features(clip: video.Clip) -> None:
    """Composites an edge filter's response to each fixation."""
    view = video.to_length(video.gaze(clip, "fixation", (112, 112)), 6)
    edges = layers.WorldConv3D(2, (1, 3, 3), padding="valid", use_bias=False)
    inputs = [view.frames[None].astype(np.float32), view.transforms[None]]
    edges(inputs)
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    edges.kernel.assign(np.dstack([sobel, sobel.T])[None, :, :, None].repeat(3, axis=3))
    with atomic_path(IMAGES / "gaze_features.jpg") as unfinished:
        plot_features(*edges(inputs)).savefig(unfinished, dpi=80)


def main() -> None:
    for kind, name in PICTURES.items():
        clip = video.read(sample(name))
        plot_gaze(clip, video.gaze(clip, kind), IMAGES / f"gaze_{kind}.jpg", kind.capitalize())

    stairs = video.read(sample("stairs.mp4"))
    draw_features(stairs)
    shaken = video.add_camera_motion(
        video.View.of(stairs.frames), locations=12, scales=(0.8, 0.85), seed=0
    )
    clip = video.Clip(shaken.frames, stairs.times)
    save_animation(clip, video.gaze(clip), IMAGES / "gaze_animation.webp", side=176)


if __name__ == "__main__":
    main()
