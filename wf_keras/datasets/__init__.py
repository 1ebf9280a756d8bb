"""TFDS builders that read local folders, and tf.data pipelines."""

from wf_keras.datasets.cache import Cache
from wf_keras.datasets.charades import Charades, CharadesEgo, charades_map
from wf_keras.datasets.clips import clip_dataset, gaze_inputs, tfds_clips
from wf_keras.datasets.cub import Cub200
from wf_keras.datasets.event_pipeline import EventAugmentation, event_batches
from wf_keras.datasets.examples import Example, Examples
from wf_keras.datasets.examples_reading import check_readable, read_examples
from wf_keras.datasets.footage import cached_detector, camera_speed
from wf_keras.datasets.holding_out import hold_out
from wf_keras.datasets.n_moving_mnist import NMovingMnist
from wf_keras.datasets.olympic_sports import OlympicSports
from wf_keras.datasets.preparation import prepare
from wf_keras.datasets.saccade_datasets import NCaltech101, NMnist, split_saccades

__all__ = [
    "Cache",
    "Charades",
    "CharadesEgo",
    "Cub200",
    "EventAugmentation",
    "Example",
    "Examples",
    "NCaltech101",
    "NMnist",
    "NMovingMnist",
    "OlympicSports",
    "cached_detector",
    "camera_speed",
    "charades_map",
    "check_readable",
    "clip_dataset",
    "event_batches",
    "gaze_inputs",
    "hold_out",
    "prepare",
    "read_examples",
    "split_saccades",
    "tfds_clips",
]
