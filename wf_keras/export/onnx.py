"""ONNX, through tf2onnx, with labels and settings as JSON in the metadata."""

import importlib.util
import json
import math
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from wf_keras.export import signatures
from wf_keras.export.onnx_loops import (
    hoist_loop_invariants,
    iterate_nodes,
    remove_unknown_argument_shapes,
)
from wf_keras.export.signatures import Runner, Settings, Sizes, Specs
from wf_keras.ops.resizing import resize

OPSET = 18

_LARGE_WEIGHT = 10_000
_AXES = {
    "events": ("batch", "n"),
    "frames": ("batch", "time", "height", "width"),
    "transforms": ("batch", "time"),
    "probabilities": ("batch",),
    "label": ("batch",),
}


def choose_sizes(settings: Settings, sizes: Sizes) -> Sizes:
    return sizes


def write(model: keras.Model, specs: Specs, path: Path) -> None:
    for name in ("onnx", "onnxruntime", "tf2onnx"):
        if importlib.util.find_spec(name) is None:
            raise ImportError(
                f"Exporting to ONNX needs `{name}`, which is not installed. Install this "
                "package's `onnx` extra."
            )
    import onnx

    # The converters copy a graph a dozen times, so large weights go through them as inputs.
    large = (weight for weight in model.weights if math.prod(weight.shape) >= _LARGE_WEIGHT)
    weights = {f"weight_{number}": weight for number, weight in enumerate(large)}
    score = _with_weights_as_inputs(model, specs, weights)
    try:
        converted = _convert(score, [*sorted(specs), *weights], model.name)
    except Exception as error:  # tf2onnx raises whatever its handlers do.
        cause = str(error).strip().partition("\n")[0][:300]
        raise ValueError(f"Model '{model.name}' does not convert to ONNX: {cause}") from error
    # tf2onnx copies an operation that it cannot convert, and only logs the failure.
    operators = {node.op_type for node in iterate_nodes(converted.graph)}
    if unsupported := sorted(name for name in operators if not onnx.defs.has(name)):
        raise ValueError(
            f"Model '{model.name}' does not convert to ONNX. Unsupported operations: {unsupported}"
        )
    hoist_loop_invariants(converted.graph)
    for tensor in [each for each in converted.graph.input if each.name in weights]:
        converted.graph.input.remove(tensor)
        value = onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name)
        converted.graph.initializer.append(value)
    for tensor in (*converted.graph.input, *converted.graph.output):
        for axis, name in zip(tensor.type.tensor_type.shape.dim, _AXES[tensor.name], strict=False):
            if not axis.HasField("dim_value"):
                axis.dim_param = name
    description = signatures.description(model)
    onnx.helper.set_model_props(converted, {k: json.dumps(v) for k, v in description.items()})
    path.write_bytes(converted.SerializeToString())


def load(path: Path) -> Runner:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _with_weights_as_inputs(model: keras.Model, specs: Specs, weights: dict[str, Any]) -> Any:
    def score(raw: dict[str, tf.Tensor], values: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(zip(weights.values(), values, strict=True)):
            return signatures.score(model, raw, resize=resize)

    values = [tf.TensorSpec(weight.shape, weight.dtype) for weight in weights.values()]
    return tf.function(score, autograph=False).get_concrete_function(specs, values)


def _convert(score: Any, input_names: list[str], name: str) -> Any:
    """Leaves out tf2onnx's optimisers, which are slow, and whose work a runtime does anyway."""
    import tf2onnx

    from wf_keras.export.onnx_operators import HANDLERS

    inputs = {tensor.name: name for tensor, name in zip(score.inputs, input_names, strict=False)}
    # TensorFlow orders a dictionary's tensors by key.
    keys = sorted(score.structured_outputs)
    outputs = {tensor.name: key for tensor, key in zip(score.outputs, keys, strict=True)}
    frozen = tf2onnx.tf_loader.from_function(score, list(inputs), list(outputs))
    remove_unknown_argument_shapes(frozen)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph,
            opset=OPSET,
            custom_op_handlers=HANDLERS,
            input_names=list(inputs),
            output_names=list(reversed(outputs)),
            tensors_to_rename=inputs | outputs,
        )
    return converted.make_model(name)
