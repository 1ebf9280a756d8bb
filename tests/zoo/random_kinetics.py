"""Random weights and a clip for PyTorchVideo's networks. As a script, it records their logits.

    pip install pytorchvideo && python -m tests.zoo.random_kinetics

The record lets the tests compare against that library where it is not installed.
"""

import json
import sys
import types
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("pytorchvideo_logits.npz")
NETWORKS = ("i3d_r50", "slow_r50")


def state(shapes):
    """`RandomState` keeps its stream from one NumPy release to the next."""
    random = np.random.RandomState(0)
    tensors = {}
    for key, shape in shapes.items():
        values = random.random_sample(shape)
        if len(shape) > 1:
            values = (values - 0.5) * np.sqrt(24 / np.prod(shape[1:]))
        elif key.endswith(("weight", "running_var")):
            # Small last scales keep the residual sums, and so the logits, of a trained size.
            values = (values + 0.5) * (0.2 if key.endswith("norm_c.weight") else 1)
        else:
            values = (values - 0.5) / 2
        tensors[key] = np.asarray(values, "float32")
    return tensors


def clip(length=10, height=193, width=226):
    """Patchy noise, at a size for which the head has several windows in time and across."""
    random = np.random.RandomState(1)
    blocks = random.random_sample((1, length, 8, 8, 3)).repeat(32, 2).repeat(32, 3)
    noise = random.random_sample((1, length, height, width, 3))
    return (255 * noise * blocks[:, :, :height, :width]).astype("float32")


if __name__ == "__main__":
    import torch

    # The library imports torchvision for its detection head alone, which is not built here.
    sys.modules["torchvision.ops"] = types.SimpleNamespace(RoIAlign=None)
    from pytorchvideo.models import hub

    record = {}
    for name in NETWORKS:
        network = getattr(hub, name)(pretrained=False).eval()
        shapes = {key: list(tensor.shape) for key, tensor in network.state_dict().items()}
        network.load_state_dict({key: torch.tensor(x) for key, x in state(shapes).items()})
        record[f"{name}_shapes"] = json.dumps(shapes)
        frames = (torch.tensor(clip()).permute(0, 4, 1, 2, 3) / 255 - 0.45) / 0.225
        with torch.inference_mode():
            record[name] = network(frames)[0].numpy()
    np.savez_compressed(RECORD, **record)
