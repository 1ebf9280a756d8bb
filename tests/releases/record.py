"""Stores small files as a release writes them, with their outputs, for later releases to open.

    python -m tests.releases.record tests/releases/NAME

Record a new folder when a format or a layer is added. Never change one that has been released.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import zoo
from tests.layers import contract_cases
from tests.training import tiny
from wf_keras import datasets, training

SAMPLES = {"events": "digit_3.bin", "video": "push.mp4"}
CACHE_KEY = np.arange(3, dtype="int64"), {"result": "example"}


def classifier(backbone):
    """Returns what `wf-keras train` saves, with a random top."""
    random = np.random.default_rng(0)
    x = random.normal(size=(4, backbone.output.shape[-1])).astype("float32")
    whole, _ = zoo.linear_classifier(backbone, x, np.arange(4) % 2, ["left", "droite ➡"])
    kernel = whole.get_layer("predictions").kernel
    kernel.assign(random.normal(0, 0.2, kernel.shape) / np.sqrt(kernel.shape[0]))
    return whole


def every_layer():
    """Returns a model with each public layer side by side, and inputs for it."""
    inputs, values, outputs = {}, {}, []
    for name, (_, kinds) in contract_cases.CASES.items():
        layer = contract_cases.build(name).get_layer("layer")
        layer.name = name
        for kind, value in zip(kinds, contract_cases.inputs_of(name, batch=1), strict=True):
            inputs.setdefault(kind, keras.Input(contract_cases.SHAPES[kind], name=kind))
            values[kind] = value.round() if kind == "frames" else value
        taken = [inputs[kind] for kind in kinds]
        outputs += keras.tree.flatten(layer(taken if len(taken) > 1 else taken[0]))
    return keras.Model(inputs, outputs), values


def summary(outputs):
    """Returns 50 weighted averages of each output, which keeps the stored file small."""
    flat = [value.astype("float64").ravel() for value in contract_cases.flat(outputs)]
    waves = (np.cos(np.outer(np.arange(50), np.arange(len(value)))) for value in flat)
    return np.array([w @ v / np.abs(v).sum() for w, v in zip(waves, flat, strict=True)])


def train(folder, epochs):
    model = tiny.dense_model(dropout=0.3)
    training.fit(model, tiny.dataset(), tiny.dataset(), folder, epochs=epochs)
    return model(tiny.X).numpy()


def train_on_files(folder, data_directory):
    """Runs or resumes `zoo.train` on recordings that are the same in every release."""
    tiny.write_sweeps(data_directory, count=5)
    arguments = data_directory, folder / "own_data", folder / "backbone.keras"
    return zoo.train(*arguments, epochs=1, time_unit="us")


def main(folder):
    folder.mkdir()
    expected = {}
    for kind, backbone in (("events", tiny.event_backbone()), ("video", tiny.clip_backbone())):
        (model := classifier(backbone)).save(folder / f"{kind}.keras")
        expected[kind] = [*zoo.predict(model, zoo.sample(SAMPLES[kind])).scores.values()]
    model, inputs = every_layer()
    model.save(folder / "layers.keras")
    np.savez_compressed(folder / "layer_inputs.npz", **inputs)
    expected["layers"] = summary(model(inputs))
    expected["epoch1"], expected["epoch2"] = train(folder / "run", 1), train(None, 2)
    tiny.event_backbone().save(folder / "backbone.keras")
    with contextlib.chdir(tempfile.mkdtemp()):  # The run records its data's paths.
        train_on_files(folder, Path("data"))
    for needless in ("*/.lock", "*/curves.png", "*/logs/*/*"):
        for path in folder.glob(needless):
            path.unlink()
    datasets.Cache(folder / "cache").get(*CACHE_KEY, lambda: {"values": tiny.X})
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
