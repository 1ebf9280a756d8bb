"""Makes the WorldFeatures paper's Table 2 and its Charades-Ego analysis: stabilisation.

    python -m recipes.worldfeatures_table2 path/to/charades --study synthetic --out runs/synthetic
    python -m recipes.worldfeatures_table2 path/to/olympic --study olympic --out runs/olympic
    python -m recipes.worldfeatures_table2 path/to/charades_ego --study ego --out runs/ego

It needs a GPU, and has not been run at full size. `PUBLISHED` has the paper's scores.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from recipes.worldfeatures import Experiment, Row, parser
from wf_keras import datasets, video

BUILDERS = {
    "synthetic": datasets.Charades,
    "olympic": datasets.OlympicSports,
    "ego": datasets.CharadesEgo,
}
# For each clip length: plain, "++" and World.
PUBLISHED = {
    "synthetic": {16: (13.1, 13.5, 14.1)},
    "olympic": {16: (96.4, 97.2, 97.2)},
    "ego": {16: (17.5, 18.5, 18.4), 64: (23.6, 22.8, 23.4)},
}


def rows(length: int, **options: Any) -> list[Row]:
    warped = {**options, "after": video.stabilize}
    return [
        Row(f"plain_{length}", "none", length, options=options),
        Row(f"plus_plus_{length}", "stabilization", length, options=warped),
        Row(f"world_{length}", "stabilization", length, options=options),
    ]


def moving_camera(clip: video.Clip, random: np.random.Generator) -> video.Clip:
    """Keeps only the pixels, so that the motion must be estimated as for any other video."""
    filmed = video.add_camera_motion(video.View.of(clip.frames), seed=random)
    return video.Clip(filmed.frames, clip.times)


def stiller_half(records: tf.data.Dataset) -> tf.data.Dataset:
    """Keeps the videos whose camera moves least. One whose motion is unknown ranks last."""
    paths = np.array([record["path"] for record in records.as_numpy_iterator()])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        speeds = list(pool.map(datasets.camera_speed, map(os.fsdecode, paths)))
    kept = tf.constant(paths[np.argsort(speeds, kind="stable")[: (len(paths) + 1) // 2]])
    half = records.filter(lambda record: tf.reduce_any(record["path"] == kept))
    return half.apply(tf.data.experimental.assert_cardinality(len(kept)))


def main(argv: list[str] | None = None) -> None:
    command = parser(__doc__)
    command.add_argument("--study", choices=BUILDERS, required=True)
    arguments = command.parse_args(argv)
    experiment, options = Experiment(arguments, BUILDERS[arguments.study]), {}
    if arguments.study == "synthetic":
        experiment.train, experiment.test = map(stiller_half, (experiment.train, experiment.test))
        options = {"before": moving_camera}
    table = [
        pair
        for length, figures in PUBLISHED[arguments.study].items()
        for pair in zip(rows(length, **options), figures, strict=True)
    ]
    scores = experiment.run([row for row, _ in table])
    experiment.report(scores, {row.name: figure for row, figure in table})


if __name__ == "__main__":
    main()
