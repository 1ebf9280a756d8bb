"""Turning an ordinary Keras model of clips into a World model."""

from wf_keras.conversion.converter import to_world

__all__ = ["to_world"]
