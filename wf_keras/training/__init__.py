"""Training that resumes, on one device or many."""

from wf_keras.training.devices import is_chief, mixed_precision, replicated, strategy
from wf_keras.training.fitting import fit
from wf_keras.training.folder import Folder
from wf_keras.training.frozen_features import features
from wf_keras.training.workers import from_chief

__all__ = [
    "Folder",
    "features",
    "fit",
    "from_chief",
    "is_chief",
    "mixed_precision",
    "replicated",
    "strategy",
]
