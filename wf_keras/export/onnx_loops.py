"""Rewrites of loops, before and after their conversion by tf2onnx."""

from collections.abc import Iterator
from typing import Any

# Before the loop-carried values, a `Loop` and its body have two inputs, and the body one output.
_INPUT_OFFSET = 2
_OUTPUT_OFFSET = 1


def remove_unknown_argument_shapes(graph_def: Any) -> None:
    """Lets each function of a TensorFlow `GraphDef` take its argument shapes from its caller.

    When Grappler rewrites a loop, it annotates the arguments with an unknown rank. That overrides
    the caller's shapes, without which tf2onnx cannot convert the body.
    """
    for function in graph_def.library.function:
        for argument in function.arg_attr.values():
            shapes = argument.attr.get("_output_shapes")
            if shapes is not None and any(shape.unknown_rank for shape in shapes.list.shape):
                del argument.attr["_output_shapes"]


def hoist_loop_invariants(graph: Any) -> None:
    """Makes each top-level loop of a `GraphProto` read unchanged values from the outer scope.

    tf2onnx passes the weights as loop-carried values, which a runtime copies in each iteration
    and cannot fold or prepack.
    """
    used_names = {name for node in iterate_nodes(graph) for name in node.input}
    used_names |= {output.name for output in graph.output}
    for loop in (node for node in graph.node if node.op_type == "Loop"):
        [body] = (attribute.g for attribute in loop.attribute)
        aliases = {n.output[0]: n.input[0] for n in body.node if n.op_type == "Identity"}
        outer_names = {}
        for index in reversed(range(len(loop.input) - _INPUT_OFFSET)):
            source = body.output[index + _OUTPUT_OFFSET].name
            while source in aliases:
                source = aliases[source]
            input_index = index + _INPUT_OFFSET
            if source == body.input[input_index].name and loop.output[index] not in used_names:
                outer_names[source] = loop.input[input_index]
                del loop.input[input_index], loop.output[index]
                del body.input[input_index], body.output[index + _OUTPUT_OFFSET]
        for node in iterate_nodes(body):
            node.input[:] = [outer_names.get(name, name) for name in node.input]


def iterate_nodes(graph: Any) -> Iterator[Any]:
    """Yields the nodes of `graph` and of its subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from iterate_nodes(attribute.g)
