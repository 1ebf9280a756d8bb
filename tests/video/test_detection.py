import subprocess
import sys

import huggingface_hub
import keras
import numpy as np
import pytest

from tests.video.record_detr_people import CROPS, RECORD_PATH
from wf_keras import video
from wf_keras.video import detection

RECORD = dict(np.load(RECORD_PATH))


@pytest.fixture(scope="module")
def detr_weights():
    try:
        detection._load_detr()
    except ConnectionError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("crop_name", CROPS)
def test_detect_people_matches_transformers(crop_name, detr_weights):
    frame = RECORD["frame"][CROPS[crop_name][0]]
    height, width = frame.shape[:2]
    people = video.detect_people(frame) / (width, height, width, height, 1)
    assert RECORD[crop_name][:, 4].max() > 0.9
    np.testing.assert_allclose(people, RECORD[crop_name], atol=1e-3, rtol=0)


def test_new_frame_sizes_reuse_the_traced_graph(detr_weights, monkeypatch):
    for crop, _ in CROPS.values():
        video.detect_people(RECORD["frame"][crop])
    monkeypatch.delattr(keras.ops, "sigmoid")  # Tracing calls it, and a traced graph does not.
    assert video.detect_people(RECORD["frame"][:, :240])[:, 4].max() > 0.9


# Needs a new process, so that the first calls are concurrent and a deadlock reaches the timeout.
PARALLEL_PIPELINE = """
import sys
from unittest import mock
import numpy as np
from wf_keras import video
import keras
import tensorflow as tf

keras.mixed_precision.set_global_policy("mixed_bfloat16")
keras.config.set_image_data_format("channels_first")
keras.ops.sigmoid = mock.Mock(wraps=keras.ops.sigmoid)  # Each trace calls it once.
record = np.load(sys.argv[1])
dataset = tf.data.Dataset.from_tensors(record["frame"]).repeat(6).map(
    lambda frame: tf.numpy_function(video.detect_people, [frame], tf.float64), num_parallel_calls=6
)
people = np.array(list(dataset)) / (320, 240, 320, 240, 1)
np.testing.assert_allclose(people, [record["landscape"]] * 6, atol=1e-3, rtol=0)
assert video.detection._load_detr.cache_info().misses == 1
assert keras.ops.sigmoid.call_count == 1
"""


def test_detect_people_runs_in_parallel_in_tf_data_under_mixed_precision(detr_weights):
    subprocess.run([sys.executable, "-c", PARALLEL_PIPELINE, RECORD_PATH], check=True, timeout=180)


def test_a_failed_download_raises_connection_error(monkeypatch):
    def fail_download(*arguments, **options):
        raise huggingface_hub.errors.LocalEntryNotFoundError("No route to host\nDetails")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    detection._load_detr.cache_clear()
    with pytest.raises(ConnectionError, match=r"facebook/detr-resnet-50.*: No route to host$"):
        video.detect_people(RECORD["frame"])


def test_weights_with_another_checksum_raise(monkeypatch, tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"truncated")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **options: str(path))
    detection._load_detr.cache_clear()
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged.*Delete it"):
        video.detect_people(RECORD["frame"])
