"""How well flow is found, and undone, when a photo fills a simulated 346×260 sensor.

python -m benchmarks.scene_flow path/to/CUB_200_2011
"""

import argparse
from pathlib import Path

import keras
import numpy as np

import zoo
from recipes.filmed_photos import SENSOR, Shot, read_cub
from wf_keras import layers
from wf_keras.equivariance import equivariance_error
from wf_keras.events import displacement
from zoo.event_resnet import MOTIONS

DIRECTIONS = range(0, 360, 12)


def film(photos: list[Path], distance: float, turn: float = 0) -> list[np.ndarray]:
    moves = (displacement(distance, direction + turn) for direction in DIRECTIONS)
    return [Shot(photo, move).film() for photo, move in zip(photos, moves, strict=True)]


def flow_errors(photos: list[Path]) -> None:
    for distance in (4, 16, 32):
        windows = film(photos, distance)
        truth = [displacement(distance, direction) for direction in DIRECTIONS]
        for method in ("contrast", "centroid"):
            layer = layers.EventFlow(*SENSOR, method)
            found = np.concatenate([keras.ops.convert_to_numpy(layer(w)) for w in windows])
            errors = np.linalg.norm(found - truth, axis=1)
            print(
                f"{distance} px, {method}: median {np.median(errors):.2f}, worst {errors.max():.2f}"
            )


def picture_errors(photos: list[Path]) -> None:
    """The equivariance error of each EventResNet's picture when the motion turns by 90°."""
    pairs = list(zip(film(photos, 16), film(photos, 16, turn=90), strict=True))
    for motion in MOTIONS:
        model = zoo.EventResNet(include_top=False, weights=None, motion=motion, sensor=SENSOR)
        picture = keras.Model(model.input, model.get_layer("image").output - 127.5)
        errors = [equivariance_error(picture, *pair) for pair in pairs]
        print(f"{motion}: equivariance error {np.mean(errors):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cub", type=Path, help="The folder CUB_200_2011.")
    photos = read_cub(parser.parse_args().cub, "test")[0]
    photos = photos[:: len(photos) // len(DIRECTIONS)][: len(DIRECTIONS)]
    flow_errors(photos)
    picture_errors(photos)


if __name__ == "__main__":
    main()
