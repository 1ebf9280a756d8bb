"""Rebuilding a model's graph, with transforms beside every clip."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import keras
from keras import tree

from wf_keras.conversion import geometry
from wf_keras.conversion.copies import WORLD_TWINS, Copies
from wf_keras.conversion.graphs import Call, has_graph, input_names, inputs_of, trace
from wf_keras.layers import checks
from wf_keras.layers.regridding import BranchAlignment, GridTransforms
from wf_keras.layers.world_layer import WorldLayer
from wf_keras.ops import grids
from wf_keras.ops.warping import INTERPOLATIONS

Key = str | type
"""Picks layers: by name, or by class."""

# Where a branch has nothing to show, these merges leave it out by reading one, not zero.
_PRODUCTS = ("Divide", "Multiply", "Power", "TrueDivide")


def to_world(
    model: keras.Model,
    *,
    framewise: Collection[Key] = (),
    wrap: Mapping[Key, Mapping[str, Any]] | None = None,
    interpolation: str = "nearest",
    return_transforms: bool = False,
) -> keras.Model:
    """Converts a model of clips into a World model, with a copy of its weights.

    `Conv3D` and 3D pools become their World twins, and branches that lie in different frames are
    aligned before they merge. Under identity transforms, the outputs are those of `model`.

    Args:
        model: A functional or `Sequential` model. Each input of shape `(batch, time, height,
            width, channels)` is a clip.
        framewise: Names or classes of layers of your own, such as a `Lambda`, that work within
            each frame and move no pixel.
        wrap: Maps names or classes of other layers that work across time to the arguments of a
            `layers.WorldWrapper` for them.
        interpolation: As in `layers.WorldConv3D`.
        return_transforms: Whether each output that is a clip becomes `(features, transforms)`.

    Returns:
        A functional model, not compiled, that takes `{"frames": ..., "transforms": ...}`. With
        several inputs, each keeps its name, and a clip's transforms are `<name>_transforms`.

    Raises:
        ValueError: Names a layer that cannot be converted, and says why.
    """
    if not has_graph(model):
        raise ValueError(
            "`model` must be a functional or `Sequential` model: the `call` of a subclass cannot "
            f"be read. Put `WorldConv3D` or `WorldWrapper` in its code. Received: {model!r}"
        )
    if not getattr(model, "inputs", None):
        raise ValueError(f"Model '{model.name}' has no input shape. Begin it with `keras.Input`.")
    if not any(len(x.shape) == 5 for x in model.inputs):
        raise ValueError(
            f"Model '{model.name}' takes no clip, (batch, time, height, width, channels). "
            f"Received: input shapes {[x.shape for x in model.inputs]}"
        )
    checks.check_choice("interpolation", interpolation, INTERPOLATIONS)
    framewise = [framewise] if isinstance(framewise, str | type) else framewise
    converter = _Converter(framewise, wrap or {}, interpolation)
    inputs, values = converter.new_inputs(model)
    outputs = converter.convert_graph(model, values, training=None, path=())
    converter.copies.copy_weights()
    if return_transforms:
        outputs = tree.map_structure(converter.with_transforms, outputs)
    return keras.Model(inputs, outputs, name=model.name)


class _Place(NamedTuple):
    """Where a clip of features lies."""

    transforms: keras.KerasTensor
    """Exact for its grid."""
    camera: keras.KerasTensor
    """The model's input transforms of the frames in which it lies."""
    frames: tuple[tuple[str, int], ...] | None
    """Those frames, as an input's name and a number, if the length is fixed."""

    def shares_frames(self, other: _Place) -> bool:
        return self.camera is other.camera or (bool(self.frames) and self.frames == other.frames)


class _Converter:
    def __init__(
        self, framewise: Collection[Key], wrap: Mapping[Key, Mapping[str, Any]], interpolation: str
    ) -> None:
        self.framewise, self.wrap, self.interpolation = framewise, wrap, interpolation
        self.copies = Copies(interpolation)
        # By the tensor's id, and with the tensor, so that the id is not used again.
        self._places: dict[int, tuple[keras.KerasTensor, _Place]] = {}

    def new_inputs(self, model: keras.Model) -> tuple[dict[str, Any], list[keras.KerasTensor]]:
        """Returns the World model's inputs, and those among them that stand for `model`'s."""
        names = input_names(model)
        is_alone = len(names) == 1
        values, transforms = [], []
        for name, x in zip(["frames"] if is_alone else names, model.inputs, strict=True):
            name = self.copies.unique(name)
            values.append(keras.Input(batch_shape=x.shape, dtype=x.dtype, name=name))
            if len(x.shape) == 5:
                label = self.copies.unique("transforms" if is_alone else f"{name}_transforms")
                camera = keras.Input(batch_shape=(*x.shape[:2], 3, 3), dtype="float32", name=label)
                frames = x.shape[1] and tuple((name, number) for number in range(x.shape[1]))
                self._put(values[-1], _Place(camera, camera, frames))
                transforms.append(camera)
        return {x.name: x for x in (*values, *transforms)}, values

    def with_transforms(self, output: keras.KerasTensor) -> Any:
        return (output, self._place(output).transforms) if self._is_placed(output) else output

    def convert_graph(
        self,
        model: keras.Model,
        inputs: list[keras.KerasTensor],
        training: bool | None,
        path: tuple[str, ...],
    ) -> Any:
        """Applies the counterparts of a model's layers to new inputs. Nested models are opened."""
        graph = trace(model, inputs)
        new = dict(zip(map(id, graph.inputs), inputs, strict=True))
        for original in graph.calls:
            call = original.with_inputs(lambda x: new[id(x)])
            layer = call.operation
            if training is not None and "training" in inspect.signature(layer.call).parameters:
                # A nested model that was called with `training=False` passes that on.
                own = call.kwargs.get("training")
                call.kwargs["training"] = training if own is None else own
            if has_graph(layer) and not _picked(layer, [*self.framewise, *self.wrap]):
                mode = call.kwargs.get("training")
                outputs = self.convert_graph(layer, inputs_of(call), mode, (*path, layer.name))
            else:
                try:
                    outputs = self._convert_call(call)
                except (ValueError, TypeError, NotImplementedError) as error:
                    inside = "".join(f" in '{name}'" for name in reversed(path))
                    raise ValueError(
                        f"Cannot convert {geometry.described(layer)}{inside}: {error}"
                    ) from error
            new.update(zip(map(id, tree.flatten(call.outputs)), tree.flatten(outputs), strict=True))
        return tree.map_structure(lambda x: new[id(x)], graph.outputs)

    def _convert_call(self, call: Call) -> Any:
        layer = call.operation
        clips = [x for x in call.inputs if self._is_placed(x)]
        wrap_keys = _picked(layer, self.wrap)
        if not clips:
            spread = [
                x for x in call.inputs if len(x.shape) == 5 and not geometry.is_one_cell(x.shape)
            ]
            if spread and (wrap_keys or geometry.mixes_frames(layer)):
                raise ValueError(
                    "it works across time, on frames whose place in the world was lost when they "
                    "were pooled, flattened or reshaped."
                )
            return self._call_copy(call)
        if wrap_keys:
            return self._call_world(self.copies.wrapped(layer, dict(self.wrap[wrap_keys[0]])), call)
        if geometry.kind_of(layer) == "Concatenate" and geometry.axes_of(layer, 5) == {1}:
            return self._join_in_time(call)
        steps = geometry.steps_of(call, clips[0].shape, lambda x: bool(_picked(x, self.framewise)))
        if type(layer) in WORLD_TWINS:
            return self._call_world(self.copies.twin(layer), call)
        is_gate = all(geometry.is_one_cell(x.shape) for x in clips)
        if steps is None or (not steps and is_gate and not geometry.is_one_cell(call.output_shape)):
            return self._call_copy(call)
        source = clips[0] if steps else geometry.leading(clips, call.output_shape)
        outputs = self._call_copy(call.with_inputs(lambda x: self._aligned(x, source, layer)))
        place = self._after(steps, source, layer.name)
        for output in tree.flatten(outputs):
            self._put(output, place)
        return outputs

    def _call_copy(self, call: Call) -> Any:
        return self.copies.plain(call.operation)(*call.args, **call.kwargs)

    def _call_world(self, layer: WorldLayer, call: Call) -> keras.KerasTensor:
        if len(call.inputs) > 1:
            raise ValueError(f"`wrap` takes layers of one input. Received: {len(call.inputs)}")
        (source,), mode = call.inputs, call.kwargs.get("training")
        options = {} if mode is None else {"training": mode}
        features, transforms = layer([source, self._place(source).transforms], **options)
        if len(call.output_shape) < 5:  # A recurrent layer's last state.
            return features[:, 0]
        if getattr(layer, "whole_clip", False):
            step: grids.Step = "middle", features.shape[1]
        else:
            size, strides, dilation, _ = zip(*layer.window, strict=True)
            step = "window", size, strides, layer.padding, dilation
        self._put(features, self._after([step], source, layer.name, transforms))
        return features

    def _join_in_time(self, call: Call) -> keras.KerasTensor:
        if not all(map(self._is_placed, call.inputs)):
            raise ValueError(
                "it joins frames that have a place in the world to some that have none."
            )
        all_transforms, cameras, frames = zip(*map(self._place, call.inputs), strict=True)
        transforms, camera = (
            keras.layers.Concatenate(1, dtype="float32", name=self.copies.unique(name))(list(parts))
            for name, parts in (
                (f"{call.operation.name}_transforms", all_transforms),
                (f"{call.operation.name}_camera", cameras),
            )
        )
        output = self._call_copy(call)
        self._put(output, _Place(transforms, camera, sum(frames, ()) if all(frames) else None))
        return output

    def _aligned(
        self, x: keras.KerasTensor, leader: keras.KerasTensor, merge: keras.Operation
    ) -> keras.KerasTensor:
        """Returns one input of a merge, in the frames of the leading one."""
        if not self._is_placed(x) or geometry.is_one_cell(x.shape):
            return x
        own, target = self._place(x), self._place(leader)
        if own.shares_frames(target):
            return x
        fill = float(geometry.kind_of(merge) in _PRODUCTS)
        name = self.copies.unique(f"{merge.name}_alignment")
        alignment = BranchAlignment(fill, self.interpolation, name=name)
        return alignment([x, own.transforms, own.camera, target.camera])

    def _after(
        self,
        steps: Sequence[grids.Step],
        source: keras.KerasTensor,
        name: str,
        transforms: keras.KerasTensor | None = None,
    ) -> _Place:
        """Returns the place of a layer's output. A World layer has its `transforms` already."""
        place = self._place(source)
        if steps and transforms is None:
            layer = GridTransforms(steps, name=self.copies.unique(f"{name}_transforms"))
            transforms = layer([source, place.transforms])
        if transforms is not None:
            place = place._replace(transforms=transforms)
        if all(map(grids.keeps_frames, steps)):
            return place
        layer = GridTransforms(steps, time_only=True, name=self.copies.unique(f"{name}_camera"))
        frames = place.frames and tuple(
            place.frames[number] for number in grids.frame_numbers(steps, len(place.frames))
        )
        return place._replace(camera=layer([source, place.camera]), frames=frames)

    def _put(self, tensor: keras.KerasTensor, place: _Place) -> None:
        self._places[id(tensor)] = tensor, place

    def _is_placed(self, tensor: keras.KerasTensor) -> bool:
        return id(tensor) in self._places

    def _place(self, tensor: keras.KerasTensor) -> _Place:
        return self._places[id(tensor)][1]


def _picked(layer: keras.Operation, keys: Collection[Key]) -> list[Key]:
    return [k for k in keys if (k == layer.name if isinstance(k, str) else isinstance(layer, k))]
