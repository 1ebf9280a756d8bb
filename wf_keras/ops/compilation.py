"""The one place that calls a backend's compiler.

Keras leaves XLA off on CPU, so functions made of many small steps compile themselves.
"""

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, cast

import keras

type Tensor = Any
"""A tensor of the active Keras backend."""


_BUCKETS = (1, *(step << power for power in range(30) for step in (2, 3)))

_enabled = contextvars.ContextVar("compilation_enabled", default=True)


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Makes `compiled` functions run as plain operations, which any runtime can load."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a pure `keras.ops` function with XLA, once for each shape and setting.

    Positional arguments are tensors or nests of them. Keyword-only arguments are hashable settings.
    """
    backend = keras.backend.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        fast = tf.function(function, jit_compile=True, autograph=False)
    elif backend == "jax":
        import jax

        fast = jax.jit(function, static_argnames=inspect.getfullargspec(function).kwonlyargs)
    else:
        fast = function

    @functools.wraps(function)
    def call(*tensors: Tensor, **settings: Any) -> Any:
        chosen = fast if _enabled.get() else function
        return chosen(*keras.tree.map_structure(keras.ops.convert_to_tensor, tensors), **settings)

    return cast(Function, call)


@functools.cache
def compiled_for_any_count[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, for a function whose tensors are lists of items along their first axis.

    They are padded with zeros to a `bucket`, and the results are cut to the first tensor's count.
    """
    fast = compiled(function)

    def pad(tensor: Tensor) -> Tensor:
        count, *others = keras.ops.shape(tensor)
        return keras.ops.pad(tensor, [(0, bucket(count) - count), *[(0, 0)] * len(others)])

    @functools.wraps(function)
    def call(*tensors: Tensor, **settings: Any) -> Any:
        if not _enabled.get():
            return function(*tensors, **settings)
        count = keras.ops.shape(keras.tree.flatten(tensors)[0])[0]
        results = fast(*keras.tree.map_structure(pad, tensors), **settings)
        return keras.tree.map_structure(lambda result: result[:count], results)

    return cast(Function, call)


def traced[Function: Callable[..., Any]](function: Function) -> Function:
    """Makes a pure function of many small steps one TensorFlow graph, without XLA.

    Like calls then share one trace. Outside a graph, so do calls that differ only in shape.
    """
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    exact = tf.function(function, autograph=False)

    @functools.cache  # One for each setting, or TensorFlow warns that it traces too often.
    def relaxed(**settings: Any) -> Any:
        bound = functools.partial(function, **settings)
        return tf.function(bound, autograph=False, reduce_retracing=True)

    @functools.wraps(function)
    def call(*tensors: Tensor, **settings: Any) -> Any:
        if not _enabled.get():
            return function(*tensors, **settings)
        return (
            exact(*tensors, **settings) if tf.inside_function() else relaxed(**settings)(*tensors)
        )

    return cast(Function, call)


def is_tensorflow_cpu() -> bool:
    """Whether TensorFlow's CPU kernels will run the operations, and no GPU or other runtime."""
    if keras.backend.backend() != "tensorflow" or not _enabled.get():
        return False
    import tensorflow as tf

    return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())


def bucket(length: int | Tensor) -> int | Tensor:
    """Rounds a length up to 1, 2, 3, 4, 6, 8, 12 and so on, so that few shapes are compiled."""
    if isinstance(length, int):
        return next(size for size in _BUCKETS if size >= length)
    sizes = keras.ops.convert_to_tensor(_BUCKETS, "int32")
    return keras.ops.min(keras.ops.where(sizes >= length, sizes, _BUCKETS[-1]))
