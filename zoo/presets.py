"""The pretrained models, as plain data. Importing this loads neither Keras nor TensorFlow."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.checkpoints import Checkpoint, TorchCheckpoint

DIGITS = tuple("0123456789")
JHMDB_ACTIONS = (
    *("brush_hair", "catch", "clap", "climb_stairs", "golf", "jump", "kick_ball", "pick", "pour"),
    *("pullup", "push", "run", "shoot_ball", "shoot_bow", "shoot_gun", "sit", "stand"),
    *("swing_baseball", "throw", "walk", "wave"),
)

TIMM_RESNET18 = Checkpoint(
    "model.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    repository="timm/resnet18.a1_in1k",
    revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
)
TIMM_RESNET50 = Checkpoint(
    "model.safetensors",
    "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    repository="timm/resnet50.a1_in1k",
    revision="767268603ca0cb0bfe326fa87277f19c419566ef",
)
DINOV2_SMALL = Checkpoint(
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
)

_PYTORCHVIDEO = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics"
PYTORCHVIDEO_I3D = TorchCheckpoint(f"{_PYTORCHVIDEO}/I3D_8x8_R50.pyth")
PYTORCHVIDEO_SLOW = TorchCheckpoint(f"{_PYTORCHVIDEO}/SLOW_8x8_R50.pyth")


def imagenet_labels() -> list[str]:
    """Returns the names of ImageNet's 1,000 classes."""
    return _labels("imagenet")


def kinetics_labels() -> list[str]:
    """Returns the names of Kinetics-400's classes, in the checkpoints' order: alphabetical."""
    return _labels("kinetics400")


def _labels(name: str) -> list[str]:
    return (Path(__file__).parent / "labels" / f"{name}.txt").read_text("utf-8").splitlines()


@dataclasses.dataclass(frozen=True)
class Preset:
    """A pretrained model and where it came from.

    Attributes:
        description: What it is, in a line.
        builder: The name of its builder in `zoo`.
        arguments: What `zoo.load` gives the builder, the preprocessing settings included.
        labels: Returns the names of its classes.
        weights: Where its weights are, and their checksum if one is known.
        licence: The terms of its weights.
        recipe: The command that made its weights.
        score: What was measured, and on which data.
    """

    description: str
    builder: str
    arguments: Mapping[str, Any]
    labels: Callable[[], Sequence[str]]
    weights: Checkpoint | TorchCheckpoint
    licence: str
    recipe: str
    score: str


def _nmnist(
    name: str, builder: str, description: str, sha256: str, accuracy: float, weights: str = "nmnist"
) -> Preset:
    return Preset(
        description,
        builder,
        {"weights": weights, "sensor": (34, 34), "duration": 105_000},
        lambda: DIGITS,
        Checkpoint(f"{name}.safetensors", sha256),
        licence="CC BY-SA 4.0, as N-MNIST",
        recipe=f"python -m recipes.nmnist {name} path/to/nmnist --mnist path/to/mnist --out runs",
        score=f"Accuracy {accuracy:.3f} on the 480 saccades of 160 held-out N-MNIST recordings",
    )


def _imagenet(builder: str, description: str, weights: Checkpoint, **settings: Any) -> Preset:
    return Preset(
        description,
        builder,
        {"weights": "imagenet", "gaze": "stabilization", **settings},
        imagenet_labels,
        weights,
        licence="Apache 2.0; ImageNet's images have their own terms",
        recipe=f"None: {weights.repository} is inflated as it loads",
        score="Within 0.001 of the PyTorch model's logits on a frame of the sample clip",
    )


def _kinetics(builder: str, network: str, weights: TorchCheckpoint) -> Preset:
    return Preset(
        f"Kinetics-400 actions, from PyTorchVideo's {network}",
        builder,
        {"weights": "kinetics", "gaze": "none", "clip_length": 8, "frame_rate": 3.75},
        kinetics_labels,
        weights,
        licence="Apache 2.0, as PyTorchVideo; Kinetics' videos have their own terms",
        recipe=f"None: {weights.url} is converted as it loads",
        score="Not measured: within 0.001 of PyTorchVideo's logits on random weights only",
    )


PRESETS = {
    "baseline_nmnist": _nmnist(
        "baseline_nmnist",
        "EventBaseline",
        "Digits, from the plain event volume",
        sha256="0cd14de3a3a664e960e0b427315bc6cc0133a10f8e9e73927ddb262ee924065f",
        accuracy=0.973,
    ),
    "tnt_nmnist": _nmnist(
        "tnt_nmnist",
        "TNT",
        "Digits, after TNT about the image's centre",
        sha256="6a366423ee578171d28a3c04e3171195dbd6005c916e0749b0263752310c4c0e",
        accuracy=0.917,
    ),
    "tnt_landmark_nmnist": _nmnist(
        "tnt_landmark_nmnist",
        "TNTLandmark",
        "Digits, after TNT about a learned landmark",
        sha256="b304500aeab36ed42b1e036491bc8f5882bfb6d0b211a02bc24817f950de8174",
        accuracy=0.91,
    ),
    "invariant_nmnist_one_motion": _nmnist(
        "invariant_nmnist_one_motion",
        "InvariantNet",
        "Digits in any direction, learned from one",
        sha256="ddeb31ec3a1841c4640c3b093981d3d783145710fb79a053c767a3448542878a",
        accuracy=0.954,
        weights="nmnist_one_motion",
    ),
    "invariant_nmnist": _nmnist(
        "invariant_nmnist",
        "InvariantNet",
        "Digits in any direction, learned from real and simulated ones",
        sha256="738e5901584f544c50bf8de710ffed868a6b37fcf71deeb7bea8a85e2782bb82",
        accuracy=0.983,
    ),
    "world_actions_jhmdb": Preset(
        "JHMDB's 21 human actions, however the camera moves",
        "WorldActions",
        {"weights": "jhmdb", "input_shape": (20, 196, 252, 3), "frame_rate": 15},
        lambda: JHMDB_ACTIONS,
        Checkpoint(
            "world_actions_jhmdb.safetensors",
            "3b6cab45133b6535ba9a48a8f3e2b7aeef7454beb312c2e645d80b2eb94da605",
        ),
        licence="Apache 2.0 for DINOv2; CC BY 4.0 for the top, as stated by a mirror of HMDB51",
        recipe="python -m recipes.jhmdb_actions path/to/jhmdb --out runs/jhmdb",
        score="Accuracy 0.832 on the 268 test clips of JHMDB's first split",
    ),
    "world_resnet18_imagenet": _imagenet(
        "WorldResNet18",
        "ImageNet classes in video; light",
        TIMM_RESNET18,
        clip_length=16,
        frame_rate=12,
    ),
    "world_resnet50_imagenet": _imagenet(
        "WorldResNet50",
        "ImageNet classes in video; the paper's network",
        TIMM_RESNET50,
        clip_length=64,
        frame_rate=24,
    ),
    "i3d_resnet50_kinetics": _kinetics("I3DResNet50", "i3d_r50", PYTORCHVIDEO_I3D),
    "slow_resnet50_kinetics": _kinetics("SlowResNet50", "slow_r50", PYTORCHVIDEO_SLOW),
}


def list_presets() -> list[str]:
    """Returns the names that `zoo.load` takes."""
    return list(PRESETS)
