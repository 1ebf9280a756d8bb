"""Pretrained models for vision under camera motion.

Names are imported on first use, so that listing presets does not wait for TensorFlow.
"""

import importlib
from typing import Any

import wf_keras  # noqa: F401  Its defaults must be set before TensorFlow starts.

_HOMES = {
    "EventActions": "zoo.event_actions",
    "EventBaseline": "zoo.event_models",
    "EventClassifier": "zoo.event_models",
    "EventResNet": "zoo.event_resnet",
    "I3DResNet50": "zoo.kinetics_resnet",
    "InvariantNet": "zoo.invariant_net",
    "SlowResNet50": "zoo.kinetics_resnet",
    "TNT": "zoo.event_models",
    "TNTLandmark": "zoo.event_models",
    "WorldActions": "zoo.world_actions",
    "WorldResNet": "zoo.world_resnet",
    "WorldResNet18": "zoo.world_resnet",
    "WorldResNet50": "zoo.world_resnet",
    "backbone_for": "zoo.backbones",
    "evaluate": "wf_keras.evaluation",
    "export": "wf_keras.export",
    "labels_of": "wf_keras.layers.metadata",
    "linear_classifier": "zoo.linear_top",
    "list_presets": "zoo.presets",
    "load": "zoo.loading",
    "predict": "wf_keras.prediction",
    "predict_each": "wf_keras.prediction",
    "preprocess": "wf_keras.preprocessing",
    "sample": "zoo.sample_files",
    "timeline": "wf_keras.prediction",
    "train": "zoo.own_data",
    "with_new_head": "zoo.building",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
