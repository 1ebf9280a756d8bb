"""Loading an export in its format's own runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter


def load_export(path):
    """Returns a function from inputs to probabilities and labels, and the settings."""
    if path.suffix == ".onnx":
        onnx.checker.check_model(path)
        session = onnxruntime.InferenceSession(path)
        metadata = session.get_modelmeta().custom_metadata_map
        settings = {name: json.loads(text) for name, text in metadata.items()}
        return lambda **inputs: session.run(None, inputs), settings
    if path.suffix == ".tflite":
        # This interpreter has no Flex delegate.
        interpreter = Interpreter(str(path))
        score, describe = map(interpreter.get_signature_runner, ("serving_default", "settings"))
    else:
        score, describe = map(
            tf.saved_model.load(path).signatures.get, ("serving_default", "settings")
        )

    def to_lists(outputs):
        lists = {name: np.asarray(value).tolist() for name, value in outputs.items()}
        return json.loads(json.dumps(lists, default=bytes.decode))

    def run(**inputs):
        outputs = to_lists(score(**inputs))
        return outputs["probabilities"], outputs["label"]

    return run, to_lists(describe())
