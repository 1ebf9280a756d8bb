"""Makes the WorldFeatures paper's Table 3: smooth pursuit and fixation on Charades.

    python -m recipes.worldfeatures_table3 path/to/charades --out runs/charades

It needs a GPU, and has not been run at full size. The paper's best row has
32.6% mAP.
"""

import numpy as np

from recipes.worldfeatures import Experiment, Row, combined, parser
from wf_keras import datasets

GAZES = ["pursuit", "fixation", "pursuit_fixation"]
PUBLISHED = {
    "plain": 31.3,
    "pursuit + plain": 31.5,
    "fixation + plain": 32.3,
    "pursuit_fixation + plain": 32.6,
}


def middle_of_frame(frame: np.ndarray) -> np.ndarray:
    """Takes the person detector's place in the small mode, which downloads nothing."""
    height, width, _ = frame.shape
    return np.array([[width / 4, height / 4, width / 2, height / 2, 1]])


def main(argv: list[str] | None = None) -> None:
    arguments = parser(__doc__).parse_args(argv)
    experiment, plain = Experiment(arguments, datasets.Charades), Row("plain")
    pursuit = {"detector": middle_of_frame} if arguments.small else {}
    rows = [Row(g, g, start=plain, options=pursuit if "pursuit" in g else {}) for g in GAZES]
    scores = experiment.run([plain, *rows])
    experiment.report(scores | combined(scores, "plain", GAZES), PUBLISHED)


if __name__ == "__main__":
    main()
