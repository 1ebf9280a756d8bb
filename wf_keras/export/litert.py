"""LiteRT (formerly TensorFlow Lite), with built-in operations only, and so no Flex delegate."""

import os
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from wf_keras import layers
from wf_keras.export import saved_model, signatures
from wf_keras.export.signatures import Runner, Settings, Sizes, Specs
from wf_keras.ops.resizing import resize


def choose_sizes(settings: Settings, sizes: Sizes) -> Sizes:
    # With a free batch of clips, the converter writes broadcasts that the interpreter refuses.
    if isinstance(settings, layers.ClipSettings) and sizes.batch_size is None:
        return sizes._replace(batch_size=1)
    return sizes


def write(model: keras.Model, specs: Specs, path: Path) -> None:
    functions = {
        "serving_default": signatures.scoring(model, specs, resize=resize),
        "settings": signatures.describing(model),
    }
    # Given the functions, the converter saves them in the system's temporary directory and
    # suppresses any error there. `atomic_path` deletes this directory, even after a kill.
    intermediate_path = path.with_name("saved_model")
    saved_model.save_signatures(model, functions, intermediate_path)
    converter = tf.lite.TFLiteConverter.from_saved_model(os.fspath(intermediate_path))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        converted = converter.convert()
    except Exception as error:  # The converter's error class is private, and its text is pages.
        causes = dict.fromkeys(re.findall(r"error: (.{1,200})", str(error)) or [str(error)[:300]])
        raise ValueError(
            f"Model '{model.name}' does not convert to LiteRT: {'; '.join(list(causes)[:3])}"
        ) from error
    shutil.rmtree(intermediate_path)
    path.write_bytes(converted)


def load(path: Path) -> Runner:
    score = _interpreter(path).get_signature_runner("serving_default")
    return lambda inputs: score(**inputs)


def _interpreter(path: Path) -> Any:
    """Prefers LiteRT's own interpreter to the deprecated copy in TensorFlow."""
    options = {"model_content": path.read_bytes(), "num_threads": os.cpu_count()}
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        with warnings.catch_warnings(action="ignore"):
            return tf.lite.Interpreter(**options)
    return Interpreter(**options)
