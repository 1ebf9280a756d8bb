"""Times each event model on one window, through `zoo.predict`, with preprocessing.

    python -m benchmarks.event_latency

The digit models have a 34×34 canvas, to which larger sensors are rescaled. The others are built for
each sensor. Weights are random, which changes no time. Each cell is the median in milliseconds over
windows whose numbers of events all differ, and then the first call in seconds.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np

import zoo
from wf_keras import events

_WINDOWS = 7


class Scene(NamedTuple):
    """A sensor, and about how many events it gives in 100 ms."""

    height: int
    width: int
    size: int

    def window(self, seed: int) -> events.Recording:
        rng = np.random.default_rng(seed)
        count = self.size - seed * self.size // 100
        window = np.empty(count, events.EVENT_DTYPE)
        window["x"], window["y"] = (rng.integers(n, size=count) for n in (self.width, self.height))
        window["t"] = np.sort(rng.integers(100_000, size=count))
        window["p"] = rng.choice([-1, 1], count)
        return events.Recording(window, self.height, self.width)


SCENES = (
    Scene(34, 34, 1_500),  # A saccade of N-MNIST.
    Scene(260, 346, 50_000),
    Scene(260, 346, 1_000_000),  # A very busy scene.
    Scene(720, 1280, 2_500_000),
)


def _for_digits(builder: Callable[..., keras.Model]) -> Callable[..., keras.Model]:
    model = functools.cache(lambda: builder(weights=None))
    return lambda sensor: model()


def _for_any_sensor(
    builder: Callable[..., keras.Model], motion: str = "keep"
) -> Callable[..., keras.Model]:
    build = functools.partial(builder, weights=None, classes=10, motion=motion)
    return functools.lru_cache(1)(lambda sensor: build(sensor=sensor))


MODELS = {
    "`EventBaseline`": _for_digits(zoo.EventBaseline),
    "`TNT`": _for_digits(zoo.TNT),
    "`TNTLandmark`": _for_digits(zoo.TNTLandmark),
    "`InvariantNet`": _for_digits(zoo.InvariantNet),
    "`EventResNet`": _for_any_sensor(zoo.EventResNet),
    '`EventResNet`, `"tnt"`': _for_any_sensor(zoo.EventResNet, "tnt"),
    '`EventResNet`, `"invariant"`': _for_any_sensor(zoo.EventResNet, "invariant"),
    "`EventActions`": _for_any_sensor(zoo.EventActions),
}


def latency(model: keras.Model, windows: list[events.Recording]) -> str:
    seconds = []
    for window in windows:
        start = time.perf_counter()
        zoo.predict(model, window)
        seconds.append(time.perf_counter() - start)
    return f"{1e3 * statistics.median(seconds[1:]):.0f} ({seconds[0]:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="Runs only the models that have this text.")
    match = parser.parse_args().match

    windows = {scene: [scene.window(seed) for seed in range(1 + _WINDOWS)] for scene in SCENES}
    titles = [f"{scene.width}×{scene.height}, {scene.size:,} events" for scene in SCENES]
    print(f"| Model | {' | '.join(titles)} |\n|{' --- |' * (1 + len(SCENES))}")
    for name, build in MODELS.items():
        if match in name:
            cells = [latency(build(scene[:2]), windows[scene]) for scene in SCENES]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
