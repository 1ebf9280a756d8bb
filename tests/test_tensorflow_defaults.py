import os
import subprocess
import sys

import numpy as np
import pytest

from wf_keras import tensorflow_defaults


@pytest.mark.parametrize(
    ("lacking", "own", "expected"),
    [
        (["X86_V4"], {}, "0"),
        (["AVX512F"], {}, "0"),
        (["AVX512_SPR"], {}, None),
        (["X86_V4"], {"TF_ENABLE_ONEDNN_OPTS": "1"}, "1"),
    ],
)
def test_onednn_is_off_only_where_it_is_slow_and_unasked(lacking, own, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(own))
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"not found": lacking}})
    tensorflow_defaults.apply()
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected


@pytest.mark.parametrize(("preset", "expected"), [(None, "true"), ("false", "false")])
def test_gpu_memory_grows_by_default(preset, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", {"TF_FORCE_GPU_ALLOW_GROWTH": preset} if preset else {})
    tensorflow_defaults.apply()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == expected


def test_importing_zoo_makes_tensorflow_pool_its_memory():
    # Only the pooling allocator keeps statistics.
    program = (
        "import tensorflow as tf, zoo; x = tf.ones(10**6);"
        "print(tf.config.experimental.get_memory_info('CPU:0')['current'])"
    )
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TF_CPU")}
    clean |= {"TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": ""}
    assert int(subprocess.check_output([sys.executable, "-c", program], env=clean)) >= 4 * 10**6
