"""Keras 3 layers and data tools for vision under camera motion."""

from wf_keras import tensorflow_defaults

__version__ = "0.4.0"

tensorflow_defaults.apply()
