"""Reading the graph of a Keras model, through public functions alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import tree

from wf_keras.layers.checks import Shape


class Call(NamedTuple):
    """One use of a layer or of a `keras.ops` operation. Its tensors are symbolic."""

    operation: keras.Operation
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: Any

    @property
    def inputs(self) -> list[keras.KerasTensor]:
        return [x for x in tree.flatten((self.args, self.kwargs)) if is_tensor(x)]

    @property
    def output_shape(self) -> Shape:
        return tree.flatten(self.outputs)[0].shape

    def with_inputs(self, replace: Callable[[keras.KerasTensor], Any]) -> Call:
        args, kwargs = tree.map_structure(
            lambda x: replace(x) if is_tensor(x) else x, (self.args, self.kwargs)
        )
        return self._replace(args=args, kwargs=kwargs)


class Graph(NamedTuple):
    """A model's calls, each after those on which it depends."""

    inputs: list[keras.KerasTensor]
    calls: list[Call]
    outputs: Any


def is_tensor(value: Any) -> bool:
    return isinstance(value, keras.KerasTensor)


def has_graph(operation: Any) -> bool:
    """Tells functional and `Sequential` models from those whose `call` is code of their own."""
    is_model = isinstance(operation, keras.Model)
    if not (is_model and isinstance(operation, keras.Function | keras.Sequential)):
        return False
    return type(operation).call.__module__.startswith("keras.")


def input_names(model: keras.Model) -> list[str]:
    """Returns what each of `model.inputs` is called: its key in a dictionary, or else its name."""
    if isinstance(model, keras.Function) and isinstance(model.input, dict):
        return ["_".join(map(str, path)) for path, _ in tree.flatten_with_path(model.input)]
    return [x.name for x in model.inputs]


def inputs_of(call: Call) -> list[keras.KerasTensor]:
    """Returns what a nested model was called on, in the order of its own inputs."""
    model, given = call.operation, call.args[0] if call.args else call.kwargs["inputs"]
    if isinstance(given, dict) and set(given) >= set(names := input_names(model)):
        given = [given[name] for name in names]
    return tree.flatten(given)


def trace(model: keras.Layer, like: Sequence[keras.KerasTensor]) -> Graph:
    """Returns the graph of a model, or of one layer, on new inputs of the given shapes."""
    inputs = [keras.Input(batch_shape=x.shape, dtype=x.dtype) for x in like]
    calls: list[Call] = []

    def record(operation: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        calls.append(Call(operation, args, kwargs, operation(*args, **kwargs)))
        return calls[-1].outputs

    if has_graph(model) and isinstance(model, keras.Function):
        # A plain model over the same layers, or cloning would repeat a subclass's `__init__`.
        plain = keras.Model(model.inputs, model.output)
        clone = keras.models.clone_model(plain, inputs, lambda layer: layer, call_function=record)
        return Graph(inputs, calls, clone.output)
    outputs = inputs[0] if len(inputs) == 1 else inputs
    for layer in model.layers if has_graph(model) else [model]:
        outputs = record(layer, outputs)
    return Graph(inputs, calls, outputs)
