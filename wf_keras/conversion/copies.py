"""The converted model's own layers, and their weights."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import keras

from wf_keras import layers
from wf_keras.conversion.geometry import kind_of
from wf_keras.conversion.graphs import has_graph

WORLD_TWINS = {
    keras.layers.Conv3D: layers.WorldConv3D,
    keras.layers.MaxPooling3D: layers.WorldMaxPool3D,
    keras.layers.AveragePooling3D: layers.WorldAveragePool3D,
}

_SHARED_ARGUMENTS = ("strides", "padding", "trainable")
_CONV_ARGUMENTS = (
    *("filters", "kernel_size", "dilation_rate", "groups", "activation", "use_bias"),
    *("kernel_regularizer", "bias_regularizer", "activity_regularizer"),
    *("kernel_constraint", "bias_constraint"),
)


class Copies:
    """Makes one counterpart for each layer, so that a shared layer stays shared."""

    def __init__(self, interpolation: str) -> None:
        self._interpolation = interpolation
        self._names: set[str] = set()
        self._made: dict[tuple[int, str], Any] = {}
        self._pairs: list[tuple[keras.Layer, keras.Layer]] = []

    def unique(self, name: str) -> str:
        """Returns a name that no layer has yet. Two nested models may well use the same one."""
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        free = next(each for each in itertools.chain([name], numbered) if each not in self._names)
        self._names.add(free)
        return free

    def plain(self, operation: keras.Operation) -> keras.Operation:
        """Returns a copy that does the same."""

        def make(name: str) -> keras.Operation:
            if name == operation.name and _is_shared(operation):
                return operation
            if type(operation) is keras.layers.Lambda:  # Keras will not read code from a config.
                return keras.layers.Lambda(
                    operation.function,
                    arguments=operation.arguments,
                    dtype=operation.dtype_policy,
                    name=name,
                )
            if has_graph(operation):
                return keras.models.clone_model(operation, clone_function=self.plain)
            if type(operation) is keras.layers.TimeDistributed:
                inner = self.plain(operation.layer)
                return keras.layers.TimeDistributed(inner, name=name, dtype=operation.dtype_policy)
            config = {**operation.get_config(), "name": name}
            activation = getattr(operation, "activation", None)
            if "activation" in config and inspect.isfunction(activation):
                config["activation"] = activation  # Keras cannot look up one of the user's own.
            copy = type(operation).from_config(config)
            self._pairs.append((operation, copy))
            return copy

        return self._once(operation, "plain", make)

    def twin(self, layer: keras.Layer) -> keras.Layer:
        """Returns the World layer for one of `WORLD_TWINS`."""

        def make(name: str) -> keras.Layer:
            own = _CONV_ARGUMENTS if type(layer) is keras.layers.Conv3D else ("pool_size",)
            twin = WORLD_TWINS[type(layer)](
                **{key: getattr(layer, key) for key in (*own, *_SHARED_ARGUMENTS)},
                interpolation=self._interpolation,
                dtype=layer.dtype_policy,
                name=name,
            )
            self._pairs.append((layer, twin))
            return twin

        return self._once(layer, "twin", make)

    def wrapped(self, layer: keras.Layer, arguments: dict[str, Any]) -> layers.WorldWrapper:
        """Returns a copy inside a `WorldWrapper`."""
        if arguments.get("missing_channel"):
            raise ValueError("`missing_channel` would change the shape of its weights.")
        arguments = {"interpolation": self._interpolation, "dtype": layer.dtype_policy, **arguments}
        return self._once(
            layer,
            "wrapped",
            lambda name: layers.WorldWrapper(self.plain(layer), name=name, **arguments),
        )

    def copy_weights(self) -> None:
        """Gives every counterpart, once it has been called, its original's values."""
        seen: dict[int, Any] = {}
        for original, copy in self._pairs:
            pairs = _weight_pairs(original, copy)
            if any(id(source) in seen for source, _ in pairs):
                raise ValueError(
                    f"Cannot convert layer '{original.name}': its weights are also used elsewhere, "
                    "in a way that a copy would untie."
                )
            for source, target in pairs:
                seen[id(source)] = source
                target.assign(source)
                target.trainable = getattr(source, "trainable", original.trainable)
            if isinstance(copy, keras.layers.Normalization):
                copy.finalize_state()

    def _once(self, operation: keras.Operation, role: str, make: Callable[[str], Any]) -> Any:
        key = id(operation), role
        if key not in self._made:
            self._made[key] = make(self.unique(operation.name))
        return self._made[key]


def _is_shared(operation: keras.Operation) -> bool:
    """Tells what has no state, and may hold code that no config rebuilds.

    The rest is copied even without weights, since a layer's `output` is that of its first use.
    """
    is_known = isinstance(operation, keras.Layer) and kind_of(operation) not in ("", "Lambda")
    return not (is_known or getattr(operation, "variables", None))


def _weight_pairs(original: keras.Operation, copy: keras.Operation) -> list[tuple[Any, Any]]:
    if isinstance(copy, layers.WorldConv3D):
        # By name, because a `kernel` under LoRA is the sum of several weights.
        names = ("kernel", "bias")[: 1 + original.use_bias]
        return [(getattr(original, name), getattr(copy, name)) for name in names]
    sources, targets = getattr(original, "weights", []), getattr(copy, "weights", [])
    if [x.shape for x in sources] != [x.shape for x in targets]:
        raise ValueError(
            f"Cannot convert layer '{original.name}': its config does not rebuild its weights."
        )
    return list(zip(sources, targets, strict=True))
