"""Exporting a classifier that takes raw input, as a SavedModel, ONNX or LiteRT."""

from wf_keras.export.exporting import Export, export

__all__ = ["Export", "export"]
