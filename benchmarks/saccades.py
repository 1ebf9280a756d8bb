"""Do saccades land on the bird? Compares them with random and centred boxes of the same sizes.

    python -m benchmarks.saccades path/to/CUB_200_2011

The settings were chosen with `--split train`.
"""

import argparse
from pathlib import Path

import numpy as np

from wf_keras.video.boxes import areas, around, intersection, iou
from wf_keras.video.reading import read
from wf_keras.video.saccades import by_overlap, saccade_boxes


def table(path: Path) -> dict[str, list[str]]:
    rows = map(str.split, path.read_text().splitlines())
    return {row[0]: row[1:] for row in rows}


def scores(boxes: np.ndarray, bird: np.ndarray) -> list[float]:
    shared = intersection(boxes, bird)
    overlaps = iou(boxes, bird)
    neighbours = iou(boxes[1:], boxes[:-1]).mean()
    return [(shared / areas(boxes)).mean(), overlaps.mean(), overlaps.max(), neighbours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test")
    arguments = parser.parse_args()
    names, birds, splits = (
        table(arguments.cub / f"{name}.txt")
        for name in ("images", "bounding_boxes", "train_test_split")
    )
    random = np.random.default_rng(0)
    results = []
    for key, (name,) in names.items():
        if (splits[key] == ["1"]) != (arguments.split == "train"):
            continue
        photo = read(arguments.cub / "images" / name).frames[0]
        boxes, extent = saccade_boxes(photo), np.array(photo.shape[1::-1])
        sizes = boxes[:, 2:]
        scattered = np.hstack([random.random(sizes.shape) * (extent - sizes), sizes])
        rivals = boxes, by_overlap(around(extent / 2, sizes)), by_overlap(scattered)
        results.append([scores(rival, np.array(birds[key], float)) for rival in rivals])

    measured = np.array(results)
    errors = (measured[:, :1] - measured).std(axis=0) / len(measured) ** 0.5
    print(
        f"{len(measured)} {arguments.split} photos; ± is the standard error of the gap to saccades"
    )
    print("| Boxes | Share on the bird | Mean IoU | Best IoU | IoU of neighbours |")
    for index, name in enumerate(("Saccades", "Centred", "Random")):
        cells = zip(measured[:, index].mean(axis=0), errors[index], strict=True)
        print(f"| {name} |", " | ".join(f"{mean:.3f} ± {error:.3f}" for mean, error in cells), "|")


if __name__ == "__main__":
    main()
