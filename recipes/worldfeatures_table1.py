"""Makes the WorldFeatures paper's Table 1: saccades for fine-grained recognition of birds.

    python -m recipes.worldfeatures_table1 path/to/CUB_200_2011 --out runs/cub

It needs a GPU, and has not been run at full size. The paper's best row has 85.3% top-1.
"""

from recipes.worldfeatures import Experiment, Row, combined, parser
from wf_keras import datasets

PLAIN = Row("3d")
ROWS = [Row("2d", length=1), PLAIN, Row("saccades", "saccades", start=PLAIN)]
PUBLISHED = {"2d": 83.4, "3d": 79.8, "saccades + 2d": 85.3}


def main(argv: list[str] | None = None) -> None:
    experiment = Experiment(parser(__doc__).parse_args(argv), datasets.Cub200)
    scores = experiment.run(ROWS)
    experiment.report(scores | combined(scores, "2d", ["3d", "saccades"]), PUBLISHED)


if __name__ == "__main__":
    main()
