"""Translations of the TensorFlow operations that tf2onnx lacks or translates badly.

Each takes tf2onnx's graph and one of its nodes, and rewrites that node.
"""

from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx.utils import make_name


def _segment_sum(graph: Any, node: Any, *_: Any) -> None:
    """tf2onnx gives every cell room for the fullest one's values: gigabytes for a real sensor."""
    values, cells, count = node.input
    if graph.get_rank(values) != 1 or graph.get_dtype(values) != TensorProto.FLOAT:
        raise ValueError(f"`segment_sum` must add a float32 vector. Received: {node.name}")
    count = _add(graph, "Cast", count, to=TensorProto.INT64)
    shape = _add(graph, "Reshape", count, _constant(graph, np.ones(1, "int64")))
    _become(graph, node, "ScatterElements", _add(graph, "ConstantOfShape", shape), cells, values)
    node.set_attr("reduction", "add")


def _select(graph: Any, node: Any, *_: Any) -> None:
    """tf2onnx multiplies by the condition, so a NaN or infinity leaks from the side not chosen."""
    condition, chosen, other = node.input
    if graph.get_dtype(chosen) != TensorProto.BOOL:
        node.type = "Where"
        return
    # ONNX Runtime has no `Where` for booleans.
    sides = ((condition, chosen), (_add(graph, "Not", condition), other))
    _become(graph, node, "Or", *(_add(graph, "And", *side) for side in sides))


def _log1p(graph: Any, node: Any, *_: Any) -> None:
    one = _constant(graph, np.ones((), "float32"))
    _become(graph, node, "Log", _add(graph, "Add", one, node.input[0]))


def _erfc(graph: Any, node: Any, *_: Any) -> None:
    """The exact GELU is made of it."""
    one = _constant(graph, np.ones((), "float32"))
    _become(graph, node, "Sub", one, _add(graph, "Erf", node.input[0]))


def _add(graph: Any, operator: str, *inputs: str, **attributes: Any) -> str:
    return graph.make_node(operator, list(inputs), attr=attributes).output[0]


def _constant(graph: Any, value: np.ndarray) -> str:
    return graph.make_const(make_name("constant"), value).output[0]


def _become(graph: Any, node: Any, operator: str, *inputs: str) -> None:
    node.type = operator
    graph.replace_inputs(node, list(inputs))


HANDLERS: dict[str, tuple[Any, list[str]]] = {
    "Erfc": (_erfc, []),
    "Log1p": (_log1p, []),
    "SelectV2": (_select, []),
    "UnsortedSegmentSum": (_segment_sum, []),
}
