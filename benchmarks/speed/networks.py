"""WorldResNet50 against the paper's method and against plain 3D networks.

On a GPU, all run in mixed precision.
"""

import concurrent.futures
import functools
import multiprocessing
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.speed.races import Race, Setup, Work

_FORWARD, _TRAINING = (1, 64, 224, 224), (2, 16, 224, 224)
_LEARNING_RATE, _MOMENTUM = 1e-4, 0.9


def races(data: pathlib.Path | None, scratch: pathlib.Path) -> Iterator[Race]:
    weights = scratch / "weights.npz"
    # In a process that ends, so that this one holds no GPU memory.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_save_weights, weights).result()

    def in_pytorch(name: str, setup: Any, aligned: bool) -> dict[str, Setup]:
        layouts = {"channels last": "channels_last_3d", "contiguous": "contiguous_format"}
        return {
            f"{name} ({label})": functools.partial(setup, weights, aligned, layout)
            for label, layout in layouts.items()
        }

    forward = functools.partial(_forward, weights, plain=False)
    work = "`WorldResNet50` forward, 64×224×224"
    paper = "The paper's method, PyTorch"
    yield Race(work, forward, in_pytorch(paper, _torch_forward, True), 3, _close, turns=5)
    plain = in_pytorch("Plain 3D, PyTorch", _torch_forward, False)
    plain["Plain 3D, Keras"] = functools.partial(_forward, weights, plain=True)
    yield Race(f"{work}, against no alignment", forward, plain, 1.3, None, turns=5)
    yield Race(
        "Training step, 2×16×224×224",
        functools.partial(_training, weights),
        in_pytorch(paper, _torch_training, True),
        goal=2,
        agree=_close,
        memory_goal=2,
        turns=5,
    )


def shaky_clips(batch: int, length: int, height: int, width: int) -> dict[str, np.ndarray]:
    """Returns random frames, and cameras that pan, turn and zoom at random."""
    rng = np.random.default_rng(0)
    transforms = np.tile(np.eye(3, dtype="float32"), (batch, length, 1, 1))
    transforms[:, :, :2] += rng.normal(0, (0.01, 0.01, 0.03), (batch, length, 2, 3)).cumsum(axis=1)
    frames = 255 * rng.random((batch, length, height, width, 3), "float32")
    return {"frames": frames, "transforms": transforms}


def _close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(np.abs(ours - theirs).max() < 0.01 * np.abs(theirs).max())


def _save_weights(path: pathlib.Path) -> None:
    import zoo

    weights = {w.path: w.numpy() for w in zoo.WorldResNet50().weights}
    # As if trained: every tap and the missing-data channel then count in the comparison.
    rng = np.random.default_rng(0)
    for value in weights.values():
        if value.ndim == 5 and len(value) > 1:
            value += rng.normal(0, 0.002, value.shape).astype("float32")
    np.savez(path, **weights)


def _keras_model(weights: pathlib.Path) -> Any:
    import keras

    import zoo

    if any("gpu" in device for device in keras.distribution.list_devices()):
        keras.config.set_dtype_policy("mixed_float16")
    model = zoo.WorldResNet50(weights=None, classifier_activation=None)
    with np.load(weights) as stored:
        for weight in model.weights:
            weight.assign(stored[weight.path])
    return model


def _without_alignment(model: Any) -> Any:
    """Returns the same network made of Keras's own 3D layers."""
    import keras

    from wf_keras import layers

    def call(layer: Any, inputs: Any, **options: Any) -> Any:
        if not isinstance(layer, layers.WorldConv3D | layers.WorldMaxPool3D):
            return layer(inputs, **options)
        if isinstance(layer, layers.WorldConv3D):
            twin = keras.layers.Conv3D(
                layer.filters, layer.kernel_size, layer.strides, "same", use_bias=False
            )
        else:
            twin = keras.layers.MaxPooling3D(layer.pool_size, layer.strides, "same")
        return twin(inputs[0]), inputs[1]

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)


def _forward(weights: pathlib.Path, plain: bool) -> Work:
    model = _without_alignment(_keras_model(weights)) if plain else _keras_model(weights)
    return functools.partial(model.predict_on_batch, shaky_clips(*_FORWARD))


def _training(weights: pathlib.Path) -> Work:
    import keras

    model = _keras_model(weights)
    model.compile(
        keras.optimizers.SGD(_LEARNING_RATE, _MOMENTUM),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    clips, labels = shaky_clips(*_TRAINING), np.arange(_TRAINING[0])
    return lambda: np.asarray(model.train_on_batch(clips, labels))


def _torch_model(weights: pathlib.Path, aligned: bool, layout: str, shape: tuple[int, ...]) -> Any:
    """Returns a network, and a function that gives its logits for clips in the host's memory."""
    import torch

    from benchmarks.speed.torch_resnet import ResNet

    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    with np.load(weights) as stored:
        model = ResNet(stored, aligned, getattr(torch, layout)).to(device)
    clips = [torch.from_numpy(array) for array in shaky_clips(*shape).values()]

    def logits() -> Any:
        with torch.autocast(device, enabled=on_gpu):
            return model(*(tensor.to(device) for tensor in clips)).float()

    return model, logits


def _torch_forward(weights: pathlib.Path, aligned: bool, layout: str) -> Work:
    import torch

    model, logits = _torch_model(weights, aligned, layout, _FORWARD)
    model.eval()
    return torch.inference_mode()(lambda: logits().cpu().numpy())


def _torch_training(weights: pathlib.Path, aligned: bool, layout: str) -> Work:
    import torch

    model, logits = _torch_model(weights, aligned, layout, _TRAINING)
    optimizer = torch.optim.SGD(model.parameters(), _LEARNING_RATE, _MOMENTUM)
    scaler = torch.amp.GradScaler(enabled=torch.cuda.is_available())

    def step() -> np.ndarray:
        scores = logits()
        labels = torch.arange(len(scores), device=scores.device)
        loss = torch.nn.functional.cross_entropy(scores, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.detach().cpu().numpy()

    return step
