"""Event camera recordings: reading, windows, batches and simulation.

Needs neither Keras nor TensorFlow.
"""

from wf_keras.events.batching import to_batch
from wf_keras.events.filters import crop, drop_hot_pixels, subsample
from wf_keras.events.reading import SUFFIXES, Stream, read, stream
from wf_keras.events.recording import EVENT_DTYPE, Recording
from wf_keras.events.simulation import displacement, simulate, simulate_digit
from wf_keras.events.windowing import Window, windows

__all__ = [
    "EVENT_DTYPE",
    "SUFFIXES",
    "Recording",
    "Stream",
    "Window",
    "crop",
    "displacement",
    "drop_hot_pixels",
    "read",
    "simulate",
    "simulate_digit",
    "stream",
    "subsample",
    "to_batch",
    "windows",
]
